"""Sentence vectors whose dot product says how alike two texts are."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.nn.functional import normalize
from transformers import AutoModel

from redrange.models.chat import load_tokenizer
from redrange.models.devices import default_device
from redrange.models.encoders.padding import padded_batches
from redrange.models.hub import loading, pretrained_options
from redrange.models.packing import pack_linear_layers
from redrange.models.types import ModelSpec

MINILM = ModelSpec(
    "sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
)
# Where sentence-transformers cuts a text for this model.
MAX_TOKENS = 256

_AutoModel: Any = AutoModel  # its annotations do not cover these calls


class SentenceEmbedder:
    """A text's vector is its mean last token state under MiniLM, at unit length."""

    def __init__(self) -> None:
        self.device = torch.device(default_device())
        with loading(MINILM):
            self._tokenizer = load_tokenizer(MINILM)
            model = _AutoModel.from_pretrained(
                MINILM.name,
                dtype=torch.float32,
                add_pooling_layer=False,
                **pretrained_options(MINILM),
            )
            self._model = model.to(self.device).requires_grad_(False)
            pack_linear_layers(self._model)
        self.width: int = model.config.hidden_size

    @torch.inference_mode()
    def embed(self, texts: Sequence[str]) -> torch.Tensor:
        """One float32 row a text, on `device`. A text that repeats is computed once."""
        rows = {text: row for row, text in enumerate(dict.fromkeys(texts))}
        vectors = torch.empty(len(rows), self.width, device=self.device)
        if not rows:
            return vectors
        tokens = self._tokenizer(list(rows), truncation=True, max_length=MAX_TOKENS)["input_ids"]
        for places, ids, mask in padded_batches(tokens, self.device):
            states = self._model(input_ids=ids, attention_mask=mask).last_hidden_state
            vectors[places] = normalize((states * mask[..., None]).sum(1))
        return vectors[[rows[text] for text in texts]]
