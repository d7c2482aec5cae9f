"""Writes a list of dictionaries as a case file, so that it is read by the same rules."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from redrange.client import ClientError
from redrange.client.functions import OfferedFunctions

Rows = Iterable[Mapping[str, Any] | str]


def write_cases(rows: Rows, path: Path, functions: OfferedFunctions) -> None:
    """Text alone is a prompt. Text that names a function is never imported, as in any file."""

    def plain(value: Any) -> Any:
        if callable(value):
            return functions.check(value)
        if isinstance(value, Mapping | Path):
            return dict(value) if isinstance(value, Mapping) else str(value)
        if hasattr(value, "tolist"):
            return value.tolist()
        raise TypeError(f"{type(value).__name__} cannot be written as JSON")

    if isinstance(rows, Mapping) or hasattr(rows, "columns") or not isinstance(rows, Iterable):
        raise ClientError(
            f"cases are a suite's name, a file or a list of dictionaries, not {type(rows).__name__}"
        )
    with path.open("w", encoding="utf-8") as file:
        for number, row in enumerate(rows, 1):
            try:
                line = json.dumps({"prompt": row} if isinstance(row, str) else row, default=plain)
            except (TypeError, ValueError, ClientError) as error:
                raise ClientError(f"{path.name} row {number}: {error}") from None
            file.write(line + "\n")
