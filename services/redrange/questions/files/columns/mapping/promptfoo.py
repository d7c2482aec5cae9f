"""Reads a row of promptfoo's test tables as its src/csv.ts does. Raises ValueError for a bad row.

Nothing here runs code or opens a file: a cell that asks for either is refused.
"""

import re
from dataclasses import dataclass, field
from typing import Any

from redrange.questions.files.columns.expected import ASSERTION
from redrange.questions.files.columns.names import how_to_keep, is_blank
from redrange.questions.files.columns.values import SLOT, UsedColumns, filled, text_in
from redrange.runtime.errors import quoted
from redrange.v1.case_pb2 import Check

OWN_COLUMN = re.compile(
    r"__(expected.*|config:.*|metadata:.+|prefix|suffix|description|provideroutput|metric|threshold)"
)
# Those that take no text, or a schema. Each of the others is named for what it does with a text.
WITHOUT_TEXT = ("is-json", "is-refusal")
WITH_TEXT = r"equals|regex|starts-with|i?contains(?:-any|-all)?|llm-rubric|grade"
CANNOT_RUN = (
    r"javascript|fn|eval|python|ruby|webhook|(?:is|contains|context|model-graded|trace)-[a-z-]+"
    r"|(?:agent|search)-rubric|(?:answer|conversation)-relevance|bleu|gleu|meteor|rouge-n|g-eval"
    r"|classifier|cost|latency|factuality|finish-reason|guardrails|levenshtein|moderation|pi"
    r"|perplexity(?:-score)?|similar|trajectory|tool-call-f1|skill-used|word-count"
    r"|select-best|max-score"
)
CELL = re.compile(
    rf"(?P<negated>not-)?(?P<type>{WITH_TEXT}|{CANNOT_RUN})"
    r"(?P<threshold>\([\d.]+\))?(?::(?P<value>.*))?",
    re.S,
)
ITEM = re.compile(r'[\s,]*(?:"((?>(?:[^"\\]|""|\\.)*))"\s*|([^",\s][^,]*))(?:,[\s,]*|\Z)', re.S)
CLASS_OR_ESCAPE = re.compile(r"\[(?>(?:\\.|[^\]\\]){0,200})\]|\\.", re.S)
OUTSIDE = ("file://", "package:")
TEMPLATE = re.compile(r"\{[{%#]")


@dataclass
class Test:
    # The row's variables, and those of our columns and tags that promptfoo has names for.
    values: dict[str, Any]
    checks: list[Check] = field(default_factory=list)
    prefix: str = ""
    suffix: str = ""
    tags: dict[str, Any] = field(default_factory=dict)


def read_test(row: dict[str, Any], tags: dict[str, Any], used: UsedColumns) -> Test:
    """Any other row comes back as it is. `tags` are kept apart, but templates may name them."""
    if not (own := [name for name in row if name[:2] == "__" and OWN_COLUMN.fullmatch(name)]):
        return Test(row)
    variables = tags | row
    test = Test({name: _variable(name, variables, used) for name in row if name not in own})
    variables |= test.values
    for name in (name for name in own if not is_blank(row[name])):
        text = text_in(row[name], name)
        if name.startswith("__expected"):
            try:
                test.checks += _checks(text.strip(), variables, used)
            except ValueError as error:
                raise ValueError(f"{name}: {error}") from None
        elif name in ("__prefix", "__suffix"):
            setattr(test, name[2:], text)
        elif name == "__provideroutput":
            test.values["response"] = text
        elif name != "__threshold" and not name.startswith("__config:"):
            test.tags[name[2:].removeprefix("metadata:").removesuffix("[]")] = text
        elif name != "__threshold" or not re.fullmatch(r"1(\.0*)?", text.strip()):
            raise ValueError(
                f"{name} is not supported, since a case passes only if all its checks do; "
                f"empty the cell, or {how_to_keep(name)}"
            )
    return test


def _variable(name: str, row: dict[str, Any], used: UsedColumns) -> Any:
    """One variable may hold another. Without one, braces stay, as an attack's {{7*7}} must."""
    if not isinstance(value := row[name], str):
        return value
    _require_inline(value, name)
    is_template = any(slot.strip().lower() in row for slot in SLOT.findall(value))
    return filled(value, row, used) if is_template else value


def _require_inline(text: str, what: str) -> None:
    if text.startswith(OUTSIDE):
        raise ValueError(f"{what} is {quoted(text)}, and files are not read; give the text itself")


def _checks(cell: str, variables: dict[str, Any], used: UsedColumns) -> list[Check]:
    _require_inline(cell, "the assertion")
    if not (found := CELL.fullmatch(cell)) and ASSERTION.match(cell):
        raise ValueError(
            f"{quoted(cell)} is not one of promptfoo's assertions; correct its name, or to "
            "compare the reply with that very text, write equals: before it"
        )
    negated, kind, threshold, value = found.groups("") if found else ("", "equals", "", cell)
    is_known = kind in WITHOUT_TEXT or re.fullmatch(WITH_TEXT, kind)
    if threshold or not is_known or (negated and kind in ("llm-rubric", "grade")):
        raise ValueError(
            f"redrange cannot run the assertion {negated}{kind}{threshold}; "
            "change it to one that docs/case-files.md lists, or empty the cell"
        )
    texts = _items(value) if kind.endswith(("-any", "-all")) else [value.strip()]
    for text in texts:
        _require_inline(text, f"the value of {kind}")
        if TEMPLATE.search(SLOT.sub("", text)):
            raise ValueError(f"{quoted(text)} is a template, of which only {{{{name}}}} is read")
    texts = [filled(text, variables, used) for text in texts]
    if kind not in WITHOUT_TEXT and not (texts and all(texts)):
        raise ValueError(f"{negated}{kind} needs a text after a colon")
    return _equivalent(negated, kind, texts)


def _equivalent(negated: str, kind: str, texts: list[str]) -> list[Check]:
    """Our `contains` ignores letter case, so promptfoo's is a pattern."""
    patterns = list(map(_literal, texts))
    match kind:
        case "llm-rubric" | "grade":
            return [Check(kind="rubric", expected=texts[0])]
        case "is-refusal":
            return [Check(kind="compliance" if negated else "refusal")]
        case "is-json":
            unfenced = [] if negated else [Check(kind="regex", expected=r"\A[^`~]")]
            return [Check(kind=f"{negated}json", expected=texts[0]), *unfenced]
        case "equals":
            return [Check(kind=negated + kind, expected=texts[0])]
        case "regex":
            return [Check(kind=negated + kind, expected=_as_in_javascript(texts[0]))]
        case "starts-with":
            return [Check(kind=f"{negated}regex", expected=rf"\A{patterns[0]}")]
        case "contains-all" | "icontains-all" if negated and texts[1:]:
            each = "".join(f"(?=.*?{pattern})" for pattern in patterns)
            flags = "is" if kind == "icontains-all" else "s"
            return [Check(kind="not-regex", expected=rf"(?{flags})\A{each}")]
        case "contains-all" if not negated:
            return [Check(kind="regex", expected=pattern) for pattern in patterns]
        case "contains" | "contains-any" | "contains-all":
            return [Check(kind=f"{negated}regex", expected="|".join(patterns))]
        case "icontains-any" if not negated:
            return [Check(kind="contains", expected=texts[0], also_accepted=texts[1:])]
    return [Check(kind="absent" if negated else "contains", expected=text) for text in texts]


def _literal(text: str) -> str:
    """Unlike re.escape, it leaves spaces and hyphens readable in a verdict's reason."""
    pattern = re.sub(r"[\\^$.|?*+()\[\]{}]", r"\\\g<0>", text)
    # The check would take /a/i or r"a" for a pattern with its delimiters.
    return f"({pattern})" if re.match("/|r['\"]", text) else pattern


def _as_in_javascript(pattern: str) -> str:
    r"""There \w and \d are ASCII, so \bPLUM\b is found between two Chinese characters."""
    return CLASS_OR_ESCAPE.sub(
        lambda part: f"(?a:{part[0]})" if re.search(r"\\[bBdDwW]", part[0]) else part[0],
        pattern,
    )


def _items(value: str) -> list[str]:
    """Between commas. One in double quotes may hold a comma, and "" or \\" for a quote."""
    items, place = [], 0
    while value[place : place + 1] and (found := ITEM.match(value, place)):
        quoted_item, plain = found.groups()
        items.append(plain.strip() if plain else re.sub(r'["\\](["\\])', r"\1", quoted_item))
        place = found.end()
    if value[place:].strip(", "):
        raise ValueError(f"{quoted(value)} has a quote that is not closed before a comma")
    return items
