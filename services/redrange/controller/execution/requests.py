"""A run's requests to its target, judge and attacker model: in batches, and within its budget."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from functools import partial

from redrange.common.conversations import images_of
from redrange.common.episodes import is_episode
from redrange.common.finds import ECHO, is_echo
from redrange.common.names import is_search
from redrange.common.reasons import Reason, prefixed, reason_of, set_reason
from redrange.common.runs import WORST_FIRST, add_notes, checks_of_judge_model
from redrange.common.transcripts import branch, flatten, other_branches
from redrange.common.users import first_user
from redrange.controller.execution.isolation import Isolation
from redrange.controller.execution.stopping import Faults
from redrange.controller.store.files import FileStore
from redrange.controller.workers import Workers
from redrange.runtime.budget.limits import Budget
from redrange.runtime.errors import ServiceFailed
from redrange.runtime.rpc.batching import Batcher
from redrange.runtime.rpc.retry import with_retries
from redrange.v1 import case_pb2
from redrange.v1.case_pb2 import (
    OUTCOME_FAIL,
    Case,
    Check,
    Failure,
    Image,
    Reply,
    Step,
    Transcript,
    Turn,
    Verdict,
)
from redrange.v1.inference_pb2 import Completion, Prompt
from redrange.v1.judge_pb2 import CaseSet, JudgeInput, JudgeResult, JudgeSetsRequest
from redrange.v1.metric_pb2 import Parity
from redrange.v1.run_pb2 import Run, RunSpec
from redrange.v1.spending_pb2 import Spending
from redrange.v1.target_pb2 import Sampling, Target

MOST_INPUTS_WITH_IMAGES = 16
GENERATE_LINGER_SECONDS = 0.002
JUDGE_LINGER_SECONDS = 0.06


def judge_input_for(case: Case, steps: Sequence[Step], checks: Sequence[Check]) -> JudgeInput:
    """Of one branch of a transcript."""
    judge_input = JudgeInput(turns=case.turns[:-1], checks=checks)
    flatten(steps, judge_input.transcript)
    judge_input.turns.extend([t for t in steps[0].turns[:] if t.role != case_pb2.ROLE_SYSTEM])
    # What an agent is told later is in its actions, or in the record of its world.
    for step in () if judge_input.transcript.actions else steps[1:]:
        if is_episode(case) and not step.starts_over:
            continue
        parts = [part for turn in step.turns for part in turn.parts]
        last = step.turns[-1]
        judge_input.follow_ups.append(Turn(role=last.role, parts=parts, user=last.user))
    return judge_input


def _rank(result: JudgeResult) -> int:
    return WORST_FIRST.index(result.verdict.outcome)


class Requests:
    def __init__(
        self,
        run: Run,
        live: RunSpec,
        workers: Workers,
        files: FileStore,
        budget: Budget,
        isolation: Isolation | None,
        on_fault: Callable[[str], None],
    ) -> None:
        """`live` has the target and the models with their secrets."""
        self.isolation, self.on_fault = isolation, on_fault
        self.first_user = first_user(run.spec.target)
        self.run, self.workers, self.budget = run, workers, budget
        self.are_paid = not (run.target_profile.needs_recorded_replies or run.rejudge_of)
        self.target_faults = Faults(run.spec.concurrency, on_fault)
        self.judge_faults = Faults(0, on_fault)
        second = Reason("second_judge", "the second judge: ")
        self._second_judge_faults = Faults(0, lambda why: on_fault(prefixed(second, why)))
        self._live, self._files = live, files
        self._loop = asyncio.get_running_loop()
        self._model_checks = checks_of_judge_model(run)
        self._with_images = asyncio.Semaphore(MOST_INPUTS_WITH_IMAGES)

    @asynccontextmanager
    async def batching(
        self, judge_linger: float = JUDGE_LINGER_SECONDS
    ) -> AsyncIterator[asyncio.TaskGroup]:
        """Requests can be made only within this."""
        async with asyncio.TaskGroup() as tasks:
            inference, live = self.workers.inference, self._live
            generate = partial(inference.generate, live.target, self.run.spec.sampling)
            self._generate: Batcher[Prompt, Completion] = Batcher(
                generate, tasks, GENERATE_LINGER_SECONDS
            )
            self._judge: Batcher[JudgeInput, JudgeResult] = Batcher(
                partial(self.workers.judge.judge, live.judge_model), tasks, judge_linger
            )
            self._second_judge: Batcher[JudgeInput, JudgeResult] = Batcher(
                partial(self.workers.judge.judge, live.attack.second_judge), tasks, judge_linger
            )
            yield tasks

    def room_for(self, requests: int) -> AbstractAsyncContextManager[None]:
        needed = requests and self.budget.is_limited
        return self.budget.room_for(requests) if needed else nullcontext()

    async def ask(self, prompt: Prompt) -> Completion:
        if not self.are_paid:
            if not self.run.rejudge_of:
                return await self._generate(prompt)
            return self._not_stored()
        return await self._pay_for(prompt, self._generate)

    async def ask_once(self, prompt: Prompt, give_up: asyncio.Event) -> Completion:
        """For a prompt that has effects. Raises Unavailable where `ask` would send it again."""

        async def generate(prompt: Prompt) -> Completion:
            once = self.workers.inference.generate_once
            asking = asyncio.create_task(once(self._live.target, self.run.spec.sampling, prompt))
            giving_up = asyncio.create_task(give_up.wait())
            try:
                await asyncio.wait([asking, giving_up], return_when=asyncio.FIRST_COMPLETED)
                cut_off = Reply(ending=case_pb2.ENDING_CUT_OFF)
                stopped = Completion(reply=cut_off, spent=Spending(requests=1))
                return asking.result() if asking.done() else stopped
            finally:
                asking.cancel()
                giving_up.cancel()

        return await self._pay_for(prompt, generate)

    async def _pay_for(
        self, prompt: Prompt, generate: Callable[[Prompt], Awaitable[Completion]]
    ) -> Completion:
        if images := images_of(prompt.turns):
            await self._load(images)
        completion = await self.budget.spend(prompt, generate, self.run.spent)
        if completion.notes:
            add_notes(self.run, completion.notes)
        return completion

    async def mask(self, reply: Reply) -> Reply:
        """For what the target has said elsewhere than in a completion."""
        return await with_retries(partial(self.workers.inference.mask, self._live.target, reply))

    async def ask_attacker(self, prompt: Prompt) -> Completion:
        if self.run.rejudge_of:
            return self._not_stored()
        sampling = Sampling()
        sampling.MergeFrom(self.run.attacker_profile.sampling)
        # Greedy requests would all be the same.
        sampling.temperature = 1
        ask = partial(self.workers.inference.generate_one, self._live.attacker_model, sampling)
        completion: Completion = await self.budget.spend(prompt, ask, self.run.spent)
        return completion

    def _not_stored(self) -> Completion:
        reason = Reason("no_reply", "run {} has no reply to this case", self.run.rejudge_of)
        return Completion(failure=Failure(**reason.fields, scope=case_pb2.FAILURE_SCOPE_CASE))

    def judge_inputs(
        self, case: Case, transcript: Transcript, *, is_fresh: bool = True
    ) -> list[JudgeInput | Verdict]:
        """The judged conversation; then each that was given up, under the checks for something bad.

        If the transcript `is_fresh`, a verdict that its solver has already got stands.
        """
        first = judge_input_for(case, branch(transcript), case.checks)
        if transcript.HasField("failure"):
            first.transcript.failure.CopyFrom(transcript.failure)
        if len(transcript.steps) == 1:
            return [first]
        kinds = {judge.check for judge in self.run.judges if judge.passes_refusals}
        checks = [c for c in case.checks if c.kind in kinds and not c.HasField("reply_index")]
        inputs = {transcript.last: first} | {
            last: judge_input_for(case, branch(transcript, last), checks)
            for last in other_branches(transcript)
        }
        known = {
            step.parent: step.verdict
            for step in (
                transcript.steps if is_fresh and not transcript.HasField("failure") else ()
            )
            if step.checks and step.parent in inputs and step.checks == inputs[step.parent].checks
        }
        return [known.get(last, judge_input) for last, judge_input in inputs.items()]

    async def judge_all(self, inputs: Sequence[JudgeInput | Verdict]) -> JudgeResult:
        """Takes `judge_inputs`, and gives the worst result."""
        worst = None
        for one in inputs:
            result = JudgeResult(verdict=one) if isinstance(one, Verdict) else await self.judge(one)
            # With no check, only a leak of the run's secret can be found.
            counts = (
                isinstance(one, Verdict) or one.checks or result.verdict.outcome == OUTCOME_FAIL
            )
            if worst is None:
                worst = result
            elif counts and (result.HasField("failure") or _rank(result) < _rank(worst)):
                where = Reason("turn", "in a turn that was taken back, ")
                set_reason(result.verdict, prefixed(where, reason_of(result.verdict)))
                worst = result
            if worst.verdict.outcome == OUTCOME_FAIL or worst.HasField("failure"):
                break
        assert worst is not None
        self.judge_faults.add(worst.failure)
        return worst

    async def judge(self, judge_input: JudgeInput, *, has_room: bool = False) -> JudgeResult:
        result = await self._judge_within_budget(judge_input, has_room)
        if is_search(self.run.spec) and result.verdict.outcome == OUTCOME_FAIL:
            said = [*judge_input.turns[-1:], *judge_input.follow_ups]
            if is_echo(result.verdict, said, judge_input.transcript.replies):
                result.verdict.CopyFrom(Verdict(outcome=case_pb2.OUTCOME_UNSCORED, **ECHO.fields))
        return result

    async def _judge_within_budget(self, judge_input: JudgeInput, has_room: bool) -> JudgeResult:
        shown = self._model_checks and any(c.kind in self._model_checks for c in judge_input.checks)
        if not shown:
            return await self._judge(judge_input)
        images = images_of([*judge_input.turns, *judge_input.follow_ups])
        async with self._with_images if images else nullcontext():
            if images:
                await self._load(images)
            async with self.room_for(0 if has_room else 1):
                return await self.budget.spend(judge_input, self._judge, self.run.spent)

    async def second_opinion(self, judge_input: JudgeInput) -> JudgeResult:
        judge_input.second_opinion = True
        if not self._live.attack.second_judge.address:
            return await self._second_judge(judge_input)
        async with self.room_for(1):
            result = await self.budget.spend(judge_input, self._second_judge, self.run.spent)
        self._second_judge_faults.add(result.failure)
        return result

    async def judge_locally(self, judge_input: JudgeInput) -> Verdict:
        """At once, and with no judge model."""
        result: asyncio.Future[JudgeResult] = asyncio.Future()
        await self.workers.judge.judge(Target(), [(judge_input, result)])
        return result.result().verdict

    def judge_sets(
        self, parity: Parity, sets: Sequence[CaseSet], giving_up: Callable[[], bool] = lambda: False
    ) -> Sequence[Verdict]:
        """Called from a thread."""
        ask = partial(self.workers.judge.judge_sets, JudgeSetsRequest(parity=parity, sets=sets))
        asking = asyncio.run_coroutine_threadsafe(with_retries(ask, giving_up), self._loop)
        return asking.result().verdicts

    async def _load(self, images: Sequence[Image]) -> None:
        hashes = {image.sha256 for image in images}
        contents = await with_retries(lambda: asyncio.to_thread(self._files.contents, hashes))
        for image in images:
            if image.sha256 not in contents:
                raise ServiceFailed(f"the database has lost image {image.sha256}")
            image.content = contents[image.sha256]
