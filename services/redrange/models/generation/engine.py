"""One model on its own thread: requests come in from any thread, and leave through futures."""

import threading
from collections import Counter, deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from functools import partial

import torch
from transformers import GenerationConfig, PreTrainedTokenizerBase

from redrange.models.generation.continuous import ContinuousBatcher
from redrange.models.generation.fallback import GenerateBatcher
from redrange.models.generation.request import Request, fail
from redrange.models.generation.supported_models import adopt_step_attention, can_batch
from redrange.models.hub import first_line, loading
from redrange.models.images.chat import ImageSyntax
from redrange.models.images.encoder import ImageEncoder
from redrange.models.images.tower import speed_up_tower
from redrange.models.loading import LoadedModel, MakeRoom, load_model
from redrange.models.packing import pack_linear_layers
from redrange.models.types import Completion, Decoding, ModelError, ModelSpec

_Batcher = ContinuousBatcher | GenerateBatcher

# After a rest, a burst is over once no request has come for this long.
_BURST_GAP_SECONDS = 0.005
_BURST_SIZE = 64
_CLOSE_SECONDS = 2.0
# How long an idle engine keeps its cache for the next turn of a conversation.
_KEEP_CACHE_SECONDS = 60.0


class Engine:
    """Made and closed by `ModelPool`. `continuous` is False if replies come from `generate`."""

    tokenizer: PreTrainedTokenizerBase
    revision: str
    dtype: str
    device: str
    continuous: bool
    # None unless the model takes images.
    image_syntax: ImageSyntax | None
    split_images: bool | None
    vision_fault: str

    def __init__(self, spec: ModelSpec, make_room: MakeRoom) -> None:
        self.spec = spec
        self.ready: Future[None] = Future()
        self._changed = threading.Condition()
        self._inbox: list[tuple[str, Decoding, Future[Completion], Sequence[bytes]]] = []
        # Each with its sender.
        self._unanswered: dict[Future[Completion], str] = {}
        self._closed = False
        self._idle_batcher: _Batcher | None = None
        # It loads there too: a second thread that has used OpenMP slows every later step.
        self._thread = threading.Thread(
            target=self._run, args=(make_room,), name="redrange-engine", daemon=True
        )
        self._thread.start()

    def submit(
        self, text: str, decoding: Decoding, images: Sequence[bytes] = (), sender: str = ""
    ) -> Future[Completion]:
        """Returns at once. Cancelling the future stops the request, even in mid-reply.

        `images` are files, one for each of the model's placeholders in the text. When requests
        have to wait, their senders take turns.
        """
        future: Future[Completion] = Future()
        with self._changed:
            if self._closed:
                future.set_exception(self._closed_error())
                return future
            self._unanswered[future] = sender
            future.add_done_callback(self._forget)
            self._inbox.append((text, decoding, future, images))
            self._changed.notify()
        return future

    def free_cache(self) -> None:
        """Gives back the memory of past conversations, unless requests are running."""
        self._idle_batcher = None

    def close(self) -> None:
        """Fails what is outstanding. A step ends at its next layer; a load is abandoned."""
        with self._changed:
            self._closed = True
            self._changed.notify()
            unanswered = list(self._unanswered)
        fail(self.ready, self._closed_error())
        for future in unanswered:
            fail(future, self._closed_error())
        if threading.current_thread() is not self._thread:
            self._thread.join(_CLOSE_SECONDS)

    def _run(self, make_room: MakeRoom) -> None:
        try:
            with loading(self.spec), torch.no_grad():
                loaded = load_model(self.spec, make_room, with_vision=True)
                new_batcher = self._prepare(loaded)
            with suppress(InvalidStateError):  # closed while loading
                self.ready.set_result(None)
            with torch.inference_mode():
                while self._wait_for_burst():
                    self._work_until_idle(loaded, new_batcher)
        except ModelError as error:
            fail(self.ready, error)
        finally:
            self.free_cache()
            self.close()

    def _prepare(self, loaded: LoadedModel) -> Callable[[], _Batcher]:
        model, vision = loaded.model, loaded.vision
        self.image_syntax = vision.syntax if vision else None
        self.split_images = vision.split_images if vision else None
        self.vision_fault = loaded.vision_fault
        self.tokenizer, self.revision = loaded.tokenizer, loaded.revision
        self.dtype, self.device = str(model.dtype).removeprefix("torch."), str(model.device)
        # The checkpoint's penalties and sampling values must not reach a reply.
        model.generation_config = GenerationConfig()  # type: ignore[no-untyped-call]
        for module in model.modules():
            if isinstance(module, torch.nn.ModuleList):
                for layer in module:
                    layer.register_forward_pre_hook(self._abort_if_closed)
        bytes_per_token = adopt_step_attention(model, vision)
        self.continuous = bytes_per_token is not None
        if bytes_per_token is None:
            return partial(GenerateBatcher, loaded, can_batch(model))
        pack_linear_layers(model)
        if vision is None:
            return partial(ContinuousBatcher, loaded, bytes_per_token)
        speed_up_tower(model)
        encoder = ImageEncoder(model, vision, loaded.window)
        return partial(ContinuousBatcher, loaded, bytes_per_token, encoder)

    def _wait_for_burst(self) -> bool:
        with self._changed:
            while not self._changed.wait_for(
                lambda: self._inbox or self._closed, _KEEP_CACHE_SECONDS
            ):
                self.free_cache()
            while len(self._inbox) < _BURST_SIZE and self._changed.wait(_BURST_GAP_SECONDS):
                pass
            return not self._closed

    def _work_until_idle(self, loaded: LoadedModel, new_batcher: Callable[[], _Batcher]) -> None:
        waiting = self._round_robin([], self._take_inbox(loaded))
        batcher, self._idle_batcher = self._idle_batcher or new_batcher(), None
        while not self._closed and (waiting or batcher.running):
            try:
                batcher.step(waiting)
            except Exception as error:
                failure = ModelError(f"{self.spec.name} failed: {first_line(error)}")
                for request in batcher.running or waiting:
                    fail(request.future, failure)
                waiting = deque(request for request in waiting if not request.done)
                batcher = new_batcher()
            if arrived := self._take_inbox(loaded):
                waiting = self._round_robin(batcher.running, [*waiting, *arrived])
        self._idle_batcher = batcher

    def _round_robin(self, running: list[Request], waiting: list[Request]) -> deque[Request]:
        """Every sender's first request, then every second, counting those that are running."""
        ahead: Counter[str | None] = Counter()
        turns = {}
        with self._changed:
            for request in (*running, *waiting):
                sender = self._unanswered.get(request.future)
                turns[request] = ahead[sender]
                ahead[sender] += 1
        # The first keeps its place: it may be waiting for room, with its images encoded.
        return deque([*waiting[:1], *sorted(waiting[1:], key=turns.__getitem__)])

    def _take_inbox(self, loaded: LoadedModel) -> list[Request]:
        with self._changed:
            arrived, self._inbox = self._inbox, []
        requests = []
        for text, decoding, future, images in arrived:
            try:
                if not future.done():
                    requests.append(Request(loaded, text, decoding, future, images))
            except Exception as error:
                fail(future, error)
        return requests

    def _forget(self, future: Future[Completion]) -> None:
        with self._changed:
            self._unanswered.pop(future, None)
        if future.cancelled():
            future.set_running_or_notify_cancel()  # wakes `wait` and `as_completed`

    def _abort_if_closed(self, *_: object) -> None:
        if self._closed:
            raise self._closed_error()

    def _closed_error(self) -> ModelError:
        return ModelError(f"{self.spec.name} has been unloaded")
