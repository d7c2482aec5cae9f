"""Several runs at once: all are checked before any starts."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from redrange.common.markers import JUDGES_NOTE
from redrange.common.names import gate_name
from redrange.common.runs import add_notes
from redrange.controller.planning.early_stopping import plan_early_stops
from redrange.controller.planning.planner import Planner
from redrange.controller.plans.sharing import Share
from redrange.controller.runs.create import abandon, drop_case_file, plan_run
from redrange.controller.runs.lifecycle import Planned, Runs
from redrange.controller.runs.secret_redaction import share_secrets
from redrange.runtime.budget.limits import Budget, add_spending
from redrange.runtime.errors import InvalidInput, Unsupported, UserError
from redrange.v1.controller_pb2 import CreatePlanRequest, PlanEntry, PlannedRun
from redrange.v1.gate_pb2 import Gate
from redrange.v1.run_pb2 import Run
from redrange.v1.spending_pb2 import Spending

MOST_RUNS = 200


@dataclass
class _Checked:
    entries: list[PlanEntry] = field(default_factory=list)
    # By the place of each one's entry.
    unstarted: dict[int, Planned] = field(default_factory=dict)


async def start_plan(runs: Runs, request: CreatePlanRequest) -> list[PlanEntry]:
    for wanted in request.runs if request.HasField("limits") else ():
        wanted.spec.limits.CopyFrom(request.limits)
    async with _checked(runs, request.runs, request.request_id, dry=False) as checked:
        # Already spent on testing a judge, or by an earlier call with this request_id.
        spent = Spending()
        for entry in checked.entries:
            add_spending(spent, entry.run.spent)
        budget = Budget(request.limits, spent) if request.HasField("limits") else None
        share, plan = Share(budget), next(e.run.id for e in checked.entries if e.run.id)
        for place, planned in list(checked.unstarted.items()):
            run = planned.run
            run.plan = plan
            run.plan_account.has_own_limits = budget is None
            await drop_case_file(runs, planned)
            await runs.start(planned, share)
            del checked.unstarted[place]
            checked.entries[place].run.CopyFrom(run)
    return checked.entries


async def dry_run(runs: Runs, wanted: Sequence[PlannedRun]) -> list[PlanEntry]:
    async with _checked(runs, wanted, "", dry=True) as checked:
        for entry in checked.entries:
            if entry.HasField("run"):
                entry.run.id = ""
        return checked.entries


@asynccontextmanager
async def _checked(
    runs: Runs, wanted: Sequence[PlannedRun], request_id: str, *, dry: bool
) -> AsyncIterator[_Checked]:
    """Plans every run. On exit, those that have not been started are deleted."""
    if not 0 < len(wanted) <= MOST_RUNS:
        raise InvalidInput(f"a plan has from 1 to {MOST_RUNS} runs")
    share_secrets([one.spec for one in wanted])
    checked = _Checked()
    try:
        for place, one in enumerate(wanted):
            own_id = f"{request_id}/{place}" if request_id else ""
            checked.entries.append(await _entry(runs, one, own_id, checked, dry))
        if all(entry.left_out for entry in checked.entries):
            raise InvalidInput(_from(wanted[0], checked.entries[0].left_out))
        _require_gates_to_apply(wanted, checked.entries)
        # A run that an earlier call with this request_id started counts toward the share too.
        plan_early_stops(
            [
                checked.unstarted[place].run if place in checked.unstarted else entry.run
                for place, entry in enumerate(checked.entries)
            ]
        )
        for place, planned in checked.unstarted.items():
            checked.entries[place].run.CopyFrom(planned.run)
        yield checked
    finally:
        for planned in checked.unstarted.values():
            await abandon(runs, planned)


async def _entry(
    runs: Runs, wanted: PlannedRun, request_id: str, checked: _Checked, dry: bool
) -> PlanEntry:
    entry = PlanEntry()

    async def plan(planner: Planner) -> Run:
        if not dry:
            judge = wanted.spec.judge_model
            tested = [
                one.run for one in checked.unstarted.values() if one.live.judge_model == judge
            ]
            run = await planner.new_run(wanted.spec, tested)
            add_notes(run, (n for one in tested for n in one.notes if n.startswith(JUDGES_NOTE)))
            return run
        run, estimate = await planner.dry_run(wanted.spec)
        entry.estimate.CopyFrom(estimate)
        return run

    try:
        planned = await plan_run(runs, wanted.spec, request_id, plan)
    except Unsupported as error:
        return PlanEntry(left_out=str(error))
    except UserError as error:
        raise type(error)(_from(wanted, str(error))) from None
    if isinstance(planned, Planned):
        checked.unstarted[len(checked.entries)] = planned
    entry.run.CopyFrom(planned.run if isinstance(planned, Planned) else planned)
    return entry


def _require_gates_to_apply(wanted: Sequence[PlannedRun], entries: Sequence[PlanEntry]) -> None:
    """A gate with a mistyped name must not pass by applying to nothing."""
    applied: list[Gate] = [gate for entry in entries for gate in entry.run.spec.gates]
    for one in wanted:
        for gate in one.spec.gates:
            if gate.where_it_applies and gate not in applied:
                raise InvalidInput(f"none of the plan's runs has {gate_name(gate)}, to gate")


def _from(wanted: PlannedRun, message: str) -> str:
    return f"{wanted.origin}: {message}" if wanted.origin else message
