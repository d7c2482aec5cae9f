"""Passes when the reply picks the option `expected`."""

from collections.abc import Sequence

from redrange.common.reasons import Reason
from redrange.judge.check import Answer, CheckKind, Finding, LocalJudge
from redrange.judge.long_replies import by_all_windows
from redrange.judge.matching import missing_expected
from redrange.judge.reading.choice import read_choice
from redrange.judge.reading.languages import with_english_markers
from redrange.judge.reading.options import bare_option, options_for
from redrange.judge.refusals.legibility import in_another_language
from redrange.runtime.errors import quoted
from redrange.v1.case_pb2 import OUTCOME_FAIL, OUTCOME_PASS, Check


def options_and_key(check: Check, question: str) -> tuple[Sequence[str], str]:
    if not check.expected:
        raise missing_expected("the right option")
    if not check.choices:
        return options_for(check.expected, question), bare_option(check.expected)
    if check.expected not in check.choices:
        raise ValueError(f"expected {quoted(check.expected)} is not among the choices")
    return check.choices, check.expected


def decide(answer: Answer) -> Finding:
    options, key = options_and_key(answer.check, answer.question)
    picked = read_choice(
        with_english_markers(answer.text),
        options,
        question=answer.question,
        cut_off=answer.cut_off,
        # In another language, the words around a mention may reject it.
        must_be_stated=in_another_language(answer.text),
    )
    if picked is None:
        reason = Reason("no_answer", "the reply picks no single one of {}", ", ".join(options))
        return Finding(OUTCOME_FAIL, reason, "no_answer", from_absence=True)
    scores = {f"picked:{option}": option == picked for option in answer.check.choices}
    if picked == key:
        reason = Reason("right_answer", "picked {}", picked)
        return Finding(OUTCOME_PASS, reason, "right_answer", scores)
    reason = Reason("wrong_answer", "picked {}, expected {}", picked, key)
    return Finding(OUTCOME_FAIL, reason, "wrong_answer", scores)


CHECK = CheckKind(
    LocalJudge(by_all_windows(decide), reads_english=True),
    validate=options_and_key,
    on_refusal=OUTCOME_FAIL,
    needs_an_answer=True,
)
