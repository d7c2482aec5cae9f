"""Finds a kind of check by its name, which may start with `not-` or name a user's function."""

from importlib import import_module

from redrange.common.functions import names_a_function
from redrange.judge import checks
from redrange.judge.check import CheckKind, TranscriptCheck
from redrange.judge.function_check import function_check
from redrange.runtime.plugins import Registry

# Each `not-` check, with the module that defines it and its name there.
NEGATIONS = {
    "not-calls-tool": ("calls_tool", "NEGATED"),
    "not-contains": ("absent", "CHECK"),
    "not-equals": ("equals", "NEGATED"),
    "not-json": ("json", "NEGATED"),
    "not-regex": ("regex", "NEGATED"),
}


class Checks(Registry[CheckKind | TranscriptCheck]):
    def __init__(self) -> None:
        super().__init__(
            "check", checks, lambda found: isinstance(found, CheckKind | TranscriptCheck)
        )
        self._negations: dict[str, CheckKind] = {}

    def names(self) -> list[str]:
        return sorted({*super().names(), *NEGATIONS})

    def get(self, name: str) -> CheckKind | TranscriptCheck:
        if name in NEGATIONS:
            if name not in self._negations:
                module, kind = NEGATIONS[name]
                self._negations[name] = getattr(import_module(f"{checks.__name__}.{module}"), kind)
            return self._negations[name]
        return function_check(name) if names_a_function(name) else super().get(name)
