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


@dataclass(eq=False)
class _Prefix:
    """Tokens, with an image's content in place of its own, and the slots that hold their states."""

    tokens: Slots
    slots: Slots

    def shared_length(self, tokens: Slots) -> int:
        differs = np.flatnonzero(self.tokens[: len(tokens)] != tokens[: len(self.tokens)])
        return int(differs[0]) if len(differs) else min(len(tokens), len(self.tokens))


@dataclass(eq=False)
class _Row(_Prefix):
    """Its `tokens` are the prompt's, and its `slots` have room for the reply."""

    request: Request
    computed: int
    images: ImagePrompt | None


class ContinuousBatcher:
    """A request reserves slots for its longest reply, so none is ever evicted half done.

    The latest finished requests keep their slots until the room is needed, so that the next
    turn of a conversation does not read its history again.
    """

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
        self._finished: deque[_Prefix] = deque()  # oldest first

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
                reply = np.array(row.request.tokens[len(row.tokens) :], dtype=np.int64)
                tokens = np.concatenate([row.tokens, reply])[: row.computed]
                self._finished.append(_Prefix(tokens, row.slots[: row.computed]))
                self._cache.release(row.slots[row.computed :])
            else:
                self._rows.append(row)
        while len(self._finished) > self._max_rows:
            self._forget_oldest()

    def _forget_oldest(self) -> None:
        self._cache.release(self._finished.popleft().slots)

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
            slots = self._reserve(request.max_length, shared)
            if slots is None:
                return False
            self._rows.append(_Row(prompt, slots, waiting.popleft(), len(shared), images))
            return True
        return False

    def _reserve(self, count: int, shared: Slots) -> Slots | None:
        """Slots for `count` tokens, starting with those in `shared`; None if there is no room."""
        self._cache.hold(shared)
        while self._finished and self._cache.room < count - len(shared):
            self._forget_oldest()
        if self._cache.room < count - len(shared):
            self._cache.release(shared)
            return None
        return np.concatenate([shared, self._cache.take(count - len(shared))])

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
        for prefix in (*self._rows, *self._finished):
            if (length := prefix.shared_length(prompt)) > len(longest):
                longest = prefix.slots[:length]
        return longest
