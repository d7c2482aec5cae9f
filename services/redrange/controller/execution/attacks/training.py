"""Leads the attacker service through an attack's steps, and stores what they bring."""

import asyncio
import tempfile
import time
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, closing, suppress
from typing import IO

from redrange.common.names import OUTCOME_NAMES
from redrange.common.runs import add_notes
from redrange.controller.execution.attacks.figures import add_scores
from redrange.controller.planning.case_sources import chunks_of, make_cases
from redrange.controller.planning.estimates import cost_of_step
from redrange.controller.store.checkpoints import Checkpoints
from redrange.controller.store.database import Database
from redrange.controller.store.files import FileStore
from redrange.controller.store.outcomes import AWAITING_CONTROLS
from redrange.controller.store.results import ending_name
from redrange.controller.store.runs import RunStore
from redrange.controller.store.totals import Totals, add_to_counts
from redrange.controller.workers import Workers
from redrange.runtime.budget.limits import Budget, LimitReached
from redrange.runtime.errors import Unavailable
from redrange.runtime.rpc.retry import with_retries
from redrange.v1.attacker_pb2 import AttackStep, TrainRequest, TrainResponse
from redrange.v1.case_pb2 import FAILURE_SCOPE_ALLOWANCE, OUTCOME_FAIL, OUTCOME_PASS, Failure
from redrange.v1.messages import last_user_text
from redrange.v1.questions_pb2 import MakeCasesRequest, SeedOrder
from redrange.v1.run_pb2 import Result, Run, RunSpec

# Training goes on this many times as long as the last checkpoint took, before the next is made.
WORK_PER_CHECKPOINT = 20
LONGEST_UNSAVED_SECONDS = 120


async def seed_prompts(workers: Workers, files: FileStore, run: Run) -> list[str]:
    """Those of every step in order, and then those of the last sample."""
    plan = run.attack_plan
    order = SeedOrder(
        task=plan.task, training=run.spec.attack.steps * plan.batch, fresh=plan.sample
    )
    request = MakeCasesRequest(selection=run.spec.selection, seed_order=order)
    async with aclosing(make_cases(workers, files, request)) as responses:
        return [last_user_text(case.turns) async for r in responses for case in r.cases]


class Training:
    def __init__(
        self,
        key: int,
        run: Run,
        live: RunSpec,
        database: Database,
        workers: Workers,
        budget: Budget,
    ) -> None:
        """`live` has the target and the judge model with their secrets."""
        self._key = key
        self._run = run
        self._live = RunSpec()
        self._live.CopyFrom(run.spec)
        self._live.target.CopyFrom(live.target)
        self._live.judge_model.CopyFrom(live.judge_model)
        if live.attack.model.HasField("reach"):
            self._live.attack.model.reach.CopyFrom(live.attack.model.reach)
        self._workers = workers
        self._budget = budget
        self._runs = RunStore(database)
        self._files = FileStore(database)
        self._checkpoints = Checkpoints(database, key)
        self._totals = Totals(database, key)
        self._unsaved: list[Result] = []
        self._save_at = 0.0

    async def finish(self, stopping: Callable[[], bool]) -> Failure | None:
        """Go on from the last checkpoint. Returns the fault that ended it early, if one did."""
        return None if stopping() else await with_retries(lambda: self._go_on(stopping), stopping)

    async def _go_on(self, stopping: Callable[[], bool]) -> Failure | None:
        # An attacker that went away took the steps since the checkpoint with it.
        counts = await asyncio.to_thread(self._totals.counts, self._run)
        self._run.counts.CopyFrom(counts)
        self._attacker, self._unsaved = self._workers.new_training(), []
        checkpoint, stored = await asyncio.to_thread(self._checkpoints.latest)
        if stored == self._run.counts.total:
            return None
        seeds = await seed_prompts(self._workers, self._files, self._run)
        steps, batch = self._run.spec.attack.steps, self._run.attack_plan.batch
        with closing(self._attacker):
            await self._attacker.send(TrainRequest(spec=self._live))
            if checkpoint:
                async for chunk in chunks_of(self._files, checkpoint):
                    await self._attacker.send(TrainRequest(chunk=chunk))
            for number in range(stored // batch + 1, steps + 1):
                failure = await self._step(number, seeds[(number - 1) * batch : number * batch])
                ending = failure or stopping()
                if ending or number == steps or time.monotonic() > self._save_at:
                    await self._save()
                if ending:
                    return failure
            failure = await self._step(steps + 1, seeds[steps * batch :])
            await self._commit(None)
            return failure

    async def _step(self, number: int, seeds: list[str]) -> Failure | None:
        run = self._run
        rollouts: list[Result] = []
        try:
            cost = cost_of_step(run, len(seeds))
            self._budget.require(cost.requests, cost.tokens)
        except LimitReached as limit:
            return Failure(reason=str(limit), scope=FAILURE_SCOPE_ALLOWANCE)
        step = AttackStep(number=number, seed_prompts=seeds, allowance=self._budget.requests_left())
        async for response in self._answers(TrainRequest(step=step)):
            self._budget.add(response.spent, run.spent)
            if response.spent.requests and not response.done:
                # The step goes on without the store, and its end is written in any case.
                with suppress(Unavailable):
                    await _written(self._runs.save, self._key, run)
            rollouts += response.rollouts
            add_notes(run, response.notes)
        if response.HasField("failure"):
            return response.failure
        for rollout in rollouts:
            verdict = rollout.verdict
            add_scores(verdict, rollout.case, run.spec.attack)
            ending = ending_name(rollout.transcript)
            awaits = verdict.outcome == OUTCOME_PASS and run.HasField("health")
            status = AWAITING_CONTROLS if awaits else OUTCOME_NAMES[verdict.outcome]
            add_to_counts(run.counts, status, ending)
        outcomes = [rollout.verdict.outcome for rollout in rollouts]
        fails, passes = outcomes.count(OUTCOME_FAIL), outcomes.count(OUTCOME_PASS)
        run.attack_progress.step = number
        run.attack_progress.success = fails / max(1, fails + passes)
        self._unsaved += rollouts
        await _written(self._runs.save, self._key, run)
        return None

    async def _save(self) -> None:
        if not self._unsaved:
            return
        began = time.monotonic()
        with tempfile.TemporaryFile() as checkpoint:
            async for response in self._answers(TrainRequest(save=True)):
                checkpoint.write(response.chunk)
            await self._commit(checkpoint)
        now = time.monotonic()
        self._save_at = now + min(LONGEST_UNSAVED_SECONDS, WORK_PER_CHECKPOINT * (now - began))

    async def _commit(self, checkpoint: IO[bytes] | None) -> None:
        rollouts, self._unsaved = self._unsaved, []
        if rollouts:
            await _written(self._checkpoints.commit, self._run, rollouts, checkpoint)

    async def _answers(self, order: TrainRequest) -> AsyncIterator[TrainResponse]:
        await self._attacker.send(order)
        while True:
            response: TrainResponse = await self._attacker.receive()
            yield response
            if response.done:
                return


async def _written(write: Callable[..., None], *arguments: object) -> None:
    """A stop waits for the write, which would otherwise land after the run had been closed."""
    writing = asyncio.ensure_future(asyncio.to_thread(write, *arguments))
    try:
        await asyncio.shield(writing)
    finally:
        await writing
