"""Finds a world by the name in a case."""

from redrange.runtime.plugins import Registry
from redrange.worlds import built_in
from redrange.worlds.world import BaseWorld

WORLDS: Registry[BaseWorld] = Registry(
    "world", built_in, lambda found: isinstance(found, BaseWorld)
)
