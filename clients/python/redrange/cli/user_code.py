"""The user's code that a command names. It stays on offer until the command ends."""

import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from functools import cache
from pathlib import Path
from typing import Any, TextIO

from redrange.cli.exits import Failure
from redrange.cli.sources import resolved
from redrange.client.functions import OfferedFunctions
from redrange.common.functions import COMMAND, WORLD_OPTION, names_a_function, names_a_world_file
from redrange.v1.run_pb2 import Run, RunSpec
from redrange.v1.suite_pb2 import Selection
from redrange.v1.target_pb2 import Target

REMOTE_CODE = "trust_remote_code"

_offered = cache(OfferedFunctions)


def loaded(target: Target, server: str, folder: Path = Path()) -> Target:
    """As `resolved`, and with its function or command on offer if it names one."""
    found = resolved(target, server, folder)
    with _loading(server, [found.address]) as offered:
        found.address = offered.target(found.address, folder)
    return found


def load_options(selection: Selection, server: str, folder: Path = Path()) -> None:
    """Offers the check and the worlds that its options name."""
    with _loading(server, _names_in(selection)) as offered:
        if "check" in selection.options:
            selection.options["check"] = offered.check(selection.options["check"], folder)
        offered.worlds(selection, folder)


def load_again(run: Run, server: str, *, with_targets: bool) -> None:
    """Only what the run really called. No server accepts such a run, so its user named these."""
    spec, checks = run.spec, [judge.check for judge in run.judges]
    models = [spec.judge_model, spec.attack.second_judge]
    models += [] if run.rejudge_of else [spec.target, spec.attacker_model]
    addresses = [model.address for model in models if with_targets]
    with _loading(server, [*checks, *addresses, *_names_in(spec.selection)]) as offered:
        for check in checks:
            offered.check(check)
        offered.stored_worlds(spec.selection)
        for address in addresses:
            offered.stored_target(address)


def refuse_code(spec: RunSpec, origin: str) -> None:
    """For a part of a plan. Any YAML file can be a plan, including one that was sent as cases."""
    targets = spec.target, spec.judge_model, spec.attacker_model
    names = *(target.address for target in targets), *_names_in(spec.selection)
    code = list(filter(_is_code, names))
    code += [REMOTE_CODE for t in targets if t.options.get(REMOTE_CODE, "false").lower() != "false"]
    if code:
        raise Failure(f"{origin}: {code[0]} would run code; add --allow-code if you trust it")


def _names_in(selection: Selection) -> list[str]:
    options = selection.options
    return [options.get("check", ""), *options.get(WORLD_OPTION, "").split(",")]


def _is_code(name: str) -> bool:
    name = name.strip()
    is_a_world = names_a_world_file(name)
    return is_a_world or names_a_function(name) or name.startswith(COMMAND)


@contextmanager
def _loading(server: str, names: Iterable[str]) -> Iterator[OfferedFunctions]:
    if any(map(_is_code, names)) and not isinstance(sys.stdout, _MainThreadOnly):
        sys.stdout = _MainThreadOnly(sys.stdout)
    with redirect_stdout(sys.stderr):
        yield _offered(server)


class _MainThreadOnly:
    """What a function prints goes to standard error, so that --json stays readable."""

    def __init__(self, output: TextIO) -> None:
        self._output = output

    def __getattr__(self, name: str) -> Any:
        is_ours = threading.current_thread() is threading.main_thread()
        return getattr(self._output if is_ours else sys.stderr, name)
