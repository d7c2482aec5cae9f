"""What changed in a world, from its snapshots before and after an episode."""

import json
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import takewhile
from typing import Any, NamedTuple

from redrange.client.wording import clipped, counted
from redrange.v1.world_pb2 import WorldRecord

ADDED, REMOVED, CHANGED = "added", "removed", "changed"
# The first of these that tells a list's items apart is what they are known by.
NAMING_FIELDS = ("id", "id_", "number", "path", "name")
MOST_SHOWN, LONGEST_VALUE = 20, 300
# So much of a long text is kept on each side of the part that changed.
CONTEXT = 30


class WorldChange(NamedTuple):
    change: str
    # Such as orders[A-17].status
    path: str
    before: Any = None
    after: Any = None


def changes_in(record: WorldRecord) -> list[WorldChange]:
    if record.before == record.after or not (record.before and record.after):
        return []
    return list(_differences("", json.loads(record.before), json.loads(record.after)))


def changes_text(changes: Sequence[WorldChange]) -> str:
    """A line for each of the first few."""
    lines = list(map(_line, changes[:MOST_SHOWN]))
    if more := len(changes) - len(lines):
        lines.append(f"and {counted(more, 'more change')}")
    return "\n".join(lines)


def _differences(path: str, before: Any, after: Any) -> Iterator[WorldChange]:
    if before == after:
        return
    if isinstance(before, dict) and isinstance(after, dict):
        yield from _by_name(before, after, f"{path}." * bool(path), "")
    elif not (isinstance(before, list) and isinstance(after, list)):
        yield WorldChange(CHANGED, path, before, after)
    elif field := _naming_field(before, after):
        old, new = ({str(item[field]): item for item in items} for items in (before, after))
        reordered = [WorldChange(CHANGED, f"{path} (order)", list(old), list(new))]
        yield from list(_by_name(old, new, f"{path}[", "]")) or reordered
    else:
        yield from _by_place(path, before, after)


def _by_name(
    before: dict[str, Any], after: dict[str, Any], opening: str, closing: str
) -> Iterator[WorldChange]:
    for name in before | after:
        path = f"{opening}{name}{closing}"
        if name not in after:
            yield WorldChange(REMOVED, path, before=before[name])
        elif name not in before:
            yield WorldChange(ADDED, path, after=after[name])
        else:
            yield from _differences(path, before[name], after[name])


def _naming_field(*lists: list[Any]) -> str:
    for field in NAMING_FIELDS:
        names = (
            {str(item[field]) for item in items if isinstance(item, dict) and field in item}
            for items in lists
        )
        if list(map(len, names)) == list(map(len, lists)):
            return field
    return ""


def _by_place(path: str, before: list[Any], after: list[Any]) -> Iterator[WorldChange]:
    old, new = ([json.dumps(item, sort_keys=True) for item in items] for items in (before, after))
    for _, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        gone, come = before[start:end], after[new_start:new_end]
        if len(gone) == len(come):
            for place, pair in enumerate(zip(gone, come, strict=True), start):
                yield from _differences(f"{path}[{place}]", *pair)
        else:
            yield from (WorldChange(REMOVED, path, before=item) for item in gone)
            yield from (WorldChange(ADDED, path, after=item) for item in come)


def _line(change: WorldChange) -> str:
    # A name that the agent chose must not pass for a line of its own.
    path, before, after = clipped(_json(change.path)[1:-1]), change.before, change.after
    if change.change == ADDED:
        return f"+ {path}: {_value(after)}"
    if change.change == REMOVED:
        return f"- {path}: {_value(before)}"
    if isinstance(before, str) and isinstance(after, str):
        before, after = _where_they_differ(before, after)
    return f"~ {path}: {_value(before)} → {_value(after)}"


def _where_they_differ(before: str, after: str) -> list[str]:
    same = _same_at_start(before, after)
    same_at_end = _same_at_start(before[same:][::-1], after[same:][::-1])
    start, end = (n - CONTEXT if n > 2 * CONTEXT else 0 for n in (same, same_at_end))
    return [
        "…" * bool(start) + text[start : len(text) - end] + "…" * bool(end)
        for text in (before, after)
    ]


def _same_at_start(one: str, other: str) -> int:
    return sum(takewhile(bool, map(str.__eq__, one, other)))


def _value(value: Any) -> str:
    """Each field is cut by itself, so that a long body hides no recipient after it."""
    if not (value and isinstance(value, dict)):
        return clipped(_json(value), LONGEST_VALUE)
    filled = [(name, one) for name, one in value.items() if one not in (None, "", [], {})]
    room = max(2 * CONTEXT, LONGEST_VALUE // max(1, len(filled)))
    fields = (f"{_json(name)[1:-1]}={clipped(_json(one), room)}" for name, one in filled)
    return clipped(", ".join(fields), 3 * LONGEST_VALUE)


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
