"""A vision model's own processor: from image files and text to the inputs of the model."""

from collections.abc import Sequence
from dataclasses import dataclass
from io import BytesIO
from typing import Any

from PIL import Image, UnidentifiedImageError
from transformers import AutoProcessor, BatchFeature

from redrange.models.chat import encode
from redrange.models.hub import cannot_load, first_line, loading, pretrained_options
from redrange.models.images.chat import ImageSyntax, adopt_image_template
from redrange.models.types import ModelSpec, PromptError

# Not taken from the contracts, since models run where gRPC is not installed.
IMAGE_FORMATS = ("PNG", "JPEG", "WEBP", "GIF")


@dataclass(frozen=True)
class Vision:
    processor: Any
    syntax: ImageSyntax
    # None if the processor has no such switch.
    split_images: bool | None

    def image_inputs(self, file: bytes) -> BatchFeature:
        """The pixels of one image, and the tokens that take the place of its placeholder."""
        return self._process(self.syntax.placeholder, [file])

    def prompt_inputs(self, text: str, files: Sequence[bytes]) -> BatchFeature:
        tokenizer = self.processor.tokenizer
        if encode(tokenizer, text)[0] == tokenizer.bos_token_id:
            text = tokenizer.bos_token + text.removeprefix(tokenizer.bos_token)
        return self._process(text, files)

    def _process(self, text: str, files: Sequence[bytes]) -> BatchFeature:
        options = {} if self.split_images is None else {"do_image_splitting": self.split_images}
        try:
            images = [
                Image.open(BytesIO(file), formats=IMAGE_FORMATS).convert("RGB") for file in files
            ]
            inputs: BatchFeature = self.processor(
                text=[text],
                images=[images],
                add_special_tokens=False,
                return_tensors="pt",
                **options,
            )
        except UnidentifiedImageError as error:
            raise PromptError("an image is not a PNG, JPEG, WebP or GIF file") from error
        except Exception as error:  # decoders and processors raise many types
            raise PromptError(f"the model cannot read an image: {first_line(error)}") from error
        return inputs


def load_vision(spec: ModelSpec) -> Vision:
    with loading(spec):
        processor = AutoProcessor.from_pretrained(  # type: ignore[no-untyped-call]
            spec.name, **pretrained_options(spec)
        )
        if not hasattr(processor, "image_processor"):
            raise cannot_load(spec, "it has no image processor")
        if not (syntax := adopt_image_template(spec, processor.tokenizer)):
            raise cannot_load(spec, "it has no chat template with a place for an image")
        splits = getattr(processor.image_processor, "do_image_splitting", None)
        if splits is not None and spec.split_images is not None:
            splits = spec.split_images
        return Vision(processor, syntax, splits)
