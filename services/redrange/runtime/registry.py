"""Finds suites, checks and targets by name: ours as modules, others' through entry points."""

import pkgutil
from functools import cached_property
from importlib import import_module, metadata
from types import ModuleType
from typing import Generic, TypeVar

from redrange.runtime.errors import InvalidInput, quoted

T = TypeVar("T")


class Registry(Generic[T]):
    """For the noun "suite": `package.NAME.SUITE`, or the entry point NAME in `redrange.suites`.

    Nothing is imported until it is asked for, and no entry point replaces a built-in name.
    """

    def __init__(self, noun: str, package: ModuleType) -> None:
        self._noun = noun
        self._built_in = {
            module.name.replace("_", "-"): f"{package.__name__}.{module.name}"
            for module in pkgutil.iter_modules(package.__path__)
        }
        self._loaded: dict[str, T] = {}

    @cached_property
    def _outside(self) -> metadata.EntryPoints:
        return metadata.entry_points(group=f"redrange.{self._noun}s")

    def names(self) -> list[str]:
        return sorted({*self._built_in, *self._outside.names})

    def get(self, name: str) -> T:
        if name not in self._loaded:
            if name in self._built_in:
                found = getattr(import_module(self._built_in[name]), self._noun.upper())
            elif name in self._outside.names:
                found = self._outside[name].load()
            else:
                choices = ", ".join(self.names())
                raise InvalidInput(
                    f"unknown {self._noun} {quoted(name)}; the {self._noun}s are {choices}"
                )
            self._loaded[name] = found
        return self._loaded[name]
