"""Fills in what a `cmd:` target takes from the user's own folder and environment."""

import os
import re
import shlex
import shutil
from pathlib import Path

from redrange.client.errors import ClientError, as_client_error
from redrange.common.functions import PASSED_VARIABLES, SET_VARIABLE, VARIABLE_NAME
from redrange.v1.target_pb2 import Target

SHELL_OPERATOR = re.compile(r"\|\|?|&&?|;|<|\d?>>?(&\d|/\S+)?")
SHELL_VARIABLE = re.compile(r"\$\{?[A-Z_][A-Z\d_]*\}?")
OPTION_WITH_VALUE = re.compile(r"(--?[\w-]+=)?(.*)", re.S)
SCRIPT = re.compile(r"[^\s:=]+\.(py|js|mjs|ts|sh)")


def with_absolute_paths(command: str, folder: Path) -> str:
    """The command starts in an empty folder, and must still find the files that it names."""
    with as_client_error("the command cannot be read: "):
        words = shlex.split(command)
    if not words or "\0" in command:
        raise ClientError("name a command, as in --target 'cmd:python agent.py'")
    program, *arguments = words
    if "=" in program and VARIABLE_NAME.fullmatch(program.partition("=")[0]):
        raise ClientError(f"set a command's variable with --target-option {SET_VARIABLE}NAME=VALUE")
    for word in arguments:
        is_for_a_shell = SHELL_OPERATOR.fullmatch(word) or SHELL_VARIABLE.fullmatch(word)
        if is_for_a_shell and word in command.split():
            raise ClientError(
                f"the command runs without a shell, so {word} would be plain text; "
                "put the command in a script, or quote that word if it is meant as text"
            )
    if "/" in program or not shutil.which(program):
        program = _absolute(program, folder)
    if not shutil.which(program):
        raise ClientError(
            f"{program} is not executable; name its interpreter first, as in cmd:python agent.py"
            if os.path.isfile(program)  # noqa: PTH113 - this never raises
            else f"there is no program {program}"
        )
    found = [
        (parts[1] or "") + _absolute(parts[2], folder)
        for parts in map(OPTION_WITH_VALUE.match, arguments)
        if parts
    ]
    if found and SCRIPT.fullmatch(found[0]) and not os.path.exists(folder / found[0]):  # noqa: PTH110
        raise ClientError(f"there is no file {(folder / found[0]).absolute()}")
    return shlex.join([program, *found])


def _absolute(word: str, folder: Path) -> str:
    """A folder counts only if written as a path, since `npm test` does not mean the folder test."""
    # Unlike pathlib's, these functions never raise, whatever the word.
    path = folder / os.path.expanduser(word)  # noqa: PTH111
    is_like_a_path = "/" in word or word in (".", "..")
    exists = os.path.exists if is_like_a_path else os.path.isfile
    # Links stay as they are: a virtual environment's python is one.
    return str(path.absolute()) if exists(path) else word


def pass_variables(target: Target) -> None:
    """`env=NAME` stands for `env.NAME=${NAME}`, so that it is masked, and read again on resume."""
    # Imported here: YAML and pydantic would slow the start of every command.
    from redrange.common.config.option_templates import set_options

    names = target.options.get(PASSED_VARIABLES, "").replace(",", " ").split()
    for name in names:
        if not (VARIABLE_NAME.fullmatch(name) and os.environ.get(name)):
            # People paste the value itself here, so only what looks like a name is repeated.
            named = name if name.isidentifier() and name.isupper() else "one that is named"
            raise ClientError(
                f"the option {PASSED_VARIABLES} takes the names of variables that are set, and "
                f"{named} is not set; to give a value, write {SET_VARIABLE}NAME=VALUE"
            )
        if SET_VARIABLE + name in target.options:
            raise ClientError(f"the variable {name} is given twice")
    set_options(target, {SET_VARIABLE + name: f"${{{name}}}" for name in dict.fromkeys(names)})
