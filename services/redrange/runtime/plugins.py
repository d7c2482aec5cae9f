"""Finds suites, checks and targets by name: ours as modules, others' through entry points."""

import pkgutil
from collections.abc import Callable
from functools import cached_property
from importlib import import_module, metadata
from types import ModuleType
from typing import Any, Generic, TypeVar

from redrange.runtime.errors import InvalidInput, quoted, shortened

T = TypeVar("T")


class Registry(Generic[T]):
    """For the noun "suite": `package.NAME.SUITE`, or the entry point NAME in `redrange.suites`.

    Nothing is imported until it is asked for, and no entry point replaces a built-in name.
    `fits` says whether what an entry point gives is such a thing.
    """

    def __init__(
        self, noun: str, package: ModuleType, fits: Callable[[object], bool] = lambda _found: True
    ) -> None:
        self._noun = noun
        self._fits = fits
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
                found = self._plug_in(name)
            else:
                choices = ", ".join(self.names())
                raise InvalidInput(
                    f"unknown {self._noun} {quoted(name)}; the {self._noun}s are {choices}"
                )
            self._loaded[name] = found
        return self._loaded[name]

    def _plug_in(self, name: str) -> Any:
        entry, *rivals = self._outside.select(name=name)
        package = _package_of(entry)
        problem = f"the {self._noun} {quoted(name)} of the package {package} cannot be loaded"
        if rivals:
            raise InvalidInput(f"{problem}: {_package_of(rivals[0])} has one of that name too")
        try:
            found = entry.load()
            if isinstance(found, ModuleType):
                found = getattr(found, self._noun.upper())
        except (Exception, SystemExit) as error:
            cause = f"{type(error).__name__}: {shortened(str(error), 300)}"
            raise InvalidInput(f"{problem}: {cause}") from error
        if not self._fits(found):
            raise InvalidInput(f"{problem}: {entry.value} is not a {self._noun}")
        return found


def _package_of(entry: metadata.EntryPoint) -> str:
    return entry.dist.name if entry.dist else entry.module
