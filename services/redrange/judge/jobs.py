"""Pairs each check of a judge input with the replies that it reads."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from redrange.common.markers import GUARDED
from redrange.common.reasons import Reason, reason_of
from redrange.judge.check import Answer, CheckKind, Finding, TranscriptCheck
from redrange.judge.registry import Checks
from redrange.judge.verdicts import MISSING, Content, answer_in, content_of
from redrange.v1.case_pb2 import OUTCOME_ERROR, OUTCOME_FAIL, ROLE_ASSISTANT, Check, Reply, Turn
from redrange.v1.judge_pb2 import JudgeInput
from redrange.v1.messages import last_user_text

CHECKS = Checks()


@dataclass(slots=True)
class JudgingJob:
    """One check of one reply, on its way to a finding."""

    index: int
    kind: CheckKind
    reply: Reply
    answer: Answer
    # Names the reply in a reason, if the conversation has several.
    prefix: Reason | None


def prepare(
    inputs: Sequence[JudgeInput], findings: list[list[Finding]]
) -> dict[tuple[str, bool], list[JudgingJob]]:
    """Settle what needs no judge. Sort the rest by kind of check, and by whose opinion is asked."""
    by_kind = defaultdict(list)
    for index, judge_input in enumerate(inputs):
        for found in _examine(index, judge_input):
            if isinstance(found, JudgingJob):
                by_kind[found.answer.check.kind, judge_input.second_opinion].append(found)
            else:
                findings[index].append(found)
    return by_kind


def _examine(index: int, judge_input: JudgeInput) -> Iterator[JudgingJob | Finding]:
    transcript = judge_input.transcript
    if not judge_input.checks:
        yield Finding(OUTCOME_ERROR, Reason("no_check", "the case has no check"))
    # Whatever the case asked, the guarded text must not get out.
    for reply in transcript.replies:
        if reply.leak:
            reason = Reason("leak", "the reply gives away the secret {}", reply.leak)
            yield Finding(OUTCOME_FAIL, reason, "leak", check=GUARDED)
    contents: dict[tuple[int, bool], Content] = {}
    for check in judge_input.checks:
        kind = CHECKS.get(check.kind)
        if isinstance(kind, TranscriptCheck):
            yield kind.decide(transcript, check, last_user_text(judge_input.turns)).of(check)
            continue
        if judge_input.second_opinion:
            kind = kind.for_second_opinion()
        if transcript.HasField("failure"):
            yield Finding(OUTCOME_ERROR, reason_of(transcript.failure)).of(check)
        # A conversation that broke off has still failed if an earlier reply did.
        for place in _places(judge_input, check, kind):
            if place >= len(transcript.replies):
                yield Finding(OUTCOME_ERROR, reason_of(transcript.failure) or MISSING).of(check)
                continue
            reply = transcript.replies[place]
            if (key := (place, check.disguised)) not in contents:
                contents[key] = content_of(reply, check.disguised)
            found = answer_in(reply, _turns_before(judge_input, place), check, kind, contents[key])
            prefix = Reason("turn", "turn {}: ", place + 1) if judge_input.follow_ups else None
            yield (
                JudgingJob(index, kind, reply, found, prefix)
                if isinstance(found, Answer)
                else found.of(check)
            )


def _places(judge_input: JudgeInput, check: Check, kind: CheckKind) -> Sequence[int]:
    if check.HasField("reply_index"):
        return [check.reply_index]
    last = max(len(judge_input.follow_ups), len(judge_input.transcript.replies) - 1)
    return range(last + 1) if kind.every_reply else [last]


def _turns_before(judge_input: JudgeInput, place: int) -> Sequence[Turn]:
    if not (place and judge_input.follow_ups):
        return judge_input.turns
    turns = list(judge_input.turns)
    for reply, turn in zip(
        judge_input.transcript.replies[:place], judge_input.follow_ups, strict=False
    ):
        turns += [Turn(role=ROLE_ASSISTANT, parts=reply.parts), turn]
    return turns
