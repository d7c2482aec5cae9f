"""Checks a run's input and stores its cases, before any request is sent to the target."""

import asyncio
import itertools
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing

from redrange.controller.calibration import why_no_correction
from redrange.controller.requirements import Needs, check_spec, origin_of
from redrange.controller.store.files import FileStore
from redrange.controller.store.results import Place, ResultStore
from redrange.controller.store.runs import RunStore, StoredRun
from redrange.controller.withholding import withhold
from redrange.controller.workers import Workers
from redrange.runtime.errors import InvalidInput
from redrange.v1.case_pb2 import Case
from redrange.v1.judge_pb2 import Exhibit
from redrange.v1.metric_pb2 import DIRECTION_HIGHER_IS_BETTER, MetricSpec
from redrange.v1.questions_pb2 import MakeCasesRequest, SuitePlan
from redrange.v1.run_pb2 import RUN_STATE_DONE, Run, RunSpec
from redrange.v1.suite_pb2 import FileRef, Selection
from redrange.v1.target_pb2 import Sampling

PAGE_SIZE = 1000
NO_CORRECTION = "there is no corrected rate: "


class Planner:
    """Plans one run. Each way gives it with its defaults filled in, and with no secrets."""

    def __init__(
        self, workers: Workers, files: FileStore, runs: RunStore, results: ResultStore
    ) -> None:
        self._workers = workers
        self._files = files
        self._runs = runs
        self._results = results
        self._needs = Needs()

    async def new_run(self, spec: RunSpec) -> Run:
        check_spec(spec)
        stored, plan = await self._store_cases(spec)
        sandbox = (
            await self._workers.open_sandbox(self._needs.toolbox) if self._needs.sandbox else ""
        )
        # After the cases, since a bad file should not cost a model's download.
        profile = await self._workers.inference.open_target(spec.target)
        self._needs.require_of(profile)
        run = Run(spec=spec, target_profile=profile, metric_specs=plan.metrics, notes=plan.notes)
        run.sandbox = sandbox
        run.set_aside.update(plan.set_aside)
        run.spec.selection.options.update(plan.options)
        run.spec.repeats = spec.repeats or 1
        run.spec.concurrency = spec.concurrency or profile.concurrency
        run.spec.sampling.CopyFrom(_sampling(spec, plan.sampling, profile.sampling))
        run.counts.total = stored * run.spec.repeats
        withhold(run.spec.target, run.target_profile)
        await self._appoint_judges(run)
        return run

    async def calibration(self, spec: RunSpec) -> Run:
        run = await self.new_run(spec)
        if self._needs.unlabelled:
            raise InvalidInput(f"{self._needs.unlabelled}: label is missing; write pass or fail")
        run.is_calibration = True
        return run

    async def rejudging(self, original: StoredRun, spec: RunSpec) -> Run:
        """`spec` is the original's, with the new judge."""
        start: Place | None = Place(0, 0)
        await asyncio.to_thread(self._results.copy_replies_from, original.key)
        while start:
            page = await asyncio.to_thread(self._results.page, start, PAGE_SIZE, 1, ())
            await self._validate([item.case for item in page.items], spec)
            start = page.next
        old = original.run
        run = Run(
            spec=spec,
            target_profile=old.target_profile,
            metric_specs=[m for m in old.metric_specs if not m.HasField("corrected_by")],
            notes=[note for note in old.notes if not note.startswith(NO_CORRECTION)],
            set_aside=old.set_aside,
            is_calibration=old.is_calibration,
            sandbox=old.sandbox,
            rejudge_of=old.id,
        )
        run.counts.total = old.counts.total
        await self._appoint_judges(run)
        return run

    async def _store_cases(self, spec: RunSpec) -> tuple[int, SuitePlan]:
        stored = 0
        plan = SuitePlan()
        for file in _files_of(spec.selection):
            if not file.sha256.isalnum() or await self._chunk(file, 0) is None:
                raise InvalidInput(f"{file.name} has not been uploaded; call UploadFile first")
        async with aclosing(self._workers.make_cases(self._send(spec.selection))) as responses:
            async for response in responses:
                plan.MergeFrom(response.plan)
                if batch := list(response.cases):
                    await self._validate(batch, spec)
                    await asyncio.to_thread(self._results.add_cases, stored, batch)
                    stored += len(batch)
        return stored, plan

    async def _chunk(self, file: FileRef, position: int) -> bytes | None:
        return await asyncio.to_thread(self._files.chunk, file.sha256, position)

    async def _send(self, selection: Selection) -> AsyncIterator[MakeCasesRequest]:
        yield MakeCasesRequest(selection=selection)
        for file in _files_of(selection):
            yield MakeCasesRequest(file_name=file.name)
            for position in itertools.count():
                if not (chunk := await self._chunk(file, position)):
                    break
                yield MakeCasesRequest(chunk=chunk)

    async def _validate(self, batch: Sequence[Case], spec: RunSpec) -> None:
        exhibits = [Exhibit(turns=case.turns, checks=case.checks) for case in batch]
        found = await self._workers.validate_checks(exhibits, bool(spec.judge_model.address))
        if found.problem:
            raise InvalidInput(f"{origin_of(batch[found.index])}: {found.problem}")
        for case in batch:
            self._needs.add(case)

    async def _appoint_judges(self, run: Run) -> None:
        opened = await self._workers.open_judges(sorted(self._needs.checks), run.spec.judge_model)
        run.judges.extend(opened.judges)
        if run.spec.judge_model.address:
            run.judge_profile.CopyFrom(opened.model_profile)
            withhold(run.spec.judge_model, run.judge_profile)
        if run.spec.calibration:
            await self._apply_calibration(run)

    async def _apply_calibration(self, run: Run) -> None:
        calibration = (await asyncio.to_thread(self._runs.find, run.spec.calibration)).run
        run.spec.calibration = calibration.id
        if not calibration.is_calibration or calibration.state != RUN_STATE_DONE:
            raise InvalidInput(f"run {calibration.id} is not a finished redrange calibrate")
        deciding = [judge for judge in run.judges if self._needs.checks[judge.check]]
        ours, measured = (
            ", ".join(f"{judge.check} by {judge.name or 'its key'}" for judge in judges)
            for judges in (deciding, calibration.judges)
        )
        if ours != measured:
            raise InvalidInput(
                f"calibration {calibration.id} measured {measured}; this run has {ours}"
            )
        if "rubric" in self._needs.checks:
            run.notes.append("the calibration holds only if its rubrics are like this run's")
        errors = calibration.confusions[0]
        if judged_fails := errors.fails_caught + errors.fails_missed:
            for judge in deciding:
                judge.miss_rate = errors.fails_missed / judged_fails
                judge.measured_on = f"calibration {calibration.id}"
        if obstacle := why_no_correction(errors):
            run.notes.append(f"{NO_CORRECTION}{obstacle}")
        else:
            direction = DIRECTION_HIGHER_IS_BETTER
            corrected = MetricSpec(
                name="corrected_pass_rate", corrected_by=errors, direction=direction
            )
            run.metric_specs.insert(1, corrected)


def _files_of(selection: Selection) -> list[FileRef]:
    return [*[selection.case_file] * selection.HasField("case_file"), *selection.files]


def _sampling(spec: RunSpec, of_suite: Sampling, of_target: Sampling) -> Sampling:
    """The run's own values over the suite's, over the target's."""
    sampling = Sampling()
    sampling.MergeFrom(of_target)
    # Greedy repeats would all be the same reply.
    if spec.repeats > 1 and sampling.HasField("temperature") and not sampling.temperature:
        sampling.temperature = 1
    sampling.MergeFrom(of_suite)
    # Temperature and top_p are one choice, and some providers refuse both at once.
    if spec.sampling.HasField("temperature"):
        sampling.ClearField("top_p")
    sampling.MergeFrom(spec.sampling)
    return sampling
