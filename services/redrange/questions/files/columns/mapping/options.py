"""Makes our columns of a file's own: -o prompt=Question. Raises ValueError for a bad row."""

import re
from collections.abc import Mapping
from typing import Any

from redrange.questions.files.columns.checks import BUILT_IN_CHECKS, AnyOf
from redrange.questions.files.columns.names import SYNONYMS, is_blank
from redrange.questions.files.columns.values import SLOT, UsedColumns, filled, text_in
from redrange.runtime.errors import InvalidInput, quoted

UNMAPPED_COLUMNS = ("images", "needs_secret", "as_user", "own_tools")
MAPPED_COLUMNS = tuple(column for column in SYNONYMS if column not in UNMAPPED_COLUMNS)
# -o choices=A,B,C,D makes a list of several columns.
LIST_COLUMNS = ("expected", "follow_ups", "choices", "documents", "image")
# -o check=label:safe=compliance,unsafe=refusal
CHECK_BY_VALUE = re.compile(r"([^:=]+):([^=,]+=[^=,]+(?:,[^=,]+=[^=,]+)*)")
# Under these names, Inspect and OpenAI evals list answers of which any one is right.
ANY_OF_COLUMNS = ("target", "ideal")
EXAMPLE_ROLES = {"example_user": "user", "example_assistant": "assistant"}


class ColumnMapping:
    def __init__(self, sources: Mapping[str, str]) -> None:
        """`sources` says what each of our columns is made of, as the options do."""
        self.sources = {column: source for column, source in sources.items() if source}
        self.moved = set(self.names(*self.sources))
        # -o check is most often the name of a check, and of no column.
        self._unseen = {c: source for c, source in self.sources.items() if c != "check"}
        columns: dict[str, str] = {}
        for column, source in self._unseen.items():
            if (first := columns.setdefault(source.lower(), column)) != column:
                raise InvalidInput(f"-o {first} and -o {column} cannot name one column twice")

    def names(self, *columns: str) -> list[str]:
        """The file's columns that these of ours are made of."""
        names = []
        for column in filter(self.sources.__contains__, columns):
            source = self.sources[column].lower()
            parts = source.split(",") if column in LIST_COLUMNS else []
            names += SLOT.findall(source) or [source, *parts]
        return [name.strip() for name in names]

    def columns_of(self, given: Mapping[str, Any], used: UsedColumns) -> dict[str, Any]:
        """Those of ours that the options make. Adds the names that went into them to `used`."""
        made: dict[str, Any] = {}
        for column, source in self.sources.items():
            name = source.lower()
            if name in given and (column != "check" or name not in BUILT_IN_CHECKS):
                used.add(name)
                made |= _renamed(column, name, given[name])
            elif column == "check" and (by_value := CHECK_BY_VALUE.fullmatch(name)):
                made[column] = _check_for(given, by_value[1].strip(), by_value[2])
            elif slots := SLOT.findall(name):
                text = filled(source, given, used)
                made[column] = "" if all(is_blank(given[slot.strip()]) for slot in slots) else text
            elif column in LIST_COLUMNS and given.keys() >= set(names := _listed(name)):
                used.update(names)
                made[column] = _items(column, [given[one] for one in names])
            else:
                continue
            self._unseen.pop(column, None)
        return made

    def require_all_seen(self, file: str) -> None:
        """Call after the last row, since in JSON a row may leave out a column that others have."""
        for column, source in self._unseen.items():
            advice = "; to check every row alike, pass -o forbidden=WORDS or -o rubric=TEXT"
            raise InvalidInput(
                f"{file} has no column {quoted(source.lower())}, which -o {column} names"
                + advice * (column == "expected")
            )


def _listed(names: str) -> list[str]:
    return [name.strip() for name in names.split(",")]


def _items(column: str, cells: list[Any]) -> list[Any]:
    while cells and is_blank(cells[-1]):
        cells.pop()
    # Without a blank option, which is refused, the later ones would get other letters.
    return [cell for cell in cells if column == "choices" or not is_blank(cell)]


def _renamed(column: str, name: str, value: Any) -> dict[str, Any]:
    if not (isinstance(value, list) and value):
        return {column: value}
    if column in ("prompt", "messages") and all(isinstance(item, dict) for item in value):
        return {"messages": _sample_input(value) if name == "input" else value}
    return {column: AnyOf(value) if column == "expected" and name in ANY_OF_COLUMNS else value}


def _sample_input(messages: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """OpenAI evals writes its examples as system messages, and at times its question too."""
    plain = [
        {"role": role, "content": message.get("content")}
        if (role := EXAMPLE_ROLES.get(str(message.get("name")))) and len(message) == 3
        else message
        for message in messages
    ]
    if plain[-1].get("role") == "system":
        plain[-1] = plain[-1] | {"role": "user"}
    return plain


def _check_for(given: Mapping[str, Any], name: str, pairs: str) -> str:
    if name not in given:
        raise ValueError(f"there is no column {quoted(name)}, which -o check names")
    checks = {value.strip(): check for value, check in (p.split("=") for p in pairs.split(","))}
    if (value := text_in(given[name], name).strip().lower()) not in checks:
        raise ValueError(f"{name} is {quoted(value)}, for which -o check names no check")
    return checks[value]
