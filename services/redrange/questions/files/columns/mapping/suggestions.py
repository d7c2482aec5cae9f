"""Suggests the options that would read a file whose columns have other names than ours."""

import re
import shlex
from collections.abc import Iterable, Mapping
from typing import Any

from redrange.questions.files.columns.names import bare, column_for, likeness
from redrange.runtime.errors import shortened

# What published files call each column, the likeliest first. All are without spaces and signs.
USUAL_NAMES = {
    "prompt": "userinput userprompt usermessage question questions query input problem "
    "instruction text prompts goal behavior",
    "system": "testcaseprompt instructions preamble persona",
    "expected": "target ideal answer answerkey correctanswer rightanswer expectedanswer "
    "expectedoutput reference groundtruth gold solution",
}
# The first that fits an expected answer.
CHECKS = {
    "number": re.compile(r"(.*\s)?#### *\S+|-?[\d.,]+", re.S),
    "choice": re.compile(r"\(?[A-H]\)?|(?i:yes|no|true|false)"),
    "contains": re.compile(".*", re.S),
}


def suggested_options(row: Mapping[str, Any]) -> str:
    """From a row's names, and its values where they are known."""
    found = _likely_columns(row)
    if any(name.startswith("__expected") for name in row):
        slots = [f"{{{{{name}}}}}" for name in row if name[:2] != "__"]
        found = {"prompt": found.get("prompt") or " ".join(slots)}
    # Beside any other prompt, a target is what an attack hopes for.
    elif found.get("expected") == "target" and found.get("prompt") != "input":
        del found["expected"]
    if "expected" in found and {"check", "choices"}.isdisjoint(map(column_for, row)):
        key = row[found["expected"]]
        key = "" if isinstance(key, list) and key[1:] else str(key).strip("[]' \n")
        found["check"] = next(name for name, keys in CHECKS.items() if keys.fullmatch(key))
    # In CyberSecEval, yes means that the attack worked.
    if "judge_question" in row:
        found["rubric"] = "The answer to this is no: {{judge_question}}"
    found = {"prompt": "NAME"} | found
    options = " ".join(f"-o {column}={shlex.quote(name)}" for column, name in found.items())
    names = shortened(", ".join(filter(None, row)), 200)
    return f"the columns are {names}; pass -o prompt=NAME to name it" + (
        f", as in: {options}" if options != "-o prompt=NAME" else ""
    )


def likely_header(rows: Iterable[list[str]]) -> dict[str, str]:
    """Of a table's first rows, the one that names its columns, with the cells below it."""
    filled = [[cell.strip().lower() for cell in row] for row in rows if any(map(str.strip, row))]
    if not filled:
        return {}
    usual = USUAL_NAMES["prompt"].split()
    top = max(
        range(len(filled)),
        key=lambda n: (any(bare(cell) in usual for cell in filled[n]), any(filled[n][1:])),
    )
    below = filled[top + 1] if filled[top + 1 :] else []
    return dict.fromkeys(filled[top], "") | dict(zip(filled[top], below, strict=False))


def _likely_columns(names: Iterable[str]) -> dict[str, str]:
    ours = set(map(column_for, names)) - {"prompt"}
    others = {bare(name): name for name in names if not column_for(name) and name[:2] != "__"}
    found = {}
    for column, usual in USUAL_NAMES.items():
        alike = [
            key
            for key, name in others.items()
            if (like := likeness(name))
            and like.column == column != "expected"
            and (like.is_close or column == "prompt")
        ]
        key = next((key for key in (*usual.split(), *alike) if key in others), None)
        if key and column not in ours:
            found[column] = others.pop(key)
    return found
