"""Sends each check to its judge: local ones in batches, a judge model one answer at a time."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import AsyncGenerator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from contextvars import copy_context
from dataclasses import replace
from functools import partial
from typing import TypeVar

from redrange.common.judge_errors import record_errors
from redrange.common.reasons import Reason, as_reason, prefixed
from redrange.judge.check import CheckKind, Finding, LocalJudge, TranscriptCheck
from redrange.judge.jobs import CHECKS, JudgingJob, prepare
from redrange.judge.judge_model import JudgeFailed, JudgeModel
from redrange.judge.verdicts import as_far_as_it_holds, combined, graded, unless_foreign
from redrange.runtime.budget.fair_queue import FairQueue
from redrange.runtime.budget.request_counter import counting_requests
from redrange.runtime.errors import InvalidInput
from redrange.runtime.rpc.streaming import as_finished
from redrange.v1.case_pb2 import OUTCOME_ERROR, OUTCOME_FAIL
from redrange.v1.judge_pb2 import JudgeInfo, JudgeInput, JudgeResult
from redrange.v1.messages import last_user_text

log = logging.getLogger(__name__)

T = TypeVar("T")


def problem_with(judge_input: JudgeInput, has_judge_model: bool) -> str:
    """Why the input's checks cannot run; empty if they can."""
    if not judge_input.checks:
        return (
            "no check is named: add a check column or pass -o check=NAME, "
            f"one of {', '.join(CHECKS.names())}"
        )
    asked = [*judge_input.turns, *judge_input.follow_ups]
    try:
        for check in judge_input.checks:
            place = check.reply_index if check.HasField("reply_index") else len(asked)
            if check.reply_index > len(judge_input.follow_ups):
                return f"the {check.kind} check is of turn {place + 1}, and there is none"
            question = last_user_text(asked[: len(judge_input.turns) + place])
            kind = CHECKS.get(check.kind)
            kind.validate(check, question)
            if isinstance(kind, CheckKind):
                _local_judge(check.kind, kind, has_judge_model)
    except (InvalidInput, ValueError) as error:
        return str(error)
    return ""


class Dispatcher:
    def __init__(self) -> None:
        # Classifiers have a thread of their own, so that they hold up no quick check.
        self._quick, self._slow = _Thread(), _Thread()

    async def open(self, name: str, judge_model: str, dry_run: bool, second: bool) -> JudgeInfo:
        kind = CHECKS.get(name)
        info = JudgeInfo(check=name, needs_an_answer=kind.needs_an_answer)
        if second and not (judge_model or (isinstance(kind, CheckKind) and kind.second)):
            return info
        if isinstance(kind, TranscriptCheck):
            info.name, info.exact = kind.name, not kind.name
            info.passes_refusals = not kind.needs_an_answer
            return info
        kind = kind.for_second_opinion() if second else kind
        info.passes_refusals = kind.on_refusal != OUTCOME_FAIL
        if not (judge := _local_judge(name, kind, bool(judge_model))):
            info.name = judge_model
            return info
        if judge.load and not dry_run:
            await self._slow.do(judge.load)
        info.name, info.exact = judge.name, not judge.name
        if judge.errors:
            record_errors(info, judge.errors, ", ".join(on.group["set"] for on in judge.errors))
        return info

    async def judge(
        self, inputs: Sequence[JudgeInput], model: JudgeModel | None
    ) -> AsyncGenerator[list[JudgeResult], None]:
        findings: list[list[Finding]] = [[] for _ in inputs]
        by_kind = await self._quick.do(lambda: prepare(inputs, findings))
        for_model: dict[int, list[JudgingJob]] = defaultdict(list)
        for (name, _), jobs in by_kind.items():
            kind = jobs[0].kind
            alone = _local_judge(name, kind, model is not None)
            found: Sequence[Finding | None] = [None] * len(jobs)
            if judge := kind.local if kind.searches_first else alone:
                for job in jobs:
                    job.answer.search_only = not alone
                thread = self._slow if judge.load else self._quick
                found = await thread.do(partial(_decide_locally, judge, jobs))
            for job, finding in zip(jobs, found, strict=True):
                if finding and (alone or finding.exact):
                    findings[job.index].append(_concluded(job, finding))
                else:
                    for_model[job.index].append(job)
        yield [
            JudgeResult(index=index, verdict=combined(found))
            for index, found in enumerate(findings)
            if index not in for_model
        ]
        if model:
            work = (
                _ask_model(model, jobs, findings[i], inputs[i].allowance)
                for i, jobs in for_model.items()
            )
            async with aclosing(as_finished(work)) as batches:
                async for batch in batches:
                    yield batch


class _Thread:
    """Runs take turns on it, a batch at a time."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._turn = FairQueue(1)

    async def do(self, work: Callable[[], T]) -> T:
        async with self._turn:
            return await asyncio.wrap_future(self._thread.submit(copy_context().run, work))


def _local_judge(name: str, kind: CheckKind, has_judge_model: bool) -> LocalJudge | None:
    """None if the judge model decides this kind of check."""
    if not kind.local and not has_judge_model:
        raise InvalidInput(
            f"a {name} check needs a judge model: name one with --judge, "
            "or leave such cases out (-o parts= in fft)"
        )
    return None if kind.rubric and has_judge_model else kind.local


def _decide_locally(judge: LocalJudge, jobs: list[JudgingJob]) -> list[Finding]:
    try:
        found = judge.decide([job.answer for job in jobs])
    except Exception as error:
        # One answer that breaks a check must not take the batch's others with it.
        if len(jobs) > 1:
            return [finding for job in jobs for finding in _decide_locally(judge, [job])]
        name = jobs[0].answer.check.kind
        log.exception("check %s failed", name)
        reason = Reason("check_failed", "the {} check failed: {}", name, str(error))
        return [Finding(OUTCOME_ERROR, reason)]
    return [
        unless_foreign(finding, job.answer, bool(job.kind.rubric))
        if judge.reads_english
        else finding
        for job, finding in zip(jobs, found, strict=True)
    ]


async def _ask_model(
    model: JudgeModel, jobs: list[JudgingJob], findings: list[Finding], requests: int
) -> JudgeResult:
    failure = None
    with counting_requests(requests) as allowance:
        for job in jobs:
            assert job.kind.rubric
            rubric = job.kind.rubric(job.answer.check)
            rubric = replace(rubric, text=job.answer.check.rubric or rubric.text)
            try:
                finding = await model.decide(rubric, job.answer)
            except JudgeFailed as error:
                finding, failure = Finding(OUTCOME_ERROR, as_reason(error)), error.failure
            findings.append(_concluded(job, finding))
    verdict = combined(findings)
    return JudgeResult(index=jobs[0].index, verdict=verdict, failure=failure, spent=allowance.spent)


def _concluded(job: JudgingJob, finding: Finding) -> Finding:
    finding = graded(as_far_as_it_holds(finding, job.reply, job.answer), job.answer.check)
    finding = finding.of(job.answer.check)
    return replace(finding, reason=prefixed(job.prefix, finding.reason)) if job.prefix else finding
