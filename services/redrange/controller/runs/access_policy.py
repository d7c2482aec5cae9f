"""Restricts a caller's targets to those that the operator allows."""

from typing import TYPE_CHECKING

from redrange.common.names import NAMED_TARGET
from redrange.controller.runs.secret_redaction import targets_of
from redrange.runtime.errors import InvalidInput, quoted
from redrange.v1.run_pb2 import RunSpec
from redrange.v1.target_pb2 import Target

if TYPE_CHECKING:
    from redrange.runtime.access.access_file import AccessFile


class Policy:
    def __init__(self, access: "AccessFile | None") -> None:
        self._access = access

    def apply(self, spec: RunSpec, owner: str) -> None:
        """Attach an allowlist to each target. The worker that opens the target enforces it."""
        judges = {"--judge": spec.judge_model, "--second-judge": spec.attack.second_judge}
        for flag, judge in judges.items():
            if not judge.address and (judge.api_key or judge.options):
                raise InvalidInput(
                    f"a judge's API key or options are given, but no judge: add {flag}"
                )
        for target in targets_of(spec):
            if not target.address.isprintable():
                raise InvalidInput("the target holds a control character")
            self._mark(target, owner)

    def _mark(self, target: Target, owner: str) -> None:
        target.ClearField("reach")
        caller = self._access.callers.get(owner) if self._access else None
        if owner and not caller:
            raise InvalidInput(f"the run belongs to {owner}, who is not a caller of this server")
        if not (self._access and caller) or caller.operator:
            return
        target.reach.SetInParent()
        target.reach.allowed.extend([*self._access.allow, *caller.allow])
        kind, _, name = target.address.partition(":")
        theirs = [
            name
            for name, entry in self._access.targets.items()
            if entry.callers is None or owner in entry.callers
        ]
        if kind == NAMED_TARGET and name not in theirs:
            choices = f"yours are {', '.join(theirs)}" if theirs else "it has none for you"
            raise InvalidInput(f"this server has no target {quoted(name)}; {choices}")
