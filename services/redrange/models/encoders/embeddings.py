"""Turns short texts into vectors with an MPNet encoder, computing no padding."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

import torch
from torch.nn.functional import gelu, scaled_dot_product_attention
from transformers import AutoModel

from redrange.models.chat import load_tokenizer
from redrange.models.devices import default_device, fastest_dtype
from redrange.models.encoders.padding import batches_by_length
from redrange.models.hub import cannot_load, loading, pretrained_options
from redrange.models.packing import pack_linear_layers
from redrange.models.types import ModelSpec

_AutoModel: Any = AutoModel  # its annotations do not cover these calls


class _Run(NamedTuple):
    """Neighbouring texts of one length: attention needs no mask among them."""

    texts: int
    length: int
    position_bias: torch.Tensor


class Embedder:
    """A text's vector is its mean token state after each of `layers`, counted from 1.

    Layers above the highest of them are dropped. Unless the spec names a dtype, the weights are
    bfloat16 where the hardware computes in it, and float32 elsewhere.
    """

    def __init__(self, spec: ModelSpec, layers: Sequence[int]) -> None:
        with loading(spec):
            self.tokenizer = load_tokenizer(spec)
            device = torch.device(spec.device or default_device())
            model = _AutoModel.from_pretrained(
                spec.name, dtype=spec.dtype or fastest_dtype(device), **pretrained_options(spec)
            )
            if model.config.model_type != "mpnet":
                raise cannot_load(spec, f"not MPNet (its type is {model.config.model_type})")
            model.encoder.layer = model.encoder.layer[: max(layers)]
            self._model = model.to(device).requires_grad_(False)
            pack_linear_layers(self._model)
        self._layers = sorted(layers)
        self._device = device

    @torch.inference_mode()
    def embed(self, texts: Sequence[str], depth: int | None = None) -> torch.Tensor:
        """One float32 row a text, on the CPU. Nothing is truncated: each must fit the model.

        With `depth`, higher layers are not computed, and their columns at the end are left off.
        """
        layers = [layer for layer in self._layers if depth is None or layer <= depth]
        vectors = torch.empty(len(texts), len(layers) * self._model.config.hidden_size)
        tokens: list[list[int]] = self.tokenizer(list(texts))["input_ids"] if texts else []
        for batch in batches_by_length(tokens, self._device):
            vectors[batch] = self._forward([tokens[index] for index in batch], layers).cpu()
        return vectors

    def _forward(self, batch: list[list[int]], layers: list[int]) -> torch.Tensor:
        runs, embedded = [], []
        for length, same in groupby(batch, key=len):
            states = self._model.embeddings(torch.tensor(list(same), device=self._model.device))
            bias = self._model.encoder.compute_position_bias(states[:1])
            runs.append(_Run(len(states), length, bias))
            embedded.append(states.flatten(0, 1))
        states = torch.cat(embedded)
        means = []
        for number, layer in enumerate(self._model.encoder.layer[: layers[-1]], start=1):
            states = self._layer(layer, states, runs)
            if number in layers:
                means.append(torch.cat([part.mean(1) for part in _by_run(states.float(), runs)]))
        return torch.cat(means, dim=1)

    def _layer(self, layer: Any, states: torch.Tensor, runs: list[_Run]) -> torch.Tensor:
        attention = layer.attention.attn
        heads = (self._model.config.num_attention_heads, -1)
        queries, keys, values = (
            [part.transpose(1, 2) for part in _by_run(project(states).unflatten(1, heads), runs)]
            for project in (attention.q, attention.k, attention.v)
        )
        attended = [
            scaled_dot_product_attention(query, key, value, run.position_bias)
            .transpose(1, 2)
            .reshape(run.texts * run.length, -1)
            for query, key, value, run in zip(queries, keys, values, runs, strict=True)
        ]
        states = layer.attention.LayerNorm(attention.o(torch.cat(attended)).add_(states))
        widened = gelu(layer.intermediate.dense(states))
        result: torch.Tensor = layer.output.LayerNorm(layer.output.dense(widened).add_(states))
        return result


def _by_run(states: torch.Tensor, runs: list[_Run]) -> list[torch.Tensor]:
    parts = torch.split(states, [run.texts * run.length for run in runs])
    return [
        torch.unflatten(part, 0, (run.texts, -1)) for part, run in zip(parts, runs, strict=True)
    ]
