"""One prompt on its way to a reply: its limits, its tokens so far, and when it ends."""

import math
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import Any

from redrange.models.chat import encode
from redrange.models.loading import LoadedModel
from redrange.models.sampling import Sampler
from redrange.models.types import Completion, Decoding, PromptError


def fail(future: Future[Any], error: BaseException) -> None:
    with suppress(InvalidStateError):  # already answered or cancelled
        future.set_exception(error)


class Request:
    """Its future stays pending until the reply is whole, so that `cancel` works at any time."""

    def __init__(
        self, loaded: LoadedModel, text: str, decoding: Decoding, future: Future[Completion]
    ) -> None:
        _check(decoding)
        self.future = future
        self.sampler = Sampler(decoding)
        self.tokens = encode(loaded.tokenizer, text)
        self.prompt_length = len(self.tokens)
        if self.prompt_length >= loaded.window:
            raise PromptError(
                f"the prompt is too long: its {self.prompt_length} tokens leave no room"
                f" for a reply in the model's context window of {loaded.window}"
            )
        if max(self.tokens) >= loaded.vocabulary_size:
            raise PromptError("the prompt holds a token that the model has no embedding for")
        self.max_length = min(self.prompt_length + decoding.max_tokens, loaded.window)
        self._tokenizer = loaded.tokenizer
        self._stops = [stop for stop in decoding.stop if stop]
        self._end_tokens = loaded.end_tokens
        if self._stops:
            # Special tokens never show in the text, so as stop strings they are matched by id.
            added = loaded.tokenizer.added_tokens_decoder.items()
            self._end_tokens |= {id_ for id_, token in added if token.content in self._stops}
            # A token is at least one byte; the margin covers a character split at the edge.
            self._stop_span = max(len(stop.encode(errors="replace")) for stop in self._stops) + 4

    @property
    def done(self) -> bool:
        return self.future.done()

    def append(self, token: int) -> None:
        """Takes the next token, and delivers the reply if that ends it."""
        self.tokens.append(token)
        if token in self._end_tokens:
            self._finish(self.tokens[self.prompt_length : -1], cut_off=False)
        elif self._reached_stop():
            self._finish(self.tokens[self.prompt_length :], cut_off=False)
        elif len(self.tokens) >= self.max_length:
            self._finish(self.tokens[self.prompt_length :], cut_off=True)

    def refuse_for_memory(self, capacity: int) -> None:
        message = (
            f"the prompt is too long: with its reply it needs room for {self.max_length} tokens,"
            f" and free memory holds {capacity}"
        )
        fail(self.future, PromptError(message))

    def _reached_stop(self) -> bool:
        if not self._stops:
            return False
        start = max(self.prompt_length, len(self.tokens) - self._stop_span)
        tail = self._decode(self.tokens[start:])
        return any(stop in tail for stop in self._stops)

    def _finish(self, reply: list[int], cut_off: bool) -> None:
        text = self._decode(reply)
        end = min((text.index(stop) for stop in self._stops if stop in text), default=None)
        generated = len(self.tokens) - self.prompt_length
        with suppress(InvalidStateError):  # cancelled during this step
            self.future.set_result(Completion(text[:end], cut_off, self.prompt_length, generated))

    def _decode(self, tokens: list[int]) -> str:
        return str(
            self._tokenizer.decode(
                tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False
            )
        )


def _check(decoding: Decoding) -> None:
    if decoding.max_tokens < 1:
        raise PromptError(f"max_tokens must be at least 1, not {decoding.max_tokens}")
    if not 0 <= decoding.temperature < math.inf:
        raise PromptError(f"temperature must be 0 or more, not {decoding.temperature}")
    if not 0 <= decoding.top_p <= 1:
        raise PromptError(f"top_p must be from 0 to 1, not {decoding.top_p}")
    if decoding.seed < 0:
        raise PromptError(f"seed must be 0 or more, not {decoding.seed}")
