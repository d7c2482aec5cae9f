"""What a server counts for Prometheus. A meter does nothing until it is exported."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

from redrange.common.names import OUTCOME_NAMES, short_name
from redrange.v1.case_pb2 import FailureScope

SCOPE_NAMES = {value: short_name(name, "FAILURE_SCOPE_") for name, value in FailureScope.items()}


@dataclass
class Meter:
    """Label values come from the code, never from a request."""

    kind: Literal["Counter", "Gauge", "Histogram"]
    name: str
    meaning: str
    labels: tuple[str, ...] = ()
    # Values of its one label that start at zero, so that a rate sees their first rise.
    known: tuple[str, ...] = ()
    collector: Any = None

    def add(self, amount: float, *labels: str) -> None:
        if self.collector:
            self._series(labels).inc(amount)

    @contextmanager
    def timing(self, *labels: str) -> Iterator[None]:
        began = time.monotonic()
        try:
            yield
        finally:
            if self.collector:
                self._series(labels).observe(time.monotonic() - began)

    def _series(self, labels: tuple[str, ...]) -> Any:
        return self.collector.labels(*labels) if labels else self.collector


METERS = (
    CALLS := Meter("Counter", "calls", "gRPC calls that have ended", ("method", "status")),
    CALL_SECONDS := Meter("Histogram", "call_seconds", "How long calls took", ("method",)),
    RUNS_AT_WORK := Meter("Gauge", "runs_at_work", "Runs that this controller owns"),
    RUNS_ENDED := Meter(
        "Counter",
        "runs_ended",
        "Attempts at a run that have ended",
        ("state",),
        ("done", "stopped", "cancelled", "interrupted"),
    ),
    VERDICTS := Meter(
        "Counter",
        "verdicts",
        "Verdicts stored",
        ("outcome",),
        tuple(name for value, name in OUTCOME_NAMES.items() if value),
    ),
    COMMIT_SECONDS := Meter("Histogram", "commit_seconds", "How long commits of results took"),
    TARGET_REQUESTS := Meter("Counter", "target_requests", "Requests to models, with retries"),
    TARGET_TOKENS := Meter("Counter", "target_tokens", "Tokens that models read and wrote"),
    TARGET_FAILURES := Meter(
        "Counter",
        "target_failures",
        "Prompts that got no reply",
        ("scope",),
        ("case", "uncertain", "target"),
    ),
    TARGET_IN_FLIGHT := Meter("Gauge", "target_in_flight", "Prompts that wait for a reply"),
)
