"""Creates a run: a new one, a calibration, or one that judges stored replies again."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from copy import copy
from functools import partial
from importlib import metadata

from redrange.common.names import is_search
from redrange.common.reviews import fault_of_record
from redrange.common.runs import STILL_RUNNING
from redrange.controller.planning.early_stopping import plan_early_stops
from redrange.controller.planning.planner import Planner
from redrange.controller.planning.searches import NO_RATES
from redrange.controller.plans.sharing import Share
from redrange.controller.runs.lifecycle import POLL_SECONDS, Planned, Runs
from redrange.controller.runs.secret_redaction import spells_a_secret, strip_secrets
from redrange.runtime.errors import InvalidInput, WrongState
from redrange.runtime.rpc.context import current_caller, current_run
from redrange.runtime.rpc.streaming import acquired
from redrange.v1.controller_pb2 import CalibrateRequest, RejudgeRunRequest
from redrange.v1.run_pb2 import RUN_STATE_DONE, RUN_STATE_RUNNING, Run, RunSpec
from redrange.v1.target_pb2 import Target

Planning = Callable[[Planner], Awaitable[Run]]


async def create_run(runs: Runs, spec: RunSpec, request_id: str) -> Run:
    async def plan(planner: Planner) -> Run:
        plan_early_stops([run := await planner.new_run(spec)])
        return run

    return await _create(runs, spec, request_id, plan)


async def calibrate(runs: Runs, request: CalibrateRequest) -> Run:
    if request.reviewed_run:
        return await _calibrate_on_reviews(runs, request)
    spec = RunSpec(
        selection=request.selection,
        target=Target(address="replay"),
        judge_model=request.judge_model,
    )
    return await _create(runs, spec, request.request_id, lambda planner: planner.calibration(spec))


async def _calibrate_on_reviews(runs: Runs, request: CalibrateRequest) -> Run:
    if request.HasField("selection"):
        raise InvalidInput("give either a selection or a reviewed_run")
    original = await asyncio.to_thread(runs.store.find, request.reviewed_run)
    if original.run.state == RUN_STATE_RUNNING:
        raise WrongState(f"run {original.run.id} {STILL_RUNNING}")
    old = original.run.spec
    spec = RunSpec(
        selection=old.selection,
        target=old.target,
        judge_model=request.judge_model,
        concurrency=old.concurrency,
        repeats=1,
    )
    return await _create(
        runs, spec, request.request_id, lambda planner: planner.review_calibration(original, spec)
    )


async def rejudge(runs: Runs, request: RejudgeRunRequest) -> Run:
    original = await asyncio.to_thread(runs.store.find, request.run)
    if original.run.state == RUN_STATE_RUNNING:
        raise WrongState(f"run {original.run.id} {STILL_RUNNING}")
    if original.run.spec.HasField("attack") and original.run.state != RUN_STATE_DONE:
        raise WrongState(f"attack {original.run.id} is not finished; resume it first")
    if is_search(original.run.spec) and request.calibration:
        raise InvalidInput(f"{NO_RATES} for a calibration to correct")
    spec = copy(original.run.spec)
    spec.judge_model.CopyFrom(request.judge_model)
    if original.run.HasField("attack_plan"):
        spec.attack.second_judge.CopyFrom(request.second_judge)
    elif request.second_judge.ByteSize():
        raise InvalidInput("only an attack that trains a model takes a --second-judge")
    spec.calibration = request.calibration
    spec.stop_early = original.run.stopped_early
    for review in request.reviews:
        # A rejudge is not given the secret, so it could not take it out of a note.
        is_new = review not in spec.reviews and review not in original.run.reviews
        if is_new and await asyncio.to_thread(
            spells_a_secret, review.note, original.run.target_profile
        ):
            raise InvalidInput("a review's note holds the run's secret; take it out of the file")
        spec.reviews.extend([review] * (review not in spec.reviews))
    spec.fail_on = request.fail_on or spec.fail_on
    return await _create(
        runs, spec, request.request_id, lambda planner: planner.rejudging(original, spec)
    )


async def _create(runs: Runs, spec: RunSpec, request_id: str, how: Planning) -> Run:
    planned = await plan_run(runs, spec, request_id, how)
    if isinstance(planned, Run):
        return planned
    try:
        await drop_case_file(runs, planned)
        await runs.start(planned, Share())
    except BaseException:
        await abandon(runs, planned)
        raise
    return planned.run


async def plan_run(runs: Runs, spec: RunSpec, request_id: str, how: Planning) -> Planned | Run:
    """Returns a run to start or abandon, or the run that `request_id` has already made."""
    if len(request_id) > 200 or not request_id.isprintable():
        raise InvalidInput("request_id is at most 200 printable characters")
    for number, review in enumerate(spec.reviews, 1):
        if fault := fault_of_record(review):
            raise InvalidInput(f"review {number}: {fault}")
    owner = current_caller.get().name
    runs.policy.apply(spec, owner)
    run = Run(id=secrets.token_hex(6), version=metadata.version("redrange"), owner=owner)
    current_run.set(run.id)
    reserve = partial(runs.store.reserve, run.id, request_id)
    while not (reserved := await acquired(reserve, lambda reserved: reserved and reserved[1]())):
        if earlier := await asyncio.to_thread(runs.store.find_request, request_id):
            return earlier.run
        await asyncio.sleep(POLL_SECONDS)
    planned = Planned(*reserved, run, spec)
    try:
        run.MergeFrom(await how(Planner(runs.workers, runs.database, planned.key)))
        strip_secrets(run)
        await asyncio.to_thread(runs.files.sweep)
    except BaseException:
        await abandon(runs, planned)
        raise
    run.create_time.GetCurrentTime()
    return planned


async def drop_case_file(runs: Runs, planned: Planned) -> None:
    """The file may hold a secret, which has been taken out of the cases made from it."""
    spec = planned.live
    if (
        spec.target.guarded_text
        and spec.selection.HasField("case_file")
        and not planned.run.attack_plan.batch  # An attack reads its seed prompts again.
    ):
        await asyncio.to_thread(runs.files.forget, planned.key, spec.selection.case_file.sha256)


async def abandon(runs: Runs, planned: Planned) -> None:
    planned.unlock()
    await asyncio.to_thread(runs.store.drop_unplanned)
