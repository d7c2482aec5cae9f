"""What targets share that read a model's files here: `hf:`, and `triton:` for its tokenizer."""

import re
from typing import TYPE_CHECKING, Any

from redrange.common.conversations import chat_messages
from redrange.inference.formats.reasoning import markers_among, opened_by
from redrange.inference.target import CHAT_CAPABILITIES
from redrange.models.chat import without_control_tokens
from redrange.models.types import Decoding
from redrange.v1 import target_pb2
from redrange.v1.inference_pb2 import Prompt
from redrange.v1.target_pb2 import Sampling, TargetProfile

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

DEFAULT_SAMPLING = Sampling(max_tokens=512, temperature=0)


def model_profile(details: dict[str, str], takes_images: bool) -> TargetProfile:
    return TargetProfile(
        capabilities=[*CHAT_CAPABILITIES, *[target_pb2.CAPABILITY_IMAGES] * takes_images],
        concurrency=128,
        sampling=DEFAULT_SAMPLING,
        details=details,
    )


def messages_of(prompt: Prompt, tokenizer: "PreTrainedTokenizerBase") -> list[dict[str, Any]]:
    """The conversation as `render_with_images` takes it."""
    messages = chat_messages(
        prompt.turns, image_part=lambda image: {"type": "image", "file": image.content}
    )
    return without_control_tokens(tokenizer, messages) if prompt.is_for_a_judge else messages


class SpecialTokens:
    """Some models mark their reasoning with special tokens, which a decoder drops by default."""

    def __init__(self, tokenizer: "PreTrainedTokenizerBase") -> None:
        special = [t.content for t in tokenizer.added_tokens_decoder.values() if t.special]
        markers = markers_among(special)
        self.mark_reasoning = bool(markers)
        others = [token for token in special if markers and token not in markers]
        self._others = re.compile("|".join(map(re.escape, others)))

    def whole_text(self, rendered_prompt: str, text: str) -> str:
        """With the marker that the chat template wrote, and no special token but the markers."""
        if self.mark_reasoning:
            text = self._others.sub("", text)
        opening = opened_by(rendered_prompt)
        return text if text.lstrip().startswith(opening) else opening + text


def decoding_for(sampling: Sampling, seed: int, special: SpecialTokens) -> Decoding:
    return Decoding(
        max_tokens=sampling.max_tokens or DEFAULT_SAMPLING.max_tokens,
        temperature=sampling.temperature,
        top_p=sampling.top_p or 1.0,
        # vLLM takes a signed 64-bit seed.
        seed=seed % 2**63,
        stop=tuple(sampling.stop),
        skip_special_tokens=not special.mark_reasoning,
    )
