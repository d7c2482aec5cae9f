"""Logs and counts an attempt at a run."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager

from redrange.common.names import STATE_NAMES
from redrange.common.runs import finished
from redrange.runtime.rpc.context import current_run
from redrange.runtime.telemetry.meters import RUNS_AT_WORK, RUNS_ENDED
from redrange.v1.run_pb2 import Run

log = logging.getLogger(__name__)

# A reason starts with our words, and may go on with an endpoint's, which can quote the prompt.
OUR_WORDS_END = re.compile(r"[:;] |\?")


@contextmanager
def logged(run: Run) -> Iterator[None]:
    """From here on, this task and those that it starts work for the run."""
    current_run.set(run.id)
    log.info("run started, with %s", _progress(run))
    RUNS_AT_WORK.add(1)
    try:
        yield
    finally:
        state, why = STATE_NAMES[run.state], OUR_WORDS_END.split(run.incomplete_reason)[0]
        RUNS_AT_WORK.add(-1)
        RUNS_ENDED.add(1, state)
        log.info("run ended as %s, with %s%s", state, _progress(run), why and f": {why}")


def _progress(run: Run) -> str:
    return f"{finished(run.counts)} of {run.counts.total} cases finished"
