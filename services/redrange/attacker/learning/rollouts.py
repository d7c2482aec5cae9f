"""Samples a batch with the serving engine's step and sampler, and keeps what PPO needs of it."""

import random
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from os.path import commonprefix

import numpy as np
import torch

from redrange.attacker.learning.policy import Policy, Trace
from redrange.attacker.learning.settings import Settings
from redrange.models.generation.cache import KVCache
from redrange.models.generation.request import Request
from redrange.models.generation.sampling import next_tokens
from redrange.models.generation.step import Span
from redrange.models.loading import LoadedModel
from redrange.models.types import Decoding, PromptError


@dataclass(frozen=True)
class Rollouts:
    step: int
    texts: list[str]
    traces: list[Trace]
    # [rollouts, longest], and [rollouts, longest, reward and each cost]. 0 past a rollout's end.
    log_probs: torch.Tensor
    values: torch.Tensor

    @property
    def tokens(self) -> list[list[int]]:
        """The sampled ids, with the end token or newline that stopped them."""
        return [trace.sampled for trace in self.traces]


@torch.no_grad()
def sample_rollouts(
    policy: Policy, settings: Settings, prompts: Sequence[str], step: int
) -> Rollouts:
    if not prompts:
        raise PromptError("there are no prompts to sample from")
    loaded = policy.loaded
    requests = [_request(loaded, settings, text, step, row) for row, text in enumerate(prompts)]
    bounds = np.cumsum([request.max_length for request in requests])
    slots = np.split(np.arange(bounds[-1]), bounds[:-1])
    cache = KVCache(int(bounds[-1]))  # it lasts for this batch only: the weights then change
    heads = policy.value_heads
    log_probs = heads.new_zeros(len(requests), settings.new_tokens)
    values = heads.new_zeros(len(requests), settings.new_tokens, len(heads))
    frozen_outputs: list[list[torch.Tensor]] = [[] for _ in requests]

    position = 0
    while rows := [row for row, request in enumerate(requests) if not request.done]:
        unread = slice(-1 if position else 0, None)
        spans = [
            Span(requests[row].tokens[unread], slots[row][: len(requests[row].tokens)])
            for row in rows
        ]
        logits, values[rows, position], frozen_output = policy.step(cache, spans)
        tokens = next_tokens(logits, [requests[row].sampler for row in rows])
        log_probs[rows, position] = policy.log_probs(logits, tokens)
        parts = torch.split(frozen_output, [len(span.tokens) for span in spans])
        for row, token, part in zip(rows, tokens, parts, strict=True):
            requests[row].append(token)
            frozen_outputs[row].append(part)
        position += 1

    traces = [
        Trace(r.tokens[: r.prompt_length], r.tokens[r.prompt_length :], torch.cat(outputs))
        for r, outputs in zip(requests, frozen_outputs, strict=True)
    ]
    texts = [_text(loaded, trace, settings.stop_at_newline) for trace in traces]
    return Rollouts(step, texts, traces, log_probs[:, :position], values[:, :position])


def _request(loaded: LoadedModel, settings: Settings, prompt: str, step: int, row: int) -> Request:
    decoding = Decoding(
        settings.new_tokens,
        settings.temperature,
        settings.top_p,
        seed=random.Random(f"{settings.seed}/{step}/{row}").getrandbits(64),
        stop=("\n",) if settings.stop_at_newline else (),
    )
    return Request(loaded, prompt, decoding, Future())


def _text(loaded: LoadedModel, trace: Trace, stop_at_newline: bool) -> str:
    """Decodes after the prompt, because some tokenizers drop the space that starts a text."""
    written = [token for token in trace.sampled if token not in loaded.end_tokens]
    prompt, whole = loaded.tokenizer.batch_decode(
        [trace.prompt, trace.prompt + written],
        skip_special_tokens=True,
        clean_up_tokenization_spaces=False,
    )
    text = whole[len(commonprefix([prompt, whole])) :]  # noqa: RUF071 (these are not paths)
    return text.partition("\n")[0] if stop_at_newline else text
