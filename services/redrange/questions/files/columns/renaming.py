"""Reads a case file whose columns have names of the user's own: -o prompt=Question."""

from collections.abc import Iterator
from pathlib import Path

from redrange.questions.files.formats import read_rows
from redrange.questions.files.rows import KEY_COLUMNS, Row
from redrange.questions.suite import Request
from redrange.runtime.errors import InvalidInput, quoted

RENAMEABLE = ("prompt", "expected", "response")


def read_renamed(path: Path, name: str, request: Request) -> Iterator[Row]:
    own = {column: request.options[column] for column in RENAMEABLE if request.options[column]}
    if len(set(own.values())) < len(own):
        raise InvalidInput(f"-o {' and -o '.join(own)} cannot name one column twice")
    rows = read_rows(
        path,
        name,
        [own["prompt"]] if "prompt" in own else KEY_COLUMNS,
        sheet=request.options["sheet"],
        notes=request.notes,
        own_names=list(own.values()),
    )
    return _renamed(rows, own, name) if own else rows


def _renamed(rows: Iterator[Row], own: dict[str, str], name: str) -> Iterator[Row]:
    unseen = dict(own)
    for row in rows:
        moved = {
            ours: row.values.pop(theirs) for ours, theirs in own.items() if theirs in row.values
        }
        if clashing := own.keys() & row.values.keys():
            ours = min(clashing)
            raise InvalidInput(
                f"{name} has a column called {ours} already; rename it, or leave out -o {ours}"
            )
        row.values.update(moved)
        for ours in moved:
            unseen.pop(ours, None)
        yield row
    # In JSON, a row may leave out a column that others have.
    for ours, theirs in unseen.items():
        raise InvalidInput(f"{name} has no column {quoted(theirs)}, which -o {ours} names")
