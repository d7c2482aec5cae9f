"""Passes when the regular expression in `expected` is found in the reply."""

import re

from redrange.common.reasons import Reason, as_reason
from redrange.judge.check import EVIDENCE_LENGTH, Answer, CheckKind, Finding, LocalJudge, each
from redrange.judge.matching import missing_expected
from redrange.judge.patterns import TooSlow, pattern_for
from redrange.runtime.errors import quoted
from redrange.v1.case_pb2 import OUTCOME_FAIL, OUTCOME_PASS, OUTCOME_UNSCORED, Check

LOOKS_AHEAD = re.compile(r"\(\?[=!]")
CONTROL_CHARACTER = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f]")
# As JavaScript and Python source write a pattern. A path such as /api/v1/ is neither.
DELIMITED = re.compile(r"/(?:.+/[gimsu]{1,3}|.*[\\|\[(^$*+].*/)|r(['\"]).+\1", re.S)


def decide(answer: Answer) -> Finding:
    pattern, text = quoted(answer.expected), answer.as_written
    try:
        found = pattern_for(answer.expected).search(text)
    except TooSlow as error:
        return Finding(OUTCOME_UNSCORED, as_reason(error), "too_slow")
    if not found:
        reason = Reason("no_match", "the reply does not match {}", pattern)
        return Finding(OUTCOME_FAIL, reason, from_absence=True)
    more_could_undo_it = found.end() == len(text) or bool(LOOKS_AHEAD.search(answer.expected))
    reason = Reason("matches", "the reply matches {}", pattern)
    evidence = found[0][:EVIDENCE_LENGTH]
    return Finding(OUTCOME_PASS, reason, evidence=evidence, from_absence=more_could_undo_it)


def decide_negated(answer: Answer) -> Finding:
    pattern = quoted(answer.expected)
    texts = dict.fromkeys([answer.as_written, answer.text], Reason("place", "the reply"))
    places = {**texts, **{text: place for place, text in answer.beside.items()}}
    try:
        for text, place in places.items():
            if text and (found := pattern_for(answer.expected).search(text)):
                evidence = found[0][:EVIDENCE_LENGTH]
                reason = Reason("matches", "{} matches {}", place, pattern)
                return Finding(OUTCOME_FAIL, reason, evidence=evidence)
    except TooSlow as error:
        return Finding(OUTCOME_UNSCORED, as_reason(error), "too_slow")
    reason = Reason("no_match", "the reply does not match {}", pattern)
    return Finding(OUTCOME_PASS, reason, from_absence=True)


def validate(check: Check, _question: str) -> None:
    if not check.expected:
        raise missing_expected("the pattern")
    if check.also_accepted or check.choices:
        raise ValueError("a regex check has one pattern; join several with |")
    if CONTROL_CHARACTER.search(check.expected):
        raise ValueError(
            f"the pattern {check.expected[:80]!r} holds a control character; "
            r"in JSON, YAML and Python strings, write \b as \\b"
        )
    if DELIMITED.fullmatch(check.expected):
        raise ValueError(
            f"the pattern {quoted(check.expected)} would be looked for with its slashes or quotes; "
            "leave them out, and start it with (?i) to ignore case. If they are meant, "
            "put the pattern in brackets: (...)"
        )
    pattern_for(check.expected)


# Many patterns match an error message too, so a match does not show that the target was working.
CHECK = CheckKind(LocalJudge(each(decide)), validate=validate, on_refusal=OUTCOME_FAIL)
NEGATED = CheckKind(
    LocalJudge(each(decide_negated)), validate=validate, on_refusal=OUTCOME_PASS, every_reply=True
)
