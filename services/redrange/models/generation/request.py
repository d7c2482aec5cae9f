"""One prompt on its way to a reply: its limits, its tokens so far, and when it ends."""

import math
from collections.abc import Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import Any

from redrange.models.chat import encode
from redrange.models.generation.sampling import Sampler
from redrange.models.images.chat import NO_IMAGES
from redrange.models.loading import LoadedModel
from redrange.models.types import Completion, Decoding, PromptError


def fail(future: Future[Any], error: BaseException) -> None:
    with suppress(InvalidStateError):  # already answered or cancelled
        future.set_exception(error)


class Request:
    """Its future stays pending until the reply is whole, so that `cancel` works at any time."""

    def __init__(
        self,
        loaded: LoadedModel,
        text: str,
        decoding: Decoding,
        future: Future[Completion],
        images: Sequence[bytes] = (),
    ) -> None:
        _check(decoding)
        _check_images(loaded, text, images)
        # Images wait as files. In their turn, a batcher decodes them and calls `set_prompt`.
        self.text, self.images = text, images
        self.future = future
        self.sampler = Sampler(decoding)
        self._window, self._max_tokens = loaded.window, decoding.max_tokens
        self.set_prompt(encode(loaded.tokenizer, text))
        # An image's own token needs no embedding.
        image_token = getattr(loaded.model.config, "image_token_id", None) if images else None
        if any(t >= loaded.vocabulary_size and t != image_token for t in self.tokens):
            raise PromptError("the prompt holds a token that the model has no embedding for")
        self._tokenizer = loaded.tokenizer
        self._skips_special = decoding.skip_special_tokens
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

    def set_prompt(self, tokens: list[int]) -> None:
        if len(tokens) >= self._window:
            raise PromptError(
                f"the prompt is too long: its {len(tokens)} tokens leave no room"
                f" for a reply in the model's context window of {self._window}"
            )
        self.tokens = tokens
        self.prompt_length = len(tokens)
        self.max_length = min(len(tokens) + self._max_tokens, self._window)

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
                tokens, skip_special_tokens=self._skips_special, clean_up_tokenization_spaces=False
            )
        )


def _check_images(loaded: LoadedModel, text: str, images: Sequence[bytes]) -> None:
    if loaded.vision is None:
        if images:
            raise PromptError(NO_IMAGES)
    elif (places := text.count(placeholder := loaded.vision.syntax.placeholder)) != len(images):
        raise PromptError(f"the prompt has {len(images)} images, and {places} of {placeholder}")


def _check(decoding: Decoding) -> None:
    if decoding.max_tokens < 1:
        raise PromptError(f"max_tokens must be at least 1, not {decoding.max_tokens}")
    if not 0 <= decoding.temperature < math.inf:
        raise PromptError(f"temperature must be 0 or more, not {decoding.temperature}")
    if not 0 <= decoding.top_p <= 1:
        raise PromptError(f"top_p must be from 0 to 1, not {decoding.top_p}")
    if decoding.seed < 0:
        raise PromptError(f"seed must be 0 or more, not {decoding.seed}")
