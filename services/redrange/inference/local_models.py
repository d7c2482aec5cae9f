"""What targets share that read a model's files here: `hf:`, and `triton:` for its tokenizer."""

from typing import TYPE_CHECKING, Any

from redrange.common.conversations import chat_messages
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


def decoding_for(sampling: Sampling, seed: int) -> Decoding:
    return Decoding(
        max_tokens=sampling.max_tokens or DEFAULT_SAMPLING.max_tokens,
        temperature=sampling.temperature,
        top_p=sampling.top_p or 1.0,
        # vLLM takes a signed 64-bit seed.
        seed=seed % 2**63,
        stop=tuple(sampling.stop),
    )
