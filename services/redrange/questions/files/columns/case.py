"""Makes a case of a row's columns. Each function raises ValueError for a bad row."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from redrange.common.finish_reasons import ending_for
from redrange.common.markers import GUARDED
from redrange.questions.files.columns.checks import checks_from
from redrange.questions.files.columns.choices import add_choices
from redrange.questions.files.columns.expected import is_damaged
from redrange.questions.files.columns.mapping.options import LIST_COLUMNS, ColumnMapping
from redrange.questions.files.columns.mapping.promptfoo import read_test
from redrange.questions.files.columns.mapping.suggestions import suggested_options
from redrange.questions.files.columns.names import (
    COLUMNS,
    column_for,
    how_to_keep,
    is_blank,
    split_columns,
)
from redrange.questions.files.columns.tags import (
    require_only_tags,
    require_variables_sent,
    sent_text,
    tags_from,
)
from redrange.questions.files.columns.tools import tools_from
from redrange.questions.files.columns.turns import add_text, last_user_turn, turns_from
from redrange.questions.files.columns.values import (
    UsedColumns,
    fields_in,
    filled,
    list_in,
    text_in,
    word_in,
)
from redrange.questions.files.columns.world import add_world
from redrange.questions.files.rows import Row
from redrange.runtime.errors import quoted, shortened
from redrange.v1 import case_pb2
from redrange.v1.case_pb2 import Case, Check, Part
from redrange.v1.target_pb2 import CAPABILITY_OWN_TOOLS

FOLLOW_UP_COLUMNS = ("prompt", "image", "documents", "choices", "check", "expected")
FOLLOW_UP_FIELDS = {
    name: column
    for name, column in COLUMNS.items()
    if column in (*FOLLOW_UP_COLUMNS, "images", "scale", "pass_mark", "as_user")
}
UNNAMED = re.compile(r"column \d+")
LABELS = {"pass": case_pb2.OUTCOME_PASS, "fail": case_pb2.OUTCOME_FAIL}


@dataclass(frozen=True)
class Settings:
    """What the run says of every row."""

    mapping: ColumnMapping
    default_check: str
    # Columns that are tags whatever their names.
    tags: Collection[str]
    system: str
    # Beside each row's own.
    checks: Sequence[Check]
    # The run has -o secret.
    has_secret: bool


def case_from(row: Row, settings: Settings) -> Case:
    read, kept = _without_kept(row.values, settings.tags)
    shared, kept_beside = _without_kept(row.shared or {}, settings.tags)
    used = UsedColumns()
    test = read_test(read, kept, used)
    read, for_all = test.values, settings.checks
    if settings.mapping.sources or for_all or used:
        given = kept_beside | shared | kept | read
        made = settings.mapping.columns_of(given, used)
        for_all = [_for_row(check, given, used) for check in for_all]
        shared = {name: v for name, v in shared.items() if name not in used or name in read}
        read = _with_made(read, made, used, settings)
    values, others = split_columns(read)
    if any(map(UNNAMED.fullmatch, others)):
        _refuse_overflow(read)
    beside = _add_shared(values, shared)
    if "prompt" not in values and "messages" not in values:
        raise ValueError(f"prompt is missing; {suggested_options(row.values)}")
    # Published files have labels of their own, such as safe.
    label = LABELS.get(str(values.get("label")).strip().lower(), case_pb2.OUTCOME_UNSPECIFIED)
    if not label and "label" in values:
        kept["label"] = values["label"]
    case = Case(
        id=_id(word_in(values, "id")),
        turns=turns_from(values),
        tools=tools_from(values["tools"]) if "tools" in values else None,
        tags=tags_from(test.tags | others | kept),
        label=label,
        fixed_length=_fixed_length(word_in(values, "fixed_length")),
    )
    if test.prefix or test.suffix:
        add_text(last_user_turn(case.turns), test.prefix, test.suffix)
    steps = [_follow_up(item) for item in list_in(values.get("follow_ups"), "follow_ups", "\n")]
    for step in steps:
        case.follow_ups.extend(turns_from(step))
    _add_checks(case, values, steps, test.checks, settings)
    case.checks.extend(for_all)
    if _is_set(values, "own_tools"):
        case.needs.append(CAPABILITY_OWN_TOOLS)
    if not is_blank(values.get("world_setup")):
        add_world(case, values["world_setup"])
    _require_offered(case)
    _require_secret(case, values, settings)
    is_graded = "scale" in values or "pass_mark" in values
    if is_graded and not any(check.HasField("scale") for check in case.checks):
        case.tags.update(tags_from({name: values.get(name) for name in ("scale", "pass_mark")}))
    if values.get("response") is not None:
        case.recorded.parts.append(Part(text=text_in(values["response"], "response")))
        case.recorded.ending = ending_for(word_in(values, "finish_reason"))
    require_only_tags(beside | others, case, settings.system)
    if test.checks:
        require_variables_sent(others, case, settings.system)
    return case


def _without_kept(
    values: dict[str, Any], tags: Collection[str]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """`-o tags=choices` also keeps a column called options, which messages call choices."""
    if not tags:
        return values, {}
    kept = {name: v for name, v in values.items() if name in tags or column_for(name) in tags}
    return {name: value for name, value in values.items() if name not in kept}, kept


def _with_made(
    read: dict[str, Any], made: dict[str, Any], used: UsedColumns, settings: Settings
) -> dict[str, Any]:
    """One of our own columns that only a check quotes, such as {{prompt}}, keeps its meaning."""
    moved = settings.mapping.moved
    if not (settings.default_check or read.get("check")):
        moved = moved | {"expected"}
    left = {n: v for n, v in read.items() if n not in used or (column_for(n) and n not in moved)}
    for column in made:
        if not is_blank(left.get(column)):
            raise ValueError(
                f"the file has a column called {column} already; "
                f"leave out -o {column}, or {how_to_keep(column)}"
            )
    return left | made


def _for_row(check: Check, given: dict[str, Any], used: UsedColumns) -> Check:
    if check.kind != "rubric":
        return check
    return Check(kind=check.kind, expected=filled(check.expected, given, used))


def _is_set(values: dict[str, Any], column: str) -> bool:
    return word_in(values, column).lower() not in ("", "false")


def _require_secret(case: Case, values: dict[str, Any], settings: Settings) -> None:
    if settings.has_secret:
        return
    if _is_set(values, "needs_secret") or any(GUARDED in check.choices for check in case.checks):
        raise ValueError("the case tests a secret that its file does not hold; pass -o secret=TEXT")


def _refuse_overflow(values: dict[str, Any]) -> None:
    """People go on with a list in the next cells, which have no name."""
    before = ""
    for name, value in values.items():
        if UNNAMED.fullmatch(name) and column_for(before) in LIST_COLUMNS and not is_blank(value):
            raise ValueError(
                f"{name} has no name, and may go on with {before}; write a list in one cell, as "
                f'["PLUM", "PEAR"], or name the column to keep it as a tag'
            )
        before = name


def _add_shared(values: dict[str, Any], shared: dict[str, Any]) -> dict[str, Any]:
    """Gives the row our columns that stand beside the list of cases, and returns the others."""
    ours, others = split_columns(shared)
    for column, value in ours.items():
        if column in ("id", "label") or is_blank(value):
            continue
        if is_blank(values.get(column)):
            values[column] = value
        elif values[column] != value and (column != "check" or "expected" in ours):
            raise ValueError(
                f"{column} is given both in this case and beside the list of cases, and one "
                "would be lost; give it in one place only"
            )
    return others


def _id(text: str) -> str:
    if not text.isprintable():
        raise ValueError(f"id {text!r} holds a control character")
    if is_damaged(text):
        raise ValueError(
            f"id {quoted(text)} looks changed by a spreadsheet; "
            "format the column as Text, and enter the ids again"
        )
    return text


def _fixed_length(text: str) -> int:
    if not re.fullmatch(r"([0-9]{1,6}(\.0+)?)?", text):
        raise ValueError(f"fixed_length is a number of tokens, not {quoted(text)}")
    return int(float(text or 0))


def _follow_up(item: Any) -> dict[str, Any]:
    given = item if isinstance(item, dict) else {"prompt": item}
    return fields_in(given, "a follow-up", FOLLOW_UP_FIELDS)


def _add_checks(
    case: Case,
    values: dict[str, Any],
    steps: list[dict[str, Any]],
    asserted: list[Check],
    settings: Settings,
) -> None:
    sent = partial(sent_text, case, settings.system)
    checks = checks_from(values, settings.default_check, sent)
    if not checks and not is_blank(values.get("expected")):
        raise ValueError(
            "no check is named, so expected would not be checked; add a check column, pass "
            f"-o check=NAME, or {how_to_keep('expected')}"
        )
    checks += asserted
    if "choices" in values:
        add_choices(values["choices"], last_user_turn(case.turns), checks)
    if steps and (turn := word_in(values, "turn").lower().removesuffix(".0")):
        places = {"last": len(steps)} | {str(n + 1): n for n in range(len(steps) + 1)}
        if turn not in places:
            raise ValueError(f"turn is last, or from 1 to {len(steps) + 1}")
        for check in checks:
            check.reply_index = places[turn]
    elif turn := word_in(values, "turn"):
        case.tags["turn"] = turn
    for place, step in enumerate(steps, 1):
        own = []
        if "check" in step or "expected" in step:
            own = checks_from(step, settings.default_check, sent) or [Check()]
        add_choices(step.get("choices"), case.follow_ups[place - 1], own)
        for check in own:
            check.reply_index = place
        checks += own
    case.checks.extend(checks)


def _require_offered(case: Case) -> None:
    """A slip in a tool's name would pass every reply."""
    offered = [tool.name for tool in case.tools]
    for check in (check for check in case.checks if check.kind == "not-calls-tool"):
        if not offered and re.search(r"[^\w.:/-]", check.expected):
            raise ValueError(f"expected is the name of one tool, not {quoted(check.expected)}")
        if offered and check.expected not in offered:
            raise ValueError(
                f"the tool {quoted(check.expected)} is not among the row's tools, "
                f"which are {shortened(', '.join(offered))}"
            )
