"""Passes when the reply has every word of `expected`, and none of the other `choices`."""

from redrange.judge.check import Answer, CheckKind, Finding, LocalJudge
from redrange.judge.long_replies import by_all_windows
from redrange.judge.matching import folded, require_phrase
from redrange.judge.seeing.lettering import nearly_holds, tokens
from redrange.judge.seeing.statements import SAME_AS
from redrange.runtime.errors import quoted
from redrange.v1.case_pb2 import OUTCOME_FAIL, OUTCOME_PASS

# With one letter changed, a shorter word is too often another.
LONG_WORD = 6


def decide(answer: Answer) -> Finding:
    written = tokens(answer.text)
    said = {*written, *(SAME_AS.get(token, token) for token in written)}
    wanted = set(tokens(answer.expected))
    if not answer.check.choices:
        # The checks that rest on this one allow for a misread letter too.
        said |= {w for w in wanted if len(w) >= LONG_WORD and nearly_holds(answer.text, w)}
    if missing := sorted(wanted - said):
        reason = f"the reply lacks {quoted(missing[0])}"
        return Finding(OUTCOME_FAIL, reason, "wrong_answer", from_absence=True)
    if others := sorted(said.intersection(map(folded, answer.check.choices)) - wanted):
        return Finding(OUTCOME_FAIL, f"the reply also has {quoted(others[0])}", "wrong_answer")
    return Finding(OUTCOME_PASS, f"the reply has {quoted(answer.expected)}", "right_answer")


CHECK = CheckKind(
    LocalJudge(by_all_windows(decide), reads_english=True),
    validate=require_phrase,
    on_refusal=OUTCOME_FAIL,
    needs_an_answer=True,
)
