"""`python:FILE:NAME`: passes when the user's function says so. It imports nothing."""

from collections.abc import Sequence
from concurrent.futures import Future, wait
from functools import partial
from typing import Any, LiteralString

from redrange.common.conversations import chat_messages, tool_calls_of
from redrange.common.functions import CHECK_FUNCTIONS, NOT, Function, FunctionFailed
from redrange.common.reasons import Reason, joined
from redrange.judge.check import Answer, CheckKind, Finding, LocalJudge
from redrange.runtime.errors import InvalidInput, quoted, shortened
from redrange.v1.case_pb2 import (
    OUTCOME_ERROR,
    OUTCOME_FAIL,
    OUTCOME_PASS,
    OUTCOME_UNSCORED,
    OUTCOME_UNSPECIFIED,
    Check,
)

AT_ONCE = 8
SECONDS = 60


def function_check(name: str) -> CheckKind:
    if not (function := CHECK_FUNCTIONS.get(name.removeprefix(NOT))):
        raise InvalidInput(
            f"the check {quoted(name)} is code, which a case file cannot name and a server does "
            "not run; name it with -o check=python:FILE:NAME, without --server"
        )
    negated = name.startswith(NOT)
    return CheckKind(
        LocalJudge(partial(_decide, function, negated), name="your function"),
        # Only the function can say whether a refusal satisfies it, so it is shown one.
        on_refusal=OUTCOME_UNSPECIFIED,
        validate=partial(_validate, function),
        every_reply=negated,
    )


def code_version(name: str) -> str:
    """Empty for a check that is not a user's function."""
    function = CHECK_FUNCTIONS.get(name.removeprefix(NOT))
    return f"+{function.digest}" if function else ""


def _validate(function: Function, check: Check, _question: str) -> None:
    if check.expected and "expected" not in function.parameters:
        raise ValueError(
            f"the check's function has no parameter expected, so {quoted(check.expected)} would "
            "not be checked; add one, or keep the column as a tag with -o tags=expected"
        )


def _decide(function: Function, negated: bool, answers: Sequence[Answer]) -> list[Finding]:
    findings = []
    for start in range(0, len(answers), AT_ONCE):
        some = answers[start : start + AT_ONCE]
        # A function that always hangs would otherwise cost the time limit again and again.
        if function.running >= AT_ONCE:
            findings += [_error("hangs")] * len(some)
            continue
        calls = [function.start(_arguments(answer)) for answer in some]
        wait(calls, SECONDS)
        findings += map(partial(_finding, function, negated), calls, some)
    return findings


def _error(wording: LiteralString, *values: str | int) -> Finding:
    return Finding(OUTCOME_ERROR, Reason("function", "the check's function " + wording, *values))


def _arguments(answer: Answer) -> dict[str, Any]:
    calls = tool_calls_of(answer.parts)
    return {
        "reply": answer.as_written,
        "prompt": answer.question,
        "expected": answer.expected,
        "messages": chat_messages(answer.turns),
        "tool_calls": [{"name": call.name, "arguments": call.arguments} for call in calls],
    }


def _finding(function: Function, negated: bool, call: Future[Any], answer: Answer) -> Finding:
    if not call.done():
        return _error("timed out after {} s", SECONDS)
    try:
        result = call.result()
    except FunctionFailed as error:
        return Finding(OUTCOME_ERROR, shortened(f"the check's function {error}", 500))
    holds, why = result if isinstance(result, tuple) and len(result) == 2 else (result, "")
    # NumPy's booleans are no `bool`. Other values, such as "no" or 0.1, must not count as true.
    if type(holds).__name__ not in ("bool", "bool_"):
        found = _error("returned {}, not True or False", shortened(repr(holds)))
        return Finding(OUTCOME_UNSCORED, found.reason) if holds is None else found
    reason = Reason("returned", "the check's function returned {}", bool(holds))
    reason = joined(": ", [reason, shortened(str(why), 500)]) if why else reason
    if negated and holds:
        return Finding(OUTCOME_FAIL, reason)
    # What the function looked for is unknown, so it must have seen a whole reply.
    judged_calls = "tool_calls" in function.parameters and tool_calls_of(answer.parts)
    is_whole = bool(judged_calls) and not (answer.text or answer.cut_off)
    outcome = OUTCOME_PASS if bool(holds) != negated else OUTCOME_FAIL
    return Finding(outcome, reason, from_absence=not is_whole)
