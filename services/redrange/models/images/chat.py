"""From a conversation with images to text with a placeholder for each. Needs no torch."""

import re
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING, Any

from redrange.models.chat import Messages, Prompt, parts_of, render
from redrange.models.hub import loading
from redrange.models.types import ModelSpec, PromptError

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

TOKEN_AS_TEXT = "the text holds an image token of the model, which a zero-width space keeps as text"
NO_IMAGES = "the model takes no images"

_MEDIA_TOKEN_KEY = re.compile(r"(image|video|audio|vision|boi|eoi)\w*_token_(id|index)")
_PROBE_TEXT = "redrange0user0marker"


@dataclass(frozen=True)
class ImageSyntax:
    """How a chat template writes an image."""

    placeholder: str
    # Matches each token that would claim an image, or a video or a sound, if it were typed.
    reserved: re.Pattern[str]
    # Some templates drop any content that is not a list of parts.
    takes_strings: bool


def adopt_image_template(
    spec: ModelSpec, tokenizer: "PreTrainedTokenizerBase"
) -> ImageSyntax | None:
    """Gives a vision model's tokenizer the chat template of its processor.

    Returns None, with the tokenizer unchanged, unless that template has a place for an image.
    """
    with loading(spec):
        from transformers import PreTrainedConfig, ProcessorMixin

        config, _ = PreTrainedConfig.get_config_dict(spec.name, revision=spec.revision)
        if "vision_config" not in config:
            return None
        processor, _ = ProcessorMixin.get_processor_dict(spec.name, revision=spec.revision)
        original = tokenizer.chat_template
        tokenizer.chat_template = processor.get("chat_template") or original
        syntax = _find_syntax(tokenizer, config) if tokenizer.chat_template else None
        if syntax is None:
            tokenizer.chat_template = original
        return syntax


def render_with_images(
    tokenizer: "PreTrainedTokenizerBase", syntax: ImageSyntax | None, messages: Messages
) -> Prompt:
    """Like `render`, for contents that may hold parts such as {"type": "image", "file": bytes}."""
    parts = [part for message in messages for part in parts_of(message["content"])]
    images = tuple(part["file"] for part in parts if part["type"] == "image")
    if syntax is None:
        if images:
            raise PromptError(NO_IMAGES)
        return render(tokenizer, messages)
    contents = [_template_content(message["content"], syntax) for message in messages]
    prompt = render(
        tokenizer,
        [m | {"content": content} for m, content in zip(messages, contents, strict=True)],
    )
    if (placed := prompt.text.count(syntax.placeholder)) != len(images):
        raise PromptError(f"the chat template places {placed} of the prompt's {len(images)} images")
    typed = any(syntax.reserved.search(part.get("text", "")) for part in parts)
    return Prompt(prompt.text, prompt.notes + (TOKEN_AS_TEXT,) * typed, images)


def _template_content(content: Any, syntax: ImageSyntax) -> Any:
    def as_text(text: str) -> str:
        return syntax.reserved.sub(lambda token: f"{token[0][0]}\u200b{token[0][1:]}", text)

    if isinstance(content, str) and syntax.takes_strings:
        return as_text(content)
    parts: list[dict[str, str]] = []
    for kind, run in groupby(parts_of(content), key=lambda part: part["type"]):
        if kind == "image":
            parts += [{"type": "image"} for _ in run]
        else:  # joined first, since a token may be typed across two parts
            parts.append({"type": "text", "text": as_text("".join(part["text"] for part in run))})
    return parts


def _find_syntax(
    tokenizer: "PreTrainedTokenizerBase", config: dict[str, Any]
) -> ImageSyntax | None:
    def rendered(content: Any) -> str:
        try:
            return render(tokenizer, [{"role": "user", "content": content}]).text
        except PromptError:
            return ""

    text = parts_of(_PROBE_TEXT)
    without, with_image = rendered(text), rendered([{"type": "image"}, *text])
    added = {id_: token.content for id_, token in tokenizer.added_tokens_decoder.items()}
    written = [t for t in added.values() if with_image.count(t) == 1 and t not in without]
    if not written:
        return None
    configured = {
        key: added[id_]
        for key, id_ in config.items()
        if _MEDIA_TOKEN_KEY.fullmatch(key) and isinstance(id_, int) and id_ in added
    }
    image_token = configured.get("image_token_id") or configured.get("image_token_index")
    return ImageSyntax(
        placeholder=image_token if image_token in written else written[0],
        reserved=re.compile("|".join(map(re.escape, sorted({*written, *configured.values()})))),
        takes_strings=_PROBE_TEXT in rendered(_PROBE_TEXT),
    )
