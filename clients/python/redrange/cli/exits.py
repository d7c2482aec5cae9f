"""Exit codes, and the error that ends a command with one."""

from redrange.common.text import visible

GATE_FAILED = 1
BAD_INPUT = 2
INCOMPLETE = 3
INTERRUPTED = 130
BROKEN_PIPE = 141


class Failure(Exception):
    def __init__(self, message: str, status: int = BAD_INPUT) -> None:
        super().__init__(visible(" ".join(message.splitlines())))
        self.status = status
