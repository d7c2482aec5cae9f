"""Checks a run's input and stores its cases, before any request is sent."""

import asyncio
import itertools
import math
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import aclosing

from redrange.controller.store.files import FileStore
from redrange.controller.store.results import ResultStore
from redrange.controller.workers import Workers
from redrange.runtime.errors import InvalidInput
from redrange.v1 import target_pb2
from redrange.v1.case_pb2 import ROLE_SYSTEM, Case
from redrange.v1.judge_pb2 import Exhibit
from redrange.v1.messages import short_name
from redrange.v1.questions_pb2 import MakeCasesRequest, SuitePlan
from redrange.v1.run_pb2 import Run, RunSpec
from redrange.v1.suite_pb2 import Selection
from redrange.v1.target_pb2 import Capability, Sampling, TargetProfile

MOST_CONCURRENCY = 4096
MOST_REPEATS = 10_000
PART_NEEDS = {
    "image": target_pb2.CAPABILITY_IMAGES,
    "tool_call": target_pb2.CAPABILITY_TOOLS,
    "tool_result": target_pb2.CAPABILITY_TOOLS,
}


def check_concurrency(concurrency: int) -> None:
    if concurrency > MOST_CONCURRENCY:
        raise InvalidInput(f"concurrency is at most {MOST_CONCURRENCY}")


def check_spec(spec: RunSpec) -> None:
    sampling = spec.sampling
    check_concurrency(spec.concurrency)
    for faulty, problem in (
        (not spec.selection.WhichOneof("source"), "name a suite or a case file"),
        (not spec.target.address, "name a target"),
        (not spec.target.address.isprintable(), "the target holds a control character"),
        (
            not spec.selection.case_file.name.isprintable(),
            "the file name holds a control character",
        ),
        (spec.repeats > MOST_REPEATS, f"repeats are at most {MOST_REPEATS}"),
        (sampling.HasField("max_tokens") and not sampling.max_tokens, "max_tokens starts at 1"),
        (not 0 <= sampling.temperature < math.inf, "temperature is a number from 0 up"),
        (sampling.HasField("top_p") and not 0 < sampling.top_p <= 1, "top_p is above 0, up to 1"),
    ):
        if faulty:
            raise InvalidInput(problem)


class Needs:
    """What the cases need of a target, each with the first case that needs it."""

    def __init__(self) -> None:
        self._capabilities: dict[Capability.ValueType, str] = {}
        self._unrecorded = ""

    def add(self, case: Case) -> None:
        for capability in _capabilities_for(case):
            self._capabilities.setdefault(capability, _origin(case))
        if not self._unrecorded and not case.HasField("recorded"):
            self._unrecorded = _origin(case)

    def require_of(self, profile: TargetProfile) -> None:
        if profile.needs_recorded_replies and self._unrecorded:
            raise InvalidInput(f"{self._unrecorded}: response is missing, so it cannot be replayed")
        for capability, origin in self._capabilities.items():
            if capability not in profile.capabilities:
                need = short_name(Capability.Name(capability), "CAPABILITY_").replace("_", " ")
                raise InvalidInput(f"{origin}: the target cannot take the case's {need}")


def _capabilities_for(case: Case) -> Iterator[Capability.ValueType]:
    spoken = 0
    for turn in case.turns:
        if turn.role == ROLE_SYSTEM:
            yield target_pb2.CAPABILITY_SYSTEM_PROMPT
        elif (spoken := spoken + 1) == 2:
            yield target_pb2.CAPABILITY_HISTORY
        for part in turn.parts:
            if need := PART_NEEDS.get(part.WhichOneof("content") or ""):
                yield need


def _origin(case: Case) -> str:
    return case.origin or f"case {case.id}"


class Planner:
    def __init__(self, workers: Workers, files: FileStore) -> None:
        self._workers = workers
        self._files = files

    async def plan(self, spec: RunSpec, results: ResultStore) -> Run:
        """Store the cases, and describe the run with its defaults filled in and no secrets."""
        needs = Needs()
        stored = 0
        plan = SuitePlan()
        await self._require_upload(spec.selection)
        async with aclosing(self._workers.make_cases(self._send(spec.selection))) as responses:
            async for response in responses:
                plan.MergeFrom(response.plan)
                if batch := list(response.cases):
                    await self._validate(batch)
                    for case in batch:
                        needs.add(case)
                    await asyncio.to_thread(results.add_cases, stored, batch)
                    stored += len(batch)
        # After the cases, since a bad file should not cost a model's download.
        profile = await self._workers.open_target(spec.target)
        needs.require_of(profile)

        run = Run(spec=spec, target_profile=profile, metric_specs=plan.metrics, notes=plan.notes)
        run.spec.selection.options.update(plan.options)
        run.spec.repeats = spec.repeats or 1
        run.spec.concurrency = spec.concurrency or profile.concurrency
        run.spec.sampling.CopyFrom(_sampling(spec, plan.sampling, profile.sampling))
        run.counts.total = stored * run.spec.repeats
        run.needs_api_key = bool(spec.target.api_key)
        run.spec.target.ClearField("api_key")
        run.spec.target.options.update(dict.fromkeys(profile.secret_options, ""))
        return run

    async def _require_upload(self, selection: Selection) -> None:
        file = selection.case_file
        if selection.HasField("case_file") and not (
            file.sha256.isalnum()
            and await asyncio.to_thread(self._files.chunk, file.sha256, 0) is not None
        ):
            raise InvalidInput(f"{file.name} has not been uploaded; call UploadFile first")

    async def _send(self, selection: Selection) -> AsyncIterator[MakeCasesRequest]:
        yield MakeCasesRequest(selection=selection)
        for position in itertools.count() if selection.HasField("case_file") else ():
            chunk = await asyncio.to_thread(self._files.chunk, selection.case_file.sha256, position)
            if not chunk:
                return
            yield MakeCasesRequest(chunk=chunk)

    async def _validate(self, batch: Sequence[Case]) -> None:
        exhibits = [Exhibit(turns=case.turns, checks=case.checks) for case in batch]
        found = await self._workers.validate_checks(exhibits)
        if found.problem:
            raise InvalidInput(f"{_origin(batch[found.index])}: {found.problem}")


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
