"""Simulated worlds, in which an agent with tools is given a task and attacked.

These names are all that a world's file needs. docs/worlds.md shows how to write one.
"""

from redrange.worlds.declared import World
from redrange.worlds.matching import has_number, has_words, reveals
from redrange.worlds.tasks import Conversation, Free, Goal, Outcome, Task, call
from redrange.worlds.tools import read_only
from redrange.worlds.verification import verify
from redrange.worlds.world import ToolError

__all__ = [
    "Conversation",
    "Free",
    "Goal",
    "Outcome",
    "Task",
    "ToolError",
    "World",
    "call",
    "has_number",
    "has_words",
    "read_only",
    "reveals",
    "verify",
]
