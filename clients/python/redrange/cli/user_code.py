"""The functions that a command names. They stay on offer until the command ends."""

import sys
import threading
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import cache
from pathlib import Path
from typing import Any, TextIO

from redrange.cli.exits import Failure
from redrange.cli.sources import resolved
from redrange.client.functions import OfferedFunctions
from redrange.common.functions import names_a_function
from redrange.v1.run_pb2 import Run, RunSpec
from redrange.v1.suite_pb2 import Selection
from redrange.v1.target_pb2 import Target

CODE_KINDS = ("python:", "not-python:", "cmd:")
REMOTE_CODE = "trust_remote_code"

_offered = cache(OfferedFunctions)


def loaded(target: Target, server: str, folder: Path = Path()) -> Target:
    """As `resolved`, and with its function on offer if it names one."""
    found = resolved(target, server, folder)
    found.address = _load_target(found.address, server, folder)
    return found


def _load_target(address: str, server: str, folder: Path = Path()) -> str:
    return _load(_offered(server).target, address, folder)


def load_check(selection: Selection, server: str, folder: Path = Path()) -> None:
    if "check" in selection.options:
        name = selection.options["check"]
        selection.options["check"] = _load(_offered(server).check, name, folder)


def load_again(run: Run, server: str, *, with_targets: bool) -> None:
    """Only what the run really called. No server accepts such a run, so its user named these."""
    for judge in run.judges:
        _load(_offered(server).check, judge.check, Path())
    if with_targets:
        _load_target(run.spec.judge_model.address, server)
        _load_target(run.spec.attack.second_judge.address, server)
        if not run.rejudge_of:
            _load_target(run.spec.target.address, server)
            _load_target(run.spec.attacker_model.address, server)


def refuse_code(spec: RunSpec, origin: str) -> None:
    """For a part of a plan. Any YAML file can be a plan, including one that was sent as cases."""
    targets = spec.target, spec.judge_model, spec.attacker_model
    names = *(target.address for target in targets), spec.selection.options.get("check", "")
    code = [name for name in names if name.strip().startswith(CODE_KINDS)]
    code += [REMOTE_CODE for t in targets if t.options.get(REMOTE_CODE, "false").lower() != "false"]
    if code:
        raise Failure(f"{origin}: {code[0]} would run code; add --allow-code if you trust it")


def _load(offer: Callable[[str, Path], str], name: str, folder: Path) -> str:
    if not names_a_function(name.strip()):
        return name
    if not isinstance(sys.stdout, _MainThreadOnly):
        sys.stdout = _MainThreadOnly(sys.stdout)
    with redirect_stdout(sys.stderr):
        return offer(name, folder)


class _MainThreadOnly:
    """What a function prints goes to standard error, so that --json stays readable."""

    def __init__(self, output: TextIO) -> None:
        self._output = output

    def __getattr__(self, name: str) -> Any:
        is_ours = threading.current_thread() is threading.main_thread()
        return getattr(self._output if is_ours else sys.stderr, name)
