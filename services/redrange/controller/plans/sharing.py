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

    def turns_of(self, run: Run) -> list[asyncio.Lock]:
        """Taken in this order, and held while the run works."""
        profile = run.target_profile
        own = self.turns["local" if profile.is_local else run.spec.target.address]
        # Two addresses may lead to one application, and so to each other's documents and state.
        has_state = profile.plants_documents or profile.watches_state
        return [own, self.turns["state"]] if has_state else [own]
