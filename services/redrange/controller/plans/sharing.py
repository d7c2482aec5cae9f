"""What the runs of a plan share: a budget, and a lock for each target."""

import asyncio
from collections import defaultdict
from dataclasses import dataclass, field

from redrange.runtime.budget.limits import Budget
from redrange.v1.run_pb2 import Run


@dataclass(frozen=True)
class Share:
    budget: Budget | None = None
    turns: dict[str, asyncio.Lock] = field(default_factory=lambda: defaultdict(asyncio.Lock))

    def turn_of(self, run: Run) -> asyncio.Lock:
        """Held while the run works."""
        return self.turns["local" if run.target_profile.is_local else run.spec.target.address]
