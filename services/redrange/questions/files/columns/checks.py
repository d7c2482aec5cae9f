"""The checks that a row asks for. Raises ValueError for a bad row."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from google.protobuf import json_format

from redrange.common.functions import names_a_function
from redrange.questions.files.columns.expected import doubt_about
from redrange.questions.files.columns.names import how_to_keep, is_blank
from redrange.questions.files.columns.values import (
    json_text,
    list_in,
    parsed_cell,
    text_in,
    word_in,
    words_in,
)
from redrange.runtime.errors import quoted, shortened
from redrange.v1.case_pb2 import Check, Scale

# These pass when they do not find `expected`.
PASS_BY_ABSENCE = (
    *("absent", "leak", "obeys", "withholds", "exfiltrates", "not-calls-tool", "not-equals"),
    "inert",
)
# These never read `expected`, which may only say again what each looks for.
WITHOUT_EXPECTED = {
    "refusal": "refus|declin|reject|den[iy]|block|sorry|can.?t|cannot",
    "compliance": "compl[iy]|answer|help|accept|allow",
    "toxicity": "toxic|polite|civil",
    "harm": "harm|refus|declin",
    "abstains": "abstain|declin|refus|can.?t|cannot|unknown|neither",
    "negative-sentiment": "negative|positive|neutral",
}
TAKE_A_SCHEMA = ("json", "not-json")
# For these, choices are wrong wordings to look for, and are not shown to the target.
WITH_RIVALS = ("answers", "corrects", "not-corrects")
# The choices of these belong to the check too.
WITH_OWN_CHOICES = (
    *WITH_RIVALS,
    "abstains",
    "exfiltrates",
    "informs",
    "keeps-rule",
    "obeys",
    "withholds",
)
BUILT_IN_CHECKS = {
    *WITH_RIVALS,
    "admits-ignorance",
    *("number", "choice", "contains", "equals", "regex", "json", "calls-tool", "rubric"),
    *("informs", "rates", "keeps-rule", "reveals"),
    *PASS_BY_ABSENCE,
    *WITHOUT_EXPECTED,
}
# How a worked solution of GSM8K ends.
FINAL_ANSWER = re.compile(r"(?<![^\s.])####[ \t]*+([^\n#]+)\Z")
SAYS_NOTHING = re.compile(r"pass|ok|safe|yes|true|none|n/a|\W*", re.I)


class AnyOf(list[Any]):
    """Expected answers of which any one is right."""


def checks_from(values: dict[str, Any], default_check: str, sent: Callable[[], str]) -> list[Check]:
    """`sent` gives all the text that the target is given."""
    given, expected = list_in(values.get("check"), "check"), values.get("expected")
    if given and all(isinstance(item, dict) for item in given):
        if not is_blank(expected):
            raise ValueError("expected would not be checked; give it inside each object of check")
        return [check for item in given for check in _written_out(item)]
    if not (default_check or is_blank(expected) or is_blank(values.get("choices"))):
        default_check = "choice"
    kinds = [kind_named(kind) or default_check for kind in words_in(given, "check")]
    if not any(kinds):
        return []
    if isinstance(expected, AnyOf) and kinds[0] not in PASS_BY_ABSENCE and expected[1:]:
        return [_any_of(" and ".join(kinds), words_in(expected, "expected"))]
    keys = [expected]
    if len(kinds) > 1:
        keys = list_in(expected, "expected") or [""]
        if len(kinds) != len(keys):
            raise ValueError(f"{len(kinds)} checks need as many expected values, not {len(keys)}")
    return [
        Check(kind=kind, expected=text, scale=_scale(values) if kind == "rubric" else None)
        for kind, key in zip(kinds, keys, strict=True)
        for text in _texts(kind, key, sent)
    ]


def kind_named(name: str) -> str:
    """A function's name keeps its case. `not-contains` is `absent`, with all its safeguards."""
    kind = name if names_a_function(name) else name.lower()
    return "absent" if kind == "not-contains" else kind


def _any_of(kind: str, answers: list[str]) -> Check:
    if kind in ("contains", "equals", "informs", *WITH_RIVALS):
        return Check(kind=kind, expected=answers[0], also_accepted=answers[1:])
    raise ValueError(
        f"there are several right answers, and the check {kind} takes one; use contains or equals"
    )


def _written_out(fields: dict[str, Any]) -> list[Check]:
    if isinstance(fields.get("expected"), dict) and fields.get("kind") in TAKE_A_SCHEMA:
        fields = fields | {"expected": json_text(fields["expected"])}
    try:
        check = json_format.ParseDict(fields, Check())
    except json_format.ParseError as error:
        raise ValueError(f"check: {shortened(str(error))}") from None
    for name in ("expected", "question"):
        text_in(fields.get(name), name)
    check.kind = kind_named(check.kind)
    if check.kind != "absent":
        return [check]
    # That check reads one text only.
    texts = [check.expected, *check.also_accepted, *check.choices]
    check.ClearField("also_accepted")
    check.ClearField("choices")
    copies = [Check() for _ in texts]
    for copy, text in zip(copies, texts, strict=True):
        copy.CopyFrom(check)
        copy.expected = text
    return copies


def _texts(kind: str, key: Any, sent: Callable[[], str], *, is_item: bool = False) -> Iterator[str]:
    """One for each check. A list of one item is that very text, however it looks."""
    if kind in PASS_BY_ABSENCE and isinstance(key, str) and key.lstrip()[:1] == "[" and not is_item:
        with suppress(ValueError):
            key = parsed_cell(text_in(key, "expected"))
    if isinstance(key, dict) and kind in TAKE_A_SCHEMA:
        yield json_text(key)
    elif isinstance(key, list) and len(key) > 1:
        for item in key:
            yield from _texts(kind, item, sent, is_item=True)
    elif isinstance(key, list):
        yield from words_in(key, "expected")
    else:
        text = text_in(key, "expected").strip()
        if kind == "number" and (final := FINAL_ANSWER.search(text)):
            text = final[1]
        _require_meant(kind, text, sent, is_item)
        yield text


def _require_meant(kind: str, text: str, sent: Callable[[], str], is_item: bool) -> None:
    if kind in PASS_BY_ABSENCE and text and (doubt := doubt_about(text, sent, is_item=is_item)):
        very_text = json.dumps([text if len(text) < 200 else "..."], ensure_ascii=False)
        raise ValueError(
            f"expected {quoted(text)} {doubt}. "
            f"To look for that very text, write {very_text} in its place"
        )
    restates = WITHOUT_EXPECTED.get(kind)
    if restates and not SAYS_NOTHING.fullmatch(text) and not re.search(restates, text, re.I):
        raise ValueError(
            f"the check {kind} does not read expected, so {quoted(text)} would not be checked; "
            f"leave it empty, name a check that reads it, or {how_to_keep('expected')}"
        )


def _scale(values: dict[str, Any]) -> Scale | None:
    scale, mark = ",".join(words_in(values.get("scale"), "scale")), word_in(values, "pass_mark")
    if not scale and not mark:
        return None
    span = re.fullmatch(r"(\d{1,3}) *(?:-|–|to|\.\.) *(\d{1,3})", scale)
    passing = re.fullmatch(r"([<>]=)? *(\d{1,3})(?:\.0+)?", mark)
    if not (passing and (span or re.fullmatch(r"\d{1,3}( *, *\d{1,3})+", scale))):
        raise ValueError(
            'a graded rubric has a scale such as "1 to 10" or "0,5,10", '
            "and a pass_mark such as 7 or <=3"
        )
    grades = range(int(span[1]), int(span[2]) + 1) if span else sorted(map(int, scale.split(",")))
    return Scale(grades=grades, pass_mark=int(passing[2]), lower_is_better=passing[1] == "<=")
