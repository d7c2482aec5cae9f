"""What a back end provides: a fresh sandbox whose process 1 is Python, reading its input."""

from collections.abc import Mapping
from typing import Protocol

HOSTNAME = "sandbox"
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# The supervisor arrives as the first line of input, so no file of ours is mounted or installed.
COMMAND = ("python3", "-I", "-S", "-B", "-c", "exec(input())")
# The supervisor reads what the code has made unreadable, and gives these up for the code.
CAPABILITIES = ("CAP_DAC_OVERRIDE", "CAP_SETPCAP")
CANNOT_OBSERVE = "the sandbox lacks CAP_DAC_OVERRIDE, so code could hide the files that it changes"


class Box(Protocol):
    """One sandbox. It ends by itself when its input closes. Every method blocks."""

    def send(self, data: bytes) -> None: ...

    def receive(self) -> bytes:
        """Some of its output and error streams; nothing once it has ended."""

    def destroy(self) -> None:
        """May be called from another thread, where it ends a send or a receive."""


class Backend(Protocol):
    """Constructing one raises InvalidInput if it is not installed."""

    @property
    def process_limits(self) -> Mapping[str, int]:
        """The resource limits that its programs need besides the common ones."""

    def describe(self, needs_toolbox: bool) -> str:
        """Raises InvalidInput if the root filesystem is missing."""

    def advice_for(self, complaint: str) -> str:
        """What to do when a first, empty trial failed like this."""

    def start(self, needs_toolbox: bool) -> Box: ...
