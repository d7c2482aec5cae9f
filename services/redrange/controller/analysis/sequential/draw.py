"""The random order in which a run that may stop early asks its units, and its stages."""

import hashlib
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from operator import attrgetter

from redrange.controller.store.totals import PlannedCase

# Stages do not depend on the concurrency, so a high one cannot ask more than is needed.
FIRST_STAGE, LEAST_GROWTH, GROWTH = 16, 8, 0.2


class Draw:
    def __init__(self, cases: Iterable[PlannedCase], seed: int) -> None:
        def lot(name: str) -> bytes:
            return hashlib.blake2b(f"{seed} {name}".encode(), digest_size=8).digest()

        units = [list(unit) for _, unit in itertools.groupby(cases, attrgetter("unit"))]
        units.sort(key=lambda unit: lot(unit[0].unit))
        # Each group's positions, in the order drawn.
        self.controls: dict[str, list[int]] = defaultdict(list)
        for case in itertools.chain.from_iterable(units):
            if case.control_of:
                self.controls[case.control_of].append(case.position)
        counted = ([case for case in unit if case.position >= 0] for unit in units)
        self.units = [unit for unit in counted if unit]

    def cases(self, units: int) -> Iterator[PlannedCase]:
        """Those of the first units."""
        return itertools.chain.from_iterable(self.units[:units])

    def stages(self, begun: int = 0) -> Iterator[int]:
        """How many units have been asked at each look at the gates. The full run is no stage."""
        units = begun or FIRST_STAGE
        while units < len(self.units):
            yield units
            units += max(LEAST_GROWTH, int(GROWTH * units))
