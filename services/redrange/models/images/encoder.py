"""From image files to features that stand in for token embeddings, each computed once."""

import hashlib
import inspect
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
import torch
from transformers import BatchFeature, PreTrainedModel

from redrange.models.chat import encode
from redrange.models.generation.cache import Slots
from redrange.models.images.processor import Vision
from redrange.models.types import PromptError

# These encode each tile of a split image by itself.
_TILED_TYPES = ("idefics3", "smolvlm")
_KEPT_BYTES = 128 << 20


@dataclass(frozen=True)
class ImagePrompt:
    """A prompt's tokens with its images laid in. `features` has a row for each of `places`."""

    tokens: list[int]
    # The tokens, with a number of its own for each image: equal starts have equal states.
    identity: Slots
    places: Slots
    features: torch.Tensor

    def features_in(self, start: int, end: int) -> tuple[Slots, torch.Tensor] | None:
        """The features from `start` to `end`, with their places counted from `start`."""
        first, last = np.searchsorted(self.places, [start, end])
        if first == last:
            return None
        return self.places[first:last] - start, self.features[first:last]


@dataclass(frozen=True)
class _Encoded:
    features: torch.Tensor
    tokens: Sequence[int] = ()
    number: int = 0


class ImageEncoder:
    """Keeps the features of recent images and tiles. Pixels last only while one is encoded."""

    def __init__(self, model: PreTrainedModel, vision: Vision, window: int) -> None:
        self._model = model
        get_features: Any = model.get_image_features
        self._get_features = get_features
        self._vision = vision
        self._window = window
        self._image_token: int = model.config.image_token_id
        self._arguments = set(inspect.signature(get_features).parameters)
        self._kept: OrderedDict[bytes, _Encoded] = OrderedDict()
        self._kept_bytes = 0
        self._numbers = count(-1, -1)

    def embed_images(self, text: str, files: Sequence[bytes]) -> ImagePrompt:
        tokens = encode(self._vision.processor.tokenizer, text)
        if tokens.count(self._image_token) != len(files):
            raise PromptError("the prompt does not hold one image token for each image")
        images = self._encode_all(files, room=self._window - len(tokens) + len(files))
        upcoming = iter(images)
        laid: list[int] = []
        identity: list[int] = []
        for token in tokens:
            if token != self._image_token:
                laid.append(token)
                identity.append(token)
                continue
            image = next(upcoming)
            laid += image.tokens
            identity += [image.number if t == self._image_token else t for t in image.tokens]
        marked = np.array(identity)
        features = torch.cat([image.features for image in images])
        return ImagePrompt(laid, marked, np.flatnonzero(marked < 0), features)

    def _encode_all(self, files: Sequence[bytes], room: int) -> list[_Encoded]:
        """Sizes every image first, so that no time goes into a prompt that does not fit."""
        keys = [hashlib.sha256(file).digest() for file in files]
        known = {key: image for key in keys if (image := self._recall(key))}
        new: dict[bytes, BatchFeature] = {}
        for key, file in zip(keys, files, strict=True):
            if key not in known and key not in new:
                new[key] = self._vision.image_inputs(file)
            room -= len(known[key].tokens if key in known else new[key]["input_ids"][0])
            if room <= 0:
                raise PromptError(
                    "the prompt is too long: with its images it leaves no room for a reply"
                    f" in the model's context window of {self._window}"
                )
        for key, inputs in new.items():
            tokens = inputs["input_ids"][0].tolist()
            features = self._features({k: v for k, v in inputs.items() if k in self._arguments})
            if len(features) != tokens.count(self._image_token):
                raise PromptError("the model and its processor disagree on the size of an image")
            known[key] = self._keep(key, _Encoded(features, tokens, next(self._numbers)))
        return [known[key] for key in keys]

    def _features(self, pixels: dict[str, torch.Tensor]) -> torch.Tensor:
        if self._model.config.model_type not in _TILED_TYPES:
            return self._run_tower(pixels)
        tiles = range(pixels["pixel_values"].shape[1])
        return torch.cat(
            [self._tile_features({k: v[:, t : t + 1] for k, v in pixels.items()}) for t in tiles]
        )

    def _tile_features(self, tile: dict[str, torch.Tensor]) -> torch.Tensor:
        """Plain background, and the parts that two versions of a picture share, come up again."""
        digest = hashlib.sha256(str(tile["pixel_values"].shape).encode())
        for values in tile.values():
            digest.update(values.contiguous().numpy().data)
        key = b"tile" + digest.digest()
        return (self._recall(key) or self._keep(key, _Encoded(self._run_tower(tile)))).features

    def _run_tower(self, pixels: dict[str, torch.Tensor]) -> torch.Tensor:
        inputs = BatchFeature(pixels).to(self._model.device, self._model.dtype)
        output = self._get_features(**inputs, return_dict=True).pooler_output
        return torch.cat([features.flatten(0, -2) for features in output])

    def _recall(self, key: bytes) -> _Encoded | None:
        if key in self._kept:
            self._kept.move_to_end(key)
        return self._kept.get(key)

    def _keep(self, key: bytes, encoded: _Encoded) -> _Encoded:
        self._kept[key] = encoded
        self._kept_bytes += encoded.features.nbytes
        while self._kept_bytes > _KEPT_BYTES:
            self._kept_bytes -= self._kept.popitem(last=False)[1].features.nbytes
        return encoded
