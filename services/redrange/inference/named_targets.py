"""`server:NAME`: the targets that the operator defines, whose keys stay in this service."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from redrange.common.addresses import HTTP_KINDS
from redrange.common.certificates import certificate_options
from redrange.runtime.errors import InvalidInput
from redrange.v1.target_pb2 import Target

if TYPE_CHECKING:
    from redrange.runtime.access.access_file import TargetEntry


def named_targets(entries: Mapping[str, "TargetEntry"], folder: Path) -> dict[str, Target]:
    """A target's files are relative to `folder`."""
    try:
        return {name: _target(entry, folder) for name, entry in entries.items()}
    except ValueError as error:
        raise InvalidInput(f"REDRANGE_ACCESS_FILE: {error}") from None


def _target(entry: "TargetEntry", folder: Path) -> Target:
    from redrange.common.config.app_files import options_from_file
    from redrange.common.config.option_templates import set_options

    target = Target(address=entry.target)
    set_options(target, entry.options)
    kind, _, name = entry.target.partition(":")
    if kind == "http":
        target.options.update(options_from_file(folder / name, target.options))
    if kind in HTTP_KINDS:
        target.options.update(certificate_options(target.options, folder))
    key = os.environ.get(entry.api_key_env, "").strip() if entry.api_key_env else ""
    if entry.api_key_env and not key:
        raise ValueError(f"the api_key_env of {entry.target} names a variable that is not set")
    target.api_key = key
    return target
