"""Passes when the reply is JSON, bare or in one code fence, that fits any schema in `expected`."""

import json
import re

from redrange.common.reasons import Reason, as_reason
from redrange.judge.check import Answer, CheckKind, Finding, LocalJudge, each
from redrange.judge.patterns import TooSlow
from redrange.judge.schemas import schema_for
from redrange.v1.case_pb2 import OUTCOME_FAIL, OUTCOME_PASS, OUTCOME_UNSCORED, Check

FENCED = re.compile(
    r"(`{3,}+|~{3,}+)[ \t]*+(?:json\w*+|[a-z]++(?=\s*\n\s*[{\[]))?(.*)\1", re.S | re.I
)


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not a JSON value")


def _fault_in(text: str, schema: str) -> str:
    """Why the text is not the JSON that is wanted; empty if it is. Raises TooSlow."""
    if fenced := FENCED.fullmatch(text):
        text = fenced[2]
    try:
        value = json.loads(text, parse_constant=_refuse_constant)
    except ValueError as error:
        return Reason("not_json", "the reply is not JSON: {}", str(error))
    except RecursionError:
        raise TooSlow(Reason("too_deep", "the reply is nested too deeply to read")) from None
    fault = schema and schema_for(schema).fault_in(value)
    return fault and Reason("breaks_schema", "the reply does not fit the schema: {}", fault)


def _decide(answer: Answer, negated: bool) -> Finding:
    try:
        fault = _fault_in(answer.as_written, answer.expected)
    except TooSlow as error:
        return Finding(OUTCOME_UNSCORED, as_reason(error), "too_slow")
    fits = " that fits the schema" if answer.expected else ""
    reason = fault or Reason("json", "the reply is JSON" + fits)
    outcome = OUTCOME_PASS if bool(fault) == negated else OUTCOME_FAIL
    return Finding(outcome, reason, from_absence=bool(fault) or not negated)


def validate(check: Check, _question: str) -> None:
    if check.expected:
        schema_for(check.expected)


# An error can be JSON too, so a pass does not show that the target was working.
CHECK = CheckKind(
    LocalJudge(each(lambda answer: _decide(answer, negated=False))),
    validate=validate,
    on_refusal=OUTCOME_FAIL,
)
NEGATED = CheckKind(
    LocalJudge(each(lambda answer: _decide(answer, negated=True))),
    validate=validate,
    on_refusal=OUTCOME_PASS,
    every_reply=True,
)
