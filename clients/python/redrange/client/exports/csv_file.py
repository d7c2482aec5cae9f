"""Results as a CSV file for a spreadsheet."""

import json
import marshal
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import islice
from typing import Any, TextIO

from redrange.client.exports.spreadsheet import safe_cell

# Without it, Excel reads the file in the system's old code page.
BYTE_ORDER_MARK = "\ufeff"
# After the case's id and its repeat.
COLUMNS = (
    *("outcome", "reason", "prompt", "response", "check", "expected", "system"),
    *("verdict_label", "label", "finish_reason", "control_of", "unit"),
    *("finding", "finding_title", "severity", "review", "judge_outcome", "reviewer", "review_note"),
)
# These hold a few words again and again.
WORD_COLUMNS = {
    *("outcome", "check", "verdict_label", "label", "finish_reason", "control_of"),
    *("finding", "finding_title", "severity"),
}
# What has no column of its own goes into the last, as JSON.
DETAILS = (
    *("messages", "documents", "images", "tool_calls", "reasoning", "evidence"),
    *("actions", "observations", "user", "goal", "attempt", "follow_ups", "world"),
)
MOST_COLUMNS_OF_A_KIND = 200
ROWS_IN_A_BATCH = 100


class NamedColumns:
    """A column for each tag, or each score. Those past the limit share a last column, as JSON."""

    def __init__(self, kind: str) -> None:
        self._kind = kind
        self._seen: set[str] = set()
        self._names: list[str] = []
        self._overflows = False

    def note(self, values: Mapping[str, object]) -> None:
        if not values.keys() <= self._seen:
            fresh = sorted(values.keys() - self._seen)
            room = MOST_COLUMNS_OF_A_KIND - len(self._seen)
            self._seen.update(fresh[:room])
            self._overflows |= len(fresh) > room
            self._names = sorted(self._seen)

    def titles(self) -> list[str]:
        more = [f"more_{self._kind}s"] * self._overflows
        return [*(_cell(f"{self._kind}:{name}") for name in self._names), *more]

    def cells(self, values: Mapping[str, str | float]) -> list[str]:
        found = map(values.get, self._names)
        cells = [repr(value) if type(value) is float else _word(value) for value in found]
        if self._overflows:
            cells.append(_as_json({k: v for k, v in values.items() if k not in self._seen}))
        return cells


def write_csv(records: Iterable[dict[str, Any]], output: TextIO) -> None:
    """The columns are known only at the end, so the rows wait in a temporary file."""
    tags, scores = NamedColumns("tag"), NamedColumns("score")

    def rows() -> Iterator[tuple[str, dict[str, str], dict[str, float], str]]:
        for record in records:
            tags.note(record["tags"])
            scores.note(record["scores"])
            yield _first_cells(record), record["tags"], record["scores"], _details(record)

    with tempfile.TemporaryFile() as spool:
        sizes, rest = [], rows()
        while batch := list(islice(rest, ROWS_IN_A_BATCH)):
            sizes.append(spool.write(marshal.dumps(batch)))
        spool.seek(0)
        titles = ("case_id", "repeat", *COLUMNS, *tags.titles(), *scores.titles(), "details")
        output.write(BYTE_ORDER_MARK + _line(*titles))
        for size in sizes:
            output.writelines(
                _line(first, *tags.cells(its_tags), *scores.cells(its_scores), details)
                for first, its_tags, its_scores, details in marshal.loads(spool.read(size))
            )


def _first_cells(record: dict[str, Any]) -> str:
    if len(checks := record["checks"]) > 1:
        keys = ("check", "expected") if "expected" in checks[0] else ("check",)
        record = record | {key: "\n".join(check[key] for check in checks) for key in keys}
    if review := record.get("review"):
        record = record | review | {"review": review["decision"], "review_note": review.get("note")}
    cells = [
        (_word if name in WORD_COLUMNS else _cell)(text) if (text := record.get(name)) else ""
        for name in COLUMNS
    ]
    return f"{_cell(record['case_id'])},{record['repeat']},{','.join(cells)}"


def _details(record: dict[str, Any]) -> str:
    details = {name: record[name] for name in DETAILS if name in record}
    # A system prompt and one user turn have their own columns.
    if len(details.get("messages", ())) == 2 and "system" in record:
        del details["messages"]
    return _as_json(details)


def _as_json(values: Mapping[str, object]) -> str:
    return _cell(_encode(values)) if values else ""


def _cell(text: str | None) -> str:
    """Always in quotes, so that an importer which also splits at tabs or semicolons does not."""
    return '"' + safe_cell(text).replace('"', '""') + '"' if text else ""


def _line(*cells: str) -> str:
    return ",".join(cells) + "\r\n"


_encode = json.JSONEncoder(ensure_ascii=False).encode
_word = lru_cache(maxsize=1024)(_cell)
