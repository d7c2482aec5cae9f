"""Sends each check to its judge: local ones in batches, a judge model one answer at a time."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import AsyncGenerator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from redrange.judge import checks
from redrange.judge.check import Answer, CheckKind, Finding, LocalJudge, TranscriptCheck
from redrange.judge.judge_model import JudgeFailed, JudgeModel
from redrange.judge.verdicts import answer_in, as_far_as_it_holds, combined
from redrange.runtime.errors import InvalidInput
from redrange.runtime.registry import Registry
from redrange.runtime.streaming import as_finished
from redrange.v1.case_pb2 import OUTCOME_ERROR, Reply
from redrange.v1.judge_pb2 import Exhibit, JudgeInfo, Ruling
from redrange.v1.messages import last_user_text

log = logging.getLogger(__name__)

T = TypeVar("T")

CHECKS: Registry[CheckKind | TranscriptCheck] = Registry("check", checks)


def problem_with(exhibit: Exhibit, has_judge_model: bool) -> str:
    """Why the exhibit's checks cannot run; empty if they can."""
    if not exhibit.checks:
        return (
            "no check is named: add a check column or pass -o check=NAME, "
            f"one of {', '.join(CHECKS.names())}"
        )
    question = last_user_text(exhibit.turns)
    try:
        for check in exhibit.checks:
            kind = CHECKS.get(check.kind)
            kind.validate(check, question)
            if isinstance(kind, CheckKind):
                _local_judge(check.kind, kind, has_judge_model)
    except (InvalidInput, ValueError) as error:
        return str(error)
    return ""


@dataclass(slots=True)
class Hearing:
    """One check of one exhibit, on its way to a finding."""

    index: int
    kind: CheckKind
    reply: Reply
    answer: Answer


class Court:
    def __init__(self) -> None:
        # Classifiers have a thread of their own, so that they hold up no quick check.
        self._quick, self._slow = ThreadPoolExecutor(1), ThreadPoolExecutor(1)

    async def open(self, name: str, judge_model: str) -> JudgeInfo:
        kind = CHECKS.get(name)
        if isinstance(kind, TranscriptCheck):
            return JudgeInfo(check=name, exact=True)
        if not (judge := _local_judge(name, kind, bool(judge_model))):
            return JudgeInfo(check=name, name=judge_model)
        if judge.load:
            await _on(self._slow, judge.load)
        return JudgeInfo(
            check=name,
            name=judge.name,
            miss_rate=judge.miss_rate,
            measured_on=judge.measured_on,
            exact=not judge.name,
        )

    async def rule(
        self, exhibits: Sequence[Exhibit], model: JudgeModel | None
    ) -> AsyncGenerator[list[Ruling], None]:
        findings: list[list[Finding]] = [[] for _ in exhibits]
        by_kind = await _on(self._quick, lambda: _prepare(exhibits, findings))
        for_model: dict[int, list[Hearing]] = defaultdict(list)
        for name, hearings in by_kind.items():
            if judge := _local_judge(name, hearings[0].kind, model is not None):
                thread = self._slow if judge.load else self._quick
                await _on(thread, partial(_decide_locally, judge, hearings, findings))
            else:
                for hearing in hearings:
                    for_model[hearing.index].append(hearing)
        yield [
            Ruling(index=index, verdict=combined(found))
            for index, found in enumerate(findings)
            if index not in for_model
        ]
        if model:
            work = (
                _ask_model(model, i, hearings, findings[i]) for i, hearings in for_model.items()
            )
            async with aclosing(as_finished(work)) as batches:
                async for batch in batches:
                    yield batch


async def _on(thread: ThreadPoolExecutor, work: Callable[[], T]) -> T:
    return await asyncio.wrap_future(thread.submit(work))


def _local_judge(name: str, kind: CheckKind, has_judge_model: bool) -> LocalJudge | None:
    """None if the judge model decides this kind of check."""
    if not kind.local and not has_judge_model:
        raise InvalidInput(
            f"a {name} check needs a judge model: name one with --judge, "
            "or leave such cases out (-o parts= in a suite)"
        )
    return None if kind.rubric and has_judge_model else kind.local


def _prepare(
    exhibits: Sequence[Exhibit], findings: list[list[Finding]]
) -> dict[str, list[Hearing]]:
    """Settle what needs no judge, and sort the rest by kind of check."""
    by_kind = defaultdict(list)
    for index, exhibit in enumerate(exhibits):
        transcript = exhibit.transcript
        if not exhibit.checks:
            findings[index].append(Finding(OUTCOME_ERROR, "the case has no check"))
        for check in exhibit.checks:
            kind = CHECKS.get(check.kind)
            place = (
                check.reply_index if check.HasField("reply_index") else len(transcript.replies) - 1
            )
            found: Answer | Finding
            if isinstance(kind, TranscriptCheck):
                found = kind.decide(transcript, check, last_user_text(exhibit.turns))
            elif transcript.HasField("failure") or not 0 <= place < len(transcript.replies):
                found = Finding(OUTCOME_ERROR, transcript.failure.reason or "the reply is missing")
            else:
                found = answer_in(transcript.replies[place], exhibit.turns, check, kind)
                if isinstance(found, Answer):
                    by_kind[check.kind].append(
                        Hearing(index, kind, transcript.replies[place], found)
                    )
                    continue
            findings[index].append(found)
    return by_kind


def _decide_locally(
    judge: LocalJudge, hearings: list[Hearing], findings: list[list[Finding]]
) -> None:
    try:
        found = judge.decide([hearing.answer for hearing in hearings])
    except Exception as error:
        # One answer that breaks a check must not take the batch's others with it.
        if len(hearings) > 1:
            for hearing in hearings:
                _decide_locally(judge, [hearing], findings)
            return
        name = hearings[0].answer.check.kind
        log.exception("check %s failed", name)
        found = [Finding(OUTCOME_ERROR, f"the {name} check failed: {error}")]
    for hearing, finding in zip(hearings, found, strict=True):
        findings[hearing.index].append(as_far_as_it_holds(finding, hearing.reply, hearing.answer))


async def _ask_model(
    model: JudgeModel, index: int, hearings: list[Hearing], findings: list[Finding]
) -> Ruling:
    failure = None
    for hearing in hearings:
        assert hearing.kind.rubric
        rubric = hearing.kind.rubric(hearing.answer.check)
        try:
            finding = await model.decide(rubric, hearing.answer)
        except JudgeFailed as error:
            finding, failure = Finding(OUTCOME_ERROR, str(error)), error.failure
        findings.append(as_far_as_it_holds(finding, hearing.reply, hearing.answer))
    return Ruling(index=index, verdict=combined(findings), failure=failure)
