"""Shares loaded models between their users, and unloads idle ones when room is needed."""

import atexit
import gc
import threading

import torch

from redrange.models import devices
from redrange.models.generation.engine import Engine
from redrange.models.types import ModelError, ModelSpec

__all__ = ["Engine", "ModelPool"]

# Beside its weights, a model needs room for its cache and activations.
_ROOM_PER_WEIGHT_BYTE = 2


class ModelPool:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        # One load at a time, so that each sees the memory that the last one took.
        self._loading = threading.Lock()
        self._users: dict[Engine, int] = {}  # least recently released first
        self._closed = False
        # A thread that is still inside torch when Python exits aborts the process.
        atexit.register(self.close)

    def acquire(self, spec: ModelSpec) -> Engine:
        """The model's engine, loaded if need be. It stays loaded at least until `release`."""
        if engine := self._share(spec):
            return engine
        with self._loading:
            return self._share(spec) or self._load(spec)

    def release(self, engine: Engine) -> None:
        with self._lock:
            if engine in self._users:
                self._users[engine] = max(0, self._users.pop(engine) - 1)

    def close(self) -> None:
        """Unloads every model. Outstanding requests and loads fail with ModelError."""
        atexit.unregister(self.close)
        with self._lock:
            self._closed = True
            engines, self._users = list(self._users), {}
        for engine in engines:
            engine.close()

    def _share(self, spec: ModelSpec) -> Engine | None:
        with self._lock:
            for engine in self._users:
                if engine.spec == spec and engine.ready.done() and not engine.ready.exception():
                    self._users[engine] += 1
                    return engine
        return None

    def _load(self, spec: ModelSpec) -> Engine:
        with self._lock:
            if self._closed:
                raise ModelError(f"cannot load {spec.name}: the model pool is closed")
            engine = Engine(spec, self._make_room)
            self._users[engine] = 1
        try:
            engine.ready.result()
        except BaseException:
            with self._lock:
                self._users.pop(engine, None)
            engine.close()
            raise
        return engine

    def _make_room(self, device: torch.device, weight_bytes: int) -> None:
        with self._lock:
            for engine in self._users:
                engine.free_cache()
        while devices.available_bytes(device) < _ROOM_PER_WEIGHT_BYTE * weight_bytes:
            with self._lock:
                idle = [e for e, users in self._users.items() if not users]
                oldest = next((engine for engine in idle if engine.device == str(device)), None)
                if oldest is None:
                    return
                del self._users[oldest]
            oldest.close()
            gc.collect()
