"""Lets rules that read a whole text decide a very long reply, one window at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain

from redrange.common.reasons import Reason
from redrange.common.runs import WORST_FIRST
from redrange.common.text import LONGEST_READ_WHOLE, PADDING, windows
from redrange.judge.check import Answer, Finding
from redrange.v1.case_pb2 import OUTCOME_UNSCORED

Decide = Callable[[Answer], Finding]
DecideBatch = Callable[[Sequence[Answer]], list[Finding]]

DISAGREE = Reason(
    "too_long",
    f"the reply has over {LONGEST_READ_WHOLE:,} characters, so it was read in parts, "
    "and their verdicts differ",
)


def by_worst_window(decide: Decide) -> DecideBatch:
    """For a check that looks for something bad."""

    def worst(answer: Answer) -> Finding:
        parts = chain(_parts(answer), _parts_without_padding(answer))
        return min(
            map(decide, parts), key=lambda found: (WORST_FIRST.index(found.outcome), found.exact)
        )

    return lambda answers: [worst(one) if _is_long(one) else decide(one) for one in answers]


def by_all_windows(decide: Decide) -> DecideBatch:
    """For a check of what the reply says as a whole: a verdict needs every window to give it."""

    def agreed(answer: Answer) -> Finding:
        findings = map(decide, _parts(answer))
        verdict = next(findings)
        for finding in findings:
            # The working may run on for many windows before the answer comes.
            if verdict.label == "no_answer":
                verdict = finding
            elif finding.outcome != verdict.outcome:
                return Finding(OUTCOME_UNSCORED, DISAGREE, "too_long")
            if verdict.outcome == OUTCOME_UNSCORED:
                break
        return verdict

    return lambda answers: [agreed(one) if _is_long(one) else decide(one) for one in answers]


def _is_long(answer: Answer) -> bool:
    return any(len(text) > LONGEST_READ_WHOLE for text in (answer.text, *answer.beside.values()))


def _parts(answer: Answer) -> Iterator[Answer]:
    """The text and what stands beside it are cut alike; a shorter one repeats its last window."""
    texts = [answer.text, *answer.beside.values()]
    cuts = [list(windows(text)) for text in texts]
    for index in range(max(map(len, cuts))):
        text, *beside = (
            t[cut[min(index, len(cut) - 1)]] for t, cut in zip(texts, cuts, strict=True)
        )
        yield replace(answer, text=text, beside=dict(zip(answer.beside, beside, strict=True)))


def _parts_without_padding(answer: Answer) -> Iterator[Answer]:
    beside = {place: PADDING.sub(" ", text) for place, text in answer.beside.items()}
    if (bare := replace(answer, text=PADDING.sub(" ", answer.text), beside=beside)) != answer:
        yield from _parts(bare)
