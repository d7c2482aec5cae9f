"""What is left of a plan's limit, worked out from its stored runs.

The limit holds for one period, and a resume at the limit begins the next. A run counts toward the
period that it last worked in.
"""

from collections.abc import Sequence
from copy import copy

from redrange.common.runs import shares_plans_limit
from redrange.controller.store.database import Database
from redrange.controller.store.runs import RunStore
from redrange.runtime.budget.limits import Budget, add_spending, counted_toward_limits
from redrange.runtime.errors import WrongState
from redrange.v1.run_pb2 import Run
from redrange.v1.spending_pb2 import Spending


def take_own_limits(run: Run, limits: Spending) -> None:
    """The new limits count from now. What the run has spent of a plan's limit stays spent."""
    if shares_plans_limit(run):
        run.plan_account.carried.CopyFrom(_charged(run))
    if run.plan:
        run.plan_account.has_own_limits = True
    run.spec.limits.CopyFrom(limits)
    run.spent_under_earlier_limits.CopyFrom(run.spent)


class PlanAccounts:
    """The caller must hold the run's lock and its plan's (Runs.plan_lock)."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._store = RunStore(database)

    def join(self, key: int, run: Run, ours: Sequence[int], *, may_renew: bool) -> Budget:
        """Bring the run into its plan's period. `ours` are the runs that this process works on."""
        others = self._others(key, run)
        # Each process would spend all that is left. Of two, at least one sees the other's lock.
        for other_key, other in others.items():
            is_elsewhere = other_key not in ours and self._database.is_locked(other_key)
            if is_elsewhere and shares_plans_limit(other):
                raise WrongState(
                    f"run {other.id} shares its plan's limit with this one, and another process "
                    "is working on it; wait for it, or give this run a limit of its own"
                )
        runs = [run, *others.values()]
        period = max(one.plan_account.period for one in runs)
        # If another run has begun a period since this one stopped, the limit is already renewed.
        if may_renew and run.limit_reached and run.plan_account.period == period:
            period += 1
        _enter_period(run, period)
        spent = Spending()
        for one in runs:
            if one.plan_account.period == period:
                add_spending(spent, _charged(one))
        return Budget(run.spec.limits, spent)

    def transfer_spending(self, key: int) -> None:
        """Charge a run's spending to another run of its plan, so that deleting it frees none."""
        run = self._store.load(key)
        others = self._others(key, run)
        if not (_charged(run).ByteSize() and any(map(shares_plans_limit, others.values()))):
            return
        for other_key in others:
            if unlock := self._database.lock(other_key):
                try:
                    other = self._store.load(other_key)
                    _enter_period(other, run.plan_account.period)
                    if other.plan_account.period == run.plan_account.period:
                        add_spending(other.plan_account.carried, _charged(run))
                        self._store.save(other_key, other)
                    return
                finally:
                    unlock()
        raise WrongState(
            f"run {run.id} counts toward the limit of its plan, whose other runs are still running"
        )

    def _others(self, key: int, run: Run) -> dict[int, Run]:
        return {k: other for k, other in self._store.of_plan(run.plan).items() if k != key}


def _charged(run: Run) -> Spending:
    """What the run has spent of its plan's limit, in the run's period."""
    charged = copy(run.plan_account.carried)
    if shares_plans_limit(run):
        add_spending(charged, counted_toward_limits(run))
    return charged


def _enter_period(run: Run, period: int) -> None:
    if run.plan_account.period < period:
        run.plan_account.period = period
        run.plan_account.ClearField("carried")
        if shares_plans_limit(run):
            run.spent_under_earlier_limits.CopyFrom(run.spent)
            run.limit_reached = False
