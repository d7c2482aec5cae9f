"""Gives a resumed run the turns and the budget that it shares with the others of its plan."""

import asyncio
from collections import defaultdict
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, field, replace
from weakref import WeakValueDictionary

from redrange.common.runs import shares_plans_limit
from redrange.controller.plans.accounts import PlanAccounts
from redrange.controller.store.database import Database
from redrange.controller.store.runs import StoredRun
from redrange.runtime.budget.limits import Budget, counted_toward_limits
from redrange.v1.run_pb2 import Run


@dataclass(frozen=True)
class Share:
    """What a run shares with the others of its plan."""

    budget: Budget | None = None
    turns: dict[str, asyncio.Lock] = field(default_factory=lambda: defaultdict(asyncio.Lock))

    def turn_of(self, run: Run) -> asyncio.Lock:
        """Held while the run works."""
        return self.turns["local" if run.target_profile.is_local else run.spec.target.address]


class Shares:
    def __init__(self, database: Database) -> None:
        self._accounts = PlanAccounts(database)
        # The runs that this process works on.
        self.at_work: dict[int, tuple[Run, Share]] = {}
        self._plans: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def one_at_a_time(self, run: Run) -> AbstractAsyncContextManager[None]:
        """Held while a run is taken up or deleted, so that its lock is not taken for another's."""
        return self._plans.setdefault(run.plan, asyncio.Lock()) if run.plan else nullcontext()

    async def to_resume(self, key: int, run: Run, *, may_renew: bool) -> tuple[Share, Budget]:
        """If `may_renew`, a run that stopped at its limit gets as much again."""
        # Before the store is read, which is up to date only for the runs that are not among these.
        ours = {k: one for k, one in self.at_work.items() if run.plan and one[0].plan == run.plan}
        if shares_plans_limit(run):
            join = self._accounts.join
            budget = await asyncio.to_thread(join, key, run, list(ours), may_renew=may_renew)
            for other, share in ours.values():
                same_period = other.plan_account.period == run.plan_account.period
                if same_period and shares_plans_limit(other) and share.budget:
                    budget = share.budget
        else:
            if may_renew and run.limit_reached:
                run.spent_under_earlier_limits.CopyFrom(run.spent)
            budget = Budget(run.spec.limits, counted_toward_limits(run))
        return replace(next((share for _, share in ours.values()), Share()), budget=budget), budget

    async def before_deleting(self, stored: StoredRun) -> None:
        if stored.run.plan:
            await asyncio.to_thread(self._accounts.hand_over, stored.key)
