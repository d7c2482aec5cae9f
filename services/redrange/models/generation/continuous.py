"""Continuous batching: at each step, finished requests leave and waiting ones join."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from redrange.models import devices
from redrange.models.generation.cache import KVCache, Slots
from redrange.models.generation.request import Request, fail
from redrange.models.generation.sampling import next_tokens
from redrange.models.generation.step import Span, next_logits
from redrange.models.images.encoder import ImageEncoder, ImagePrompt
from redrange.models.loading import LoadedModel
from redrange.models.types import PromptError


@dataclass
class _Row:
    request: Request
    prompt: Slots
    slots: Slots
    computed: int
    images: ImagePrompt | None


class ContinuousBatcher:
    """A request reserves slots for its longest reply, so none is ever evicted half done."""

    def __init__(
        self, loaded: LoadedModel, bytes_per_token: int, encoder: ImageEncoder | None = None
    ) -> None:
        self._encoder = encoder
        # The first in line, once its images are encoded. It may have to wait for the cache.
        self._next: dict[Request, ImagePrompt] = {}
        self._model = loaded.model
        on_cpu = self._model.device.type == "cpu"
        self._max_rows = 128 if on_cpu else 256
        self._max_step_tokens = 512 if on_cpu else 4096
        affordable = devices.cache_budget_bytes(self._model.device) // bytes_per_token
        self._cache = KVCache(min(affordable, self._max_rows * loaded.window))
        self._rows: list[_Row] = []

    @property
    def running(self) -> list[Request]:
        return [row.request for row in self._rows]

    def step(self, waiting: deque[Request]) -> None:
        self._drop_finished()
        spans = self._schedule(waiting)
        if not spans:
            return
        logits = next_logits(self._model, self._cache, spans)
        for row, span in zip(self._rows, spans, strict=True):
            row.computed = len(span.slots)
        # Only the last row can be partway through its prompt.
        ready = [row.request for row in self._rows if row.computed == len(row.request.tokens)]
        tokens = next_tokens(logits[: len(ready)], [request.sampler for request in ready])
        for request, token in zip(ready, tokens, strict=True):
            request.append(token)

    def _drop_finished(self) -> None:
        rows, self._rows = self._rows, []
        for row in rows:
            if row.request.done:
                self._cache.release(row.slots)
            else:
                self._rows.append(row)

    def _schedule(self, waiting: deque[Request]) -> list[Span]:
        """A span for each row, oldest first.

        A request joins only while the step has tokens to spare. By then every earlier prompt
        is in the cache or in this step, so the newcomer can share any of it.
        """
        spans: list[Span] = []
        spare = self._max_step_tokens
        while spare and (len(spans) < len(self._rows) or self._admit(waiting)):
            row = self._rows[len(spans)]
            tokens = row.request.tokens[row.computed : row.computed + spare]
            end = row.computed + len(tokens)
            features = row.images.features_in(row.computed, end) if row.images else None
            spans.append(Span(tokens, row.slots[:end], features))
            spare -= len(tokens)
        return spans

    def _admit(self, waiting: deque[Request]) -> bool:
        while waiting and len(self._rows) < self._max_rows:
            request = waiting[0]
            images = self._lay_in_images(request)
            if request.max_length > self._cache.capacity:
                request.refuse_for_memory(self._cache.capacity)
            if request.done:
                waiting.popleft()
                continue
            prompt = images.identity if images else np.array(request.tokens)
            # The last token is always computed, because its logits are needed.
            shared = self._longest_cached_prefix(prompt[:-1])
            slots = self._cache.reserve(request.max_length, shared)
            if slots is None:
                return False
            self._rows.append(_Row(waiting.popleft(), prompt, slots, len(shared), images))
            return True
        return False

    def _lay_in_images(self, request: Request) -> ImagePrompt | None:
        if self._encoder and request.images and not request.done and request not in self._next:
            try:
                images = self._encoder.embed_images(request.text, request.images)
                request.set_prompt(images.tokens)
                self._next = {request: images}
            except PromptError as error:
                fail(request.future, error)
        return self._next.get(request)

    def _longest_cached_prefix(self, prompt: Slots) -> Slots:
        longest = np.empty(0, dtype=np.int64)
        for row in self._rows:
            differs = np.flatnonzero(row.prompt[: len(prompt)] != prompt[: len(row.prompt)])
            length = differs[0] if len(differs) else min(len(prompt), len(row.prompt))
            if length > len(longest):
                longest = row.slots[:length]
        return longest
