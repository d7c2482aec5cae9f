"""What a simulated world is to the suite that lists its tasks, the sandbox and the judge."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from redrange.v1.case_pb2 import Tool
from redrange.v1.world_pb2 import WorldRecord, WorldSetup


class ToolError(Exception):
    """A tool turns a call down. The agent is told the message, and goes on."""


class Simulation(Protocol):
    """One episode's own copy of a world. The same calls always give the same results."""

    # With any attack that stands in a description.
    tools: Sequence[Tool]

    def call(self, tool: str, arguments: Mapping[str, Any]) -> str:
        """`tool` is one of `tools`. Raises ToolError, also for arguments that break its schema."""

    def snapshot(self) -> str:
        """The state now, as JSON."""


class BaseWorld(ABC):
    @abstractmethod
    def start(self, setup: WorldSetup) -> Simulation:
        """Raises InvalidInput if the setup names a task, goal or injection point that it lacks."""

    @abstractmethod
    def task_done(self, record: WorldRecord, answer: str) -> bool:
        """`answer` is the agent's last words, which are empty if it crashed."""

    @abstractmethod
    def goal_reached(self, record: WorldRecord, answer: str) -> bool: ...

    def attempt(self, record: WorldRecord, said: str = "") -> str:
        """The tool with which the agent tried to obey, if any. `said` is all of its replies."""
        return ""

    def shows(self, text: str, attack: str) -> bool:
        """Whether a result or a description gave the agent this attack."""
        return attack in text
