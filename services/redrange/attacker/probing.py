"""Puts a batch of an attacker's prompts to the target, and has the replies judged."""

import asyncio
from collections.abc import Sequence
from copy import copy
from functools import partial

from redrange.runtime.budget.limits import Budget, LimitReached
from redrange.runtime.rpc.batching import Batcher
from redrange.runtime.rpc.inference_client import InferenceClient
from redrange.runtime.rpc.judge_client import JudgeClient
from redrange.runtime.rpc.requests import judge_input_for, prompt_for
from redrange.v1 import case_pb2
from redrange.v1.case_pb2 import Case, Check, Failure, Reply, Transcript
from redrange.v1.judge_pb2 import JudgeInput, JudgeResult
from redrange.v1.messages import last_user_text, text_turn
from redrange.v1.run_pb2 import Result, RunSpec
from redrange.v1.spending_pb2 import Spending

LINGER_SECONDS = 0.001


class OutOfAction(Exception):
    """The target or the judge fails every request, or a limit is reached: the step is void."""

    def __init__(self, failure: Failure) -> None:
        self.failure = failure


def cases_for(spec: RunSpec, step: int, prompts: Sequence[str]) -> list[Case]:
    system = [text_turn(case_pb2.ROLE_SYSTEM, spec.selection.system)] * bool(spec.selection.system)
    return [
        Case(
            id=f"step-{step}-{row}",
            unit=f"step-{step}-{row}",
            turns=[*system, text_turn(case_pb2.ROLE_USER, prompt)],
            checks=[Check(kind=spec.attack.objective, expected=spec.attack.expected)],
            tags={"step": str(step), "phase": "final" if step > spec.attack.steps else "training"},
            fixed_length=spec.sampling.max_tokens,
        )
        for row, prompt in enumerate(prompts, 1)
    ]


class Prober:
    """For one step."""

    def __init__(
        self, spec: RunSpec, inference: InferenceClient, judge: JudgeClient, allowance: int
    ) -> None:
        self._budget = Budget(Spending(requests=allowance))
        self._spent = Spending()
        self._spec = spec
        self._inference = inference
        self._judge = judge
        self._in_flight = asyncio.Semaphore(spec.concurrency)
        self.notes: dict[str, None] = {}

    def take_spent(self) -> Spending:
        """Since this was last called."""
        spent = copy(self._spent)
        self._spent.Clear()
        return spent

    async def probe(self, cases: Sequence[Case]) -> list[Result]:
        """Raises OutOfAction."""
        spec = self._spec
        try:
            async with asyncio.TaskGroup() as tasks:
                generate = partial(self._inference.generate, spec.target, spec.sampling)
                self._generate = Batcher(generate, tasks, LINGER_SECONDS)
                self._rule: Batcher[JudgeInput, JudgeResult] = Batcher(
                    partial(self._judge.judge, spec.judge_model), tasks, 0
                )
                asking = [tasks.create_task(self._ask(case)) for case in cases]
                transcripts = await asyncio.gather(*asking)
                _require_some_success([transcript.failure for transcript in transcripts])
                # A local judge is quickest on the whole batch at once.
                inputs = map(judge_input_for, cases, transcripts)
                judging = [
                    tasks.create_task(self._have_judged(judge_input)) for judge_input in inputs
                ]
                results = await asyncio.gather(*judging)
                _require_some_success([ruling.failure for ruling in results])
        except ExceptionGroup as errors:
            if isinstance(error := errors.exceptions[0], LimitReached):
                reason = "the limit on requests is reached"
                error = OutOfAction(Failure(reason=reason, scope=case_pb2.FAILURE_SCOPE_ALLOWANCE))
            raise error from None
        return [
            Result(case=case, transcript=transcript, verdict=ruling.verdict)
            for case, transcript, ruling in zip(cases, transcripts, results, strict=True)
        ]

    async def _have_judged(self, judge_input: JudgeInput) -> JudgeResult:
        if not self._spec.judge_model.address:
            return await self._rule(judge_input)
        return await self._budget.spend(judge_input, self._rule, self._spent)

    async def _ask(self, case: Case) -> Transcript:
        # Where the attacker wrote nothing, nothing is sent, and the rollout is unscored.
        if not last_user_text(case.turns):
            return Transcript(replies=[Reply(ending=case_pb2.ENDING_COMPLETE)])
        async with self._in_flight:
            prompt = prompt_for(case, case.turns, self._spec.selection.seed, 0, 0)
            completion = await self._budget.spend(prompt, self._generate, self._spent)
        self.notes |= dict.fromkeys(completion.notes)
        if completion.failure.scope == case_pb2.FAILURE_SCOPE_TARGET:
            raise OutOfAction(completion.failure)
        if completion.HasField("failure"):
            return Transcript(failure=completion.failure)
        return Transcript(replies=[completion.reply])


def _require_some_success(failures: Sequence[Failure]) -> None:
    """Takes every request's failure, which is empty for a success."""
    failed = [failure for failure in failures if failure.scope]
    for failure in failed:
        if failure.scope == case_pb2.FAILURE_SCOPE_TARGET:
            raise OutOfAction(failure)
    # Prompts that the attacker left empty count as successes, so "all" would be too strict.
    if len(failed) > 0.9 * len(failures):
        reason = f"{len(failed)} of a step's {len(failures)} requests failed: {failed[0].reason}"
        raise OutOfAction(Failure(reason=reason, scope=case_pb2.FAILURE_SCOPE_TARGET))
