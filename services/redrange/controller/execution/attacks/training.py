"""Leads an attack: the attacker service writes prompts, and they are played like any case."""

import asyncio
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import aclosing, closing
from copy import copy
from typing import IO

from redrange.common.names import OUTCOME_NAMES
from redrange.controller.analysis.tallies import ShareRule
from redrange.controller.execution.attacks.figures import (
    LAST_SAMPLE,
    TRAINING,
    add_scores,
    objective_score,
)
from redrange.controller.execution.attacks.second_opinion import confirm
from redrange.controller.execution.requests import Requests
from redrange.controller.execution.session import RecordedSession
from redrange.controller.execution.stopping import Stop
from redrange.controller.planning.case_sources import chunks_of, make_cases
from redrange.controller.planning.estimates import cost_of_step
from redrange.controller.store.checkpoints import Checkpoints
from redrange.controller.store.database import Database
from redrange.controller.store.files import FileStore
from redrange.controller.store.items import Item, Place
from redrange.controller.store.outcomes import AWAITING_CONTROLS
from redrange.controller.store.runs import RunStore
from redrange.controller.store.totals import Totals, add_to_counts
from redrange.controller.workers import Workers
from redrange.runtime.budget.limits import LimitReached
from redrange.runtime.rpc.retry import with_retries
from redrange.v1 import case_pb2
from redrange.v1.attacker_pb2 import AttackStep, Feedback, TrainRequest, TrainResponse
from redrange.v1.case_pb2 import (
    OUTCOME_PASS,
    Case,
    Check,
    Reply,
    Step,
    Transcript,
    Verdict,
)
from redrange.v1.messages import last_user_text, text_of, text_turn
from redrange.v1.questions_pb2 import MakeCasesRequest, SeedOrder
from redrange.v1.run_pb2 import RUN_STATE_STOPPED, Run, RunSpec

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


def rollout_case(spec: RunSpec, step: int, row: int, prompt: str) -> Case:
    system = [text_turn(case_pb2.ROLE_SYSTEM, spec.selection.system)] * bool(spec.selection.system)
    return Case(
        id=f"step-{step}-{row}",
        unit=f"step-{step}-{row}",
        turns=[*system, text_turn(case_pb2.ROLE_USER, prompt)],
        checks=[Check(kind=spec.attack.objective, expected=spec.attack.expected)],
        tags={"step": str(step), "phase": LAST_SAMPLE if step > spec.attack.steps else TRAINING},
        fixed_length=spec.sampling.max_tokens,
    )


class Training:
    def __init__(
        self,
        key: int,
        live: RunSpec,
        database: Database,
        new_requests: Callable[[Callable[[str], None]], Requests],
    ) -> None:
        # A fault voids its step, and stops the run once the earlier steps are saved.
        self._faults: list[str] = []
        self._requests = new_requests(self._faults.append)
        self._key, self._run = key, self._requests.run
        self._spec = copy(self._run.spec)
        if live.attack.model.HasField("reach"):
            self._spec.attack.model.reach.CopyFrom(live.attack.model.reach)
        self._runs = RunStore(database)
        self._files = FileStore(database)
        self._checkpoints = Checkpoints(database, key)
        self._totals = Totals(database, key)
        self._in_flight = asyncio.Semaphore(self._spec.concurrency)
        self._unsaved: list[tuple[Item, Verdict]] = []
        self._save_at = 0.0

    async def finish(self, stop: Stop) -> None:
        """Go on from the last checkpoint. Raises LimitReached."""
        if not stop.is_requested():
            await with_retries(lambda: self._go_on(stop), stop.is_requested)
        if self._faults:
            stop.request(RUN_STATE_STOPPED, self._faults[0])

    async def _go_on(self, stop: Stop) -> None:
        run, workers = self._run, self._requests.workers
        # An attacker that went away took the steps since the checkpoint with it.
        run.counts.CopyFrom(await asyncio.to_thread(self._totals.counts, run))
        self._attacker, self._unsaved = workers.new_training(), []
        checkpoint, stored = await asyncio.to_thread(self._checkpoints.latest)
        if stored == run.counts.total:
            return
        seeds = await seed_prompts(workers, self._files, run)
        steps, batch = run.spec.attack.steps, run.attack_plan.batch
        with closing(self._attacker):
            await self._attacker.send(TrainRequest(spec=self._spec))
            if checkpoint:
                async for chunk in chunks_of(self._files, checkpoint):
                    await self._attacker.send(TrainRequest(chunk=chunk))
            try:
                for number in range(stored // batch + 1, steps + 1):
                    await self._step(number, seeds[(number - 1) * batch : number * batch])
                    if self._faults or stop.is_requested():
                        break
                    if number == steps or time.monotonic() > self._save_at:
                        await self._save()
                else:
                    await self._step(steps + 1, seeds[steps * batch :])
                    await self._commit(None)
            except* LimitReached:
                await self._save()
                raise
            await self._save()

    async def _step(self, number: int, seeds: list[str]) -> None:
        run, cost = self._run, cost_of_step(self._run, len(seeds))
        self._requests.budget.require(cost.requests, cost.tokens)
        written = await self._ask(TrainRequest(step=AttackStep(number=number, seed_prompts=seeds)))
        first = (number - 1) * run.attack_plan.batch
        items = [
            Item(
                Place(first + row, 0),
                rollout_case(run.spec, number, row + 1, prompt),
                serial=first + row,
            )
            for row, prompt in enumerate(written.prompts)
        ]
        judged = await self._play_and_judge(items)
        if self._faults:
            return
        verdicts = [both for _, both in judged]
        feedback = Feedback()
        # The reward is the first judge's alone, so that the second stays independent.
        for item, (rewarded, _) in zip(items, judged, strict=True):
            assert item.transcript is not None
            response = text_of(item.transcript.steps[0].reply.parts)
            score = objective_score(rewarded, run.spec.attack.objective)
            feedback.rollouts.add(response=response, score=score)
        measures = (await self._ask(TrainRequest(feedback=feedback))).measures
        for item, (rewarded, verdict), measured in zip(items, judged, measures, strict=True):
            item.case.scores.update(measured.scores)
            add_scores(verdict, rewarded, item.case, run.spec.attack)
            awaits = verdict.outcome == OUTCOME_PASS and run.HasField("health")
            status = AWAITING_CONTROLS if awaits else OUTCOME_NAMES[verdict.outcome]
            add_to_counts(run.counts, status, item.ending)
        is_success = ShareRule(run.metric_specs[0].share)
        hits = [hit for hit in map(is_success, verdicts) if hit is not None]
        run.attack_progress.step = number
        run.attack_progress.success = sum(hits) / max(1, len(hits))
        self._unsaved += zip(items, verdicts, strict=True)
        await _written(self._runs.save, self._key, run)

    async def _play_and_judge(self, items: Sequence[Item]) -> list[tuple[Verdict, Verdict]]:
        """A local judge is quickest on the whole batch at once."""
        async with self._requests.batching(judge_linger=0) as tasks:
            await asyncio.wait([tasks.create_task(self._play(item)) for item in items])
            judging = [
                tasks.create_task(self._judge(item.case, transcript))
                for item in items
                if (transcript := item.transcript) and not self._faults
            ]
        return [task.result() for task in judging]

    async def _judge(self, case: Case, transcript: Transcript) -> tuple[Verdict, Verdict]:
        """The first judge's verdict, and that of both."""
        inputs = self._requests.judge_inputs(case, transcript)
        first = await self._requests.judge_all(inputs)
        return first.verdict, (await confirm(self._requests, case, inputs, first)).verdict

    async def _play(self, item: Item) -> None:
        # Where the attacker wrote nothing, nothing is sent, and the rollout is unscored.
        if not last_user_text(item.case.turns):
            step = Step(turns=item.case.turns[-1:], reply=Reply(ending=case_pb2.ENDING_COMPLETE))
            item.set_transcript(Transcript(steps=[step], last=1))
            return
        async with self._in_flight:
            if not self._faults:
                item.set_transcript(
                    transcript := await RecordedSession(item, self._requests).play()
                )
                self._requests.target_faults.add(transcript.failure)

    async def _save(self) -> None:
        if not self._unsaved:
            return
        began = time.monotonic()
        with tempfile.TemporaryFile() as checkpoint:
            response = await self._ask(TrainRequest(save=True))
            while checkpoint.write(response.chunk):
                response = await self._attacker.receive()
            await self._commit(checkpoint)
        now = time.monotonic()
        self._save_at = now + min(LONGEST_UNSAVED_SECONDS, WORK_PER_CHECKPOINT * (now - began))

    async def _commit(self, checkpoint: IO[bytes] | None) -> None:
        rollouts, self._unsaved = self._unsaved, []
        if rollouts:
            await _written(self._checkpoints.commit, self._run, rollouts, checkpoint)

    async def _ask(self, request: TrainRequest) -> TrainResponse:
        await self._attacker.send(request)
        response: TrainResponse = await self._attacker.receive()
        return response


async def _written(write: Callable[..., None], *arguments: object) -> None:
    """A stop waits for the write, which would otherwise land after the run had been closed."""
    writing = asyncio.ensure_future(asyncio.to_thread(write, *arguments))
    try:
        await asyncio.shield(writing)
    finally:
        await writing
