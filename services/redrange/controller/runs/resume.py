"""Resumes a run that has work left."""

import asyncio
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import replace

from redrange.common.runs import has_results_to_redo, has_work_left, shares_plans_limit
from redrange.controller.analysis.conclusion import UNDECIDED
from redrange.controller.planning import vision_preflight
from redrange.controller.planning.evidence import needs_health_checks
from redrange.controller.planning.validation import check_concurrency
from redrange.controller.plans.accounts import take_own_limits
from redrange.controller.plans.sharing import Share
from redrange.controller.runs.lifecycle import Planned, Runs
from redrange.controller.runs.reopening import reopen
from redrange.controller.store.runs import StoredRun
from redrange.runtime.budget.limits import Budget, LimitReached, counted_toward_limits
from redrange.runtime.errors import WrongState
from redrange.runtime.rpc.context import current_run
from redrange.v1.controller_pb2 import ResumeRunRequest
from redrange.v1.run_pb2 import RUN_STATE_INTERRUPTED, RUN_STATE_RUNNING, RUN_STATE_STOPPED, Run


async def resume(runs: Runs, request: ResumeRunRequest, *, automatic: bool = False) -> Run:
    check_concurrency(request.concurrency)
    stored = await asyncio.to_thread(runs.store.find, request.run)
    async with runs.plan_lock(stored.run):
        return await _resume(runs, stored, request, automatic)


async def _resume(runs: Runs, stored: StoredRun, request: ResumeRunRequest, automatic: bool) -> Run:
    unlock = await runs.take(stored, "")
    try:
        run = await asyncio.to_thread(runs.store.load, stored.key)
        # The user may have cancelled it since a server decided to pick it up.
        ended = automatic and run.state not in (RUN_STATE_RUNNING, RUN_STATE_INTERRUPTED)
        if ended or not has_work_left(run, request.retry_errors):
            unlock()
            return run
        current_run.set(run.id)
        if not automatic:
            await asyncio.to_thread(runs.store.request_cancel, stored.key, False)
        if request.HasField("limits"):
            take_own_limits(run, request.limits)
        if run.stopped_early:
            _go_past_early_stop(run, request.retry_errors)
        share, budget = await _share_and_budget(runs, stored.key, run, may_renew=not automatic)
        if run.rejudge_of:
            await runs.workers.reach_judge_model(run.spec)
        try:
            async with _room_for_judge_tests(run, budget):
                live, new_judges = await reopen(runs, run, request, budget)
        except LimitReached as limit:
            await runs.start(Planned(stored.key, unlock, run, run.spec), share, limit=limit)
            return run
        if await asyncio.to_thread(runs.store.cancel_requested, stored.key):
            raise WrongState(f"run {run.id} was cancelled")
        redone = await asyncio.to_thread(
            _clear_results_to_redo, runs, stored.key, run, request.retry_errors, new_judges
        )
        run.spec.concurrency = request.concurrency or run.spec.concurrency
        await runs.start(Planned(stored.key, unlock, run, live), share, redone)
    except BaseException:
        unlock()
        raise
    return run


def _go_past_early_stop(run: Run, retry_errors: bool) -> None:
    """To the end, unless the resume is to get the run a verdict: then it may stop early again."""
    is_undecided = run.incomplete_reason_parts.code == UNDECIDED
    mends = bool(run.incomplete_reason) and has_results_to_redo(run, retry_errors)
    run.spec.stop_early = is_undecided or mends or bool(run.rejudge_of)
    run.stopped_early = False


def _clear_results_to_redo(
    runs: Runs, key: int, run: Run, retry_errors: bool, new_judges: bool
) -> int:
    """Returns how many requests that had failed are to be made again."""
    results, totals = runs.results(key), runs.totals(key)
    redone = 0
    if retry_errors or run.state == RUN_STATE_STOPPED:
        redone = results.forget_errors(only_of_target=not retry_errors)
    if not run.rejudge_of:
        if run.uncounted_cases:
            results.forget_errors(only_uncounted=True)
        if run.HasField("health"):
            totals.annotations.forget_outages()
        elif needs_health_checks(run):
            results.number_transcripts()
            run.health.SetInParent()
    if new_judges:
        results.forget_verdicts()
    run.ClearField("end_time")
    run.counts.CopyFrom(totals.counts(run))
    return redone


async def _share_and_budget(
    runs: Runs, key: int, run: Run, *, may_renew: bool
) -> tuple[Share, Budget]:
    """If `may_renew`, a run that stopped at its limit may spend as much again."""
    # Before the store is read, which is up to date only for the runs that are not among these.
    active = runs.active_in_plan(run.plan)
    if shares_plans_limit(run):
        join = runs.accounts.join
        budget = await asyncio.to_thread(join, key, run, list(active), may_renew=may_renew)
        for other in active.values():
            same_period = other.run.plan_account.period == run.plan_account.period
            if same_period and shares_plans_limit(other.run) and other.share.budget:
                budget = other.share.budget
    else:
        if may_renew and run.limit_reached:
            run.spent_under_earlier_limits.CopyFrom(run.spent)
        budget = Budget(run.spec.limits, counted_toward_limits(run))
    return replace(next((one.share for one in active.values()), Share()), budget=budget), budget


def _room_for_judge_tests(run: Run, budget: Budget) -> AbstractAsyncContextManager[None]:
    """A judge model is tested first, which must fit in the limits too."""
    models = bool(run.spec.judge_model.address) + bool(run.spec.attack.second_judge.address)
    tests = models + vision_preflight.TRIES * vision_preflight.is_marked(run)
    room = budget.room_for(min(tests, run.spec.limits.requests or tests))
    return room if models else nullcontext()
