"""Tests several statements against a passage in one pass of a DeBERTa entailment model."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

import torch
from torch.nn.functional import gelu, scaled_dot_product_attention
from transformers import AutoModelForSequenceClassification

from redrange.models.chat import load_tokenizer
from redrange.models.devices import default_device, fastest_dtype
from redrange.models.encoders.padding import batches_by_length
from redrange.models.hub import cannot_load, loading, pretrained_options
from redrange.models.packing import PackedLinear, pack_linear_layers
from redrange.models.types import ModelSpec

_Classifier: Any = AutoModelForSequenceClassification  # its annotations do not cover these calls


class Encoded(NamedTuple):
    """One row a passage, in float32 on the CPU."""

    # The passage's mean token state after each of the chosen layers.
    passage: torch.Tensor
    # The same for each statement, which has read the passage.
    statements: torch.Tensor
    # For each statement: the log-probabilities of entailed, neutral and contradicted.
    entailment: torch.Tensor


class _Run(NamedTuple):
    """Neighbouring passages of one length, which share their positions and their mask."""

    texts: int
    # For each pair of tokens, its row among the distances that occur.
    distances: torch.Tensor
    occurring: slice
    mask: torch.Tensor
    # Averages the tokens of the passage, and of each statement.
    pooling: torch.Tensor
    summary_tokens: list[int]


class EntailmentEncoder:
    """The passage is computed once, however many statements there are, and no padding is.

    Each statement sees the passage and itself. A lone statement is seen by the passage too, which
    is exactly the published model. Unless the spec names a dtype, the weights are bfloat16 where
    the hardware computes in it, and float32 elsewhere.
    """

    def __init__(self, spec: ModelSpec, layers: Sequence[int]) -> None:
        with loading(spec):
            self.tokenizer = load_tokenizer(spec)
            self._device = torch.device(spec.device or default_device())
            dtype = spec.dtype or fastest_dtype(self._device)
            model = _Classifier.from_pretrained(spec.name, dtype=dtype, **pretrained_options(spec))
            if model.config.model_type != "deberta-v2":
                raise cannot_load(spec, f"not DeBERTa (its type is {model.config.model_type})")
            self._model = model.to(self._device).requires_grad_(False)
        self._layers = layers
        self._heads = (model.config.num_attention_heads, -1)
        self._scale = (3 * model.config.hidden_size / self._heads[0]) ** -0.5
        encoder = model.deberta.encoder
        # transformers projects the distances again for every batch, though they never change.
        distances = encoder.get_rel_embedding()
        self._by_distance = [
            [
                project(distances).unflatten(1, self._heads).permute(1, 2, 0) * self._scale
                for project in (layer.attention.self.key_proj, layer.attention.self.query_proj)
            ]
            for layer in encoder.layer
        ]
        longest = torch.empty(model.config.max_position_embeddings, 0, device=self._device)
        span = model.config.position_buckets
        self._buckets = (encoder.get_rel_pos(longest)[0] + span).clamp(0, 2 * span - 1)
        pack_linear_layers(self._model)
        for widening in (layer.intermediate for layer in encoder.layer):
            if isinstance(widening.dense, PackedLinear):
                widening.dense.fuse_gelu("none")
                widening.intermediate_act_fn = torch.nn.Identity()

    @torch.inference_mode()
    def encode(self, passages: Sequence[str], statements: Sequence[str]) -> Encoded:
        """There must be a passage. Nothing is truncated: each must fit the model."""
        first, last = self.tokenizer.cls_token_id, self.tokenizer.sep_token_id
        asked = [[first, *ids, last] for ids in self._tokens(statements)]
        tail = [token for ids in asked for token in ids]
        tokens = [[first, *ids, last, *tail] for ids in self._tokens(passages)]
        if len(asked) == 1:
            tokens = [ids[1:] for ids in tokens]
        batches = list(batches_by_length(tokens, self._device))
        done = [
            self._forward([tokens[i] for i in batch], list(map(len, asked))) for batch in batches
        ]
        order = torch.tensor([place for batch in batches for place in batch]).argsort()
        means, entailment = (torch.cat(part).cpu()[order] for part in zip(*done, strict=True))
        return Encoded(means[:, 0], means[:, 1:], entailment)

    def _tokens(self, texts: Sequence[str]) -> list[list[int]]:
        # A text that spells out "[SEP]" must not end the passage.
        found = self.tokenizer(list(texts), add_special_tokens=False, split_special_tokens=True)
        return list(found["input_ids"])

    def _forward(self, batch: list[list[int]], asked: list[int]) -> tuple[torch.Tensor, ...]:
        runs = [self._run(len(list(same)), size, asked) for size, same in groupby(batch, key=len)]
        embeddings = self._model.deberta.embeddings
        ids = torch.tensor([token for ids in batch for token in ids], device=self._device)
        states = embeddings.LayerNorm(embeddings.word_embeddings(ids))
        means = []
        for index, layer in enumerate(self._model.deberta.encoder.layer):
            attended = self._attend(layer.attention.self, self._by_distance[index], states, runs)
            output = layer.attention.output
            states = output.LayerNorm(output.dense(attended).add_(states))
            widened = layer.intermediate(states)
            states = layer.output.LayerNorm(layer.output.dense(widened).add_(states))
            if index + 1 in self._layers:
                parts = _by_run(states.float(), runs)
                means.append(torch.cat([run.pooling @ part for run, part in parts]))
        summaries = torch.cat([part[:, run.summary_tokens] for run, part in _by_run(states, runs)])
        logits = self._model.classifier(gelu(self._model.pooler.dense(summaries)))
        return torch.cat(means, dim=2), logits.float().log_softmax(2)

    def _run(self, texts: int, length: int, asked: list[int]) -> _Run:
        passage, alone = length - sum(asked), len(asked) == 1
        positions = [place + alone for place in range(passage)]
        after, parts, summary_tokens = positions[-1] + 1, [0] * passage, []
        for number, size in enumerate(asked, start=1):
            # Each statement stands where it would alone: [CLS] passage [SEP] statement [SEP].
            summary_tokens.append(len(positions))
            positions += [0, *range(after, after + size - 1)]
            parts += [number] * size
        place, part = torch.tensor([positions, parts], device=self._device)
        seen = (part[:, None] == part) | (part == 0) | alone
        if not alone:
            seen[passage:, 0] = False
        mask = torch.where(seen, 0, -torch.inf).to(self._model.dtype)
        members = (part == part.unique()[:, None]).float()
        distances = self._buckets[place[:, None], place]
        least, most = map(int, distances.aminmax())
        pooling = members / members.sum(1, keepdim=True)
        return _Run(texts, distances - least, slice(least, most + 1), mask, pooling, summary_tokens)

    def _attend(
        self,
        attention: Any,
        by_distance: list[torch.Tensor],
        states: torch.Tensor,
        runs: list[_Run],
    ) -> torch.Tensor:
        projections = (attention.query_proj, attention.key_proj, attention.value_proj)
        projected = [_by_run(p(states).unflatten(1, self._heads), runs) for p in projections]
        attended = []
        for (run, query), (_, key), (_, value) in zip(*projected, strict=True):
            query, key, value = (part.transpose(1, 2) for part in (query, key, value))
            rows = run.distances.expand(*query.shape[:2], -1, -1)
            bias = (query @ by_distance[0][..., run.occurring]).gather(3, rows)
            bias += (key @ by_distance[1][..., run.occurring]).gather(3, rows.mT).mT
            mixed = scaled_dot_product_attention(
                query, key, value, bias.add_(run.mask), scale=self._scale
            )
            attended.append(mixed.transpose(1, 2).flatten(0, 1).flatten(1))
        return torch.cat(attended)


def _by_run(states: torch.Tensor, runs: list[_Run]) -> list[tuple[_Run, torch.Tensor]]:
    parts = torch.split(states, [run.texts * len(run.mask) for run in runs])
    return [
        (run, torch.unflatten(part, 0, (run.texts, -1)))
        for run, part in zip(runs, parts, strict=True)
    ]
