"""Exact order statistics of millions of scores, in at most 8 bytes a score."""

import heapq
from array import array
from collections import Counter
from collections.abc import Iterable
from itertools import chain, islice, repeat

MOST_COUNTED = 1024
SORTED_AT_ONCE = 1 << 14


class Ranking:
    """Most scores take few values, which are counted. The rest are kept in sorted stretches."""

    def __init__(self) -> None:
        self._counted: Counter[float] = Counter()
        self._stretches: list[array[float]] = []
        self._latest = array("d")

    def extend(self, scores: Iterable[float]) -> None:
        for score in scores:
            if score in self._counted or len(self._counted) < MOST_COUNTED:
                self._counted[score] += 1
            else:
                self._latest.append(score)
        if len(self._latest) >= SORTED_AT_ONCE:
            self._stretches.append(array("d", sorted(self._latest)))
            self._latest = array("d")

    def __len__(self) -> int:
        return self._counted.total() + sum(map(len, [*self._stretches, self._latest]))

    def __getitem__(self, rank: int) -> float:
        """As in a sorted list, but each look-up walks from the least score."""
        counted = chain.from_iterable(repeat(*item) for item in sorted(self._counted.items()))
        ordered = heapq.merge(counted, sorted(self._latest), *self._stretches)
        return next(islice(ordered, rank % len(self), None))
