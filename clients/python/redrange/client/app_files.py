"""Reads the file of an `http:` target and the variables that it names, since no server does."""

import os
from collections.abc import Mapping
from pathlib import Path

from redrange.client.errors import ClientError
from redrange.common.config.app_files import options_from_file
from redrange.common.config.yaml_files import FILE_OPTION


def options_to_start(name: str, given: Mapping[str, str], folder: Path) -> dict[str, str]:
    if not name or FILE_OPTION in given:
        raise ClientError("name the file in the target itself, as in http:app.yaml")
    path = (folder / os.path.expanduser(name)).absolute()  # noqa: PTH111 - this one never raises
    return _with_file(path, given) | {FILE_OPTION: str(path)}


def options_to_resume(given: Mapping[str, str], trusted: Mapping[str, str]) -> dict[str, str]:
    options = dict(given)
    if not (path := options.pop(FILE_OPTION, trusted.get(FILE_OPTION))):
        raise ClientError(
            "the file of an http: target is not stored; name it again with "
            f"--target-option {FILE_OPTION}=PATH (for a judge, --judge-option)"
        )
    return _with_file(Path(path), options)


def _with_file(path: Path, given: Mapping[str, str]) -> dict[str, str]:
    try:
        return options_from_file(path, given)
    except ValueError as error:
        raise ClientError(str(error)) from None
