"""Draws a seeded sample of whole units, spread over groups."""

import heapq
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter
from random import Random

from redrange.v1.case_pb2 import Case


def units_of(cases: Iterable[Case], singly: bool = False) -> Iterator[list[Case]]:
    key = attrgetter("id" if singly else "unit")
    return (list(unit) for _, unit in itertools.groupby(cases, key))


def sample_units(
    units: Iterable[Sequence[Case]], groups: Sequence[str], limit: int, rng: Random
) -> tuple[set[int], set[int]]:
    """The places of units that hold at most `limit` cases between them, and at least one unit.

    Every unit is about equally likely to be drawn, so a rate on the sample estimates the rate on
    the whole; within that, each group gets its share. Each group of controls gets a unit first,
    if that takes no more than half of the sample. Also returns a unit of each group of controls
    that is left without one, to be asked beside the sample.
    """
    population: Counter[tuple[str, ...]] = Counter()
    drawn: dict[tuple[str, ...], list[tuple[float, int, int]]] = defaultdict(list)
    for place, unit in enumerate(units):
        group = (unit[0].control_of, *(unit[0].tags.get(tag, "") for tag in groups))
        population[group] += 1
        keep = heapq.heappush if len(drawn[group]) < limit else heapq.heappushpop
        keep(drawn[group], (rng.random(), place, len(unit)))

    queue = []
    for group, kept in drawn.items():
        offset = rng.random()
        queue += [
            ((rank + offset) / population[group], place, size)
            for rank, (_, place, size) in enumerate(sorted(kept, reverse=True))
        ]
    controls = {group[0]: max(kept) for group, kept in drawn.items() if group[0]}
    chosen = set()
    if 2 * (needed := sum(size for _, _, size in controls.values())) <= limit:
        chosen = {place for _, place, _ in controls.values()}
        limit -= needed
    for _, place, size in sorted(queue):
        if size <= limit and place not in chosen:
            chosen.add(place)
            limit -= size
    # A sample of controls alone would test nothing.
    tests = {place for group, kept in drawn.items() if not group[0] for _, place, _ in kept}
    wanted = [unit for unit in queue if unit[1] in tests] or queue
    if wanted and not any(place in chosen for _, place, _ in wanted):
        chosen = {min(wanted, key=lambda unit: (unit[2], unit[0]))[1]}
    in_sample = {g[0] for g, kept in drawn.items() if any(unit[1] in chosen for unit in kept)}
    return chosen, {place for name, (_, place, _) in controls.items() if name not in in_sample}
