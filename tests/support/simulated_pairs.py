"""Pairs of runs with a known truth, for the tests and the benchmark of `compare`."""

from dataclasses import dataclass

from redrange.controller.analysis.comparison.changes import Pair, changes_in
from redrange.controller.analysis.comparison.sides import Entry
from redrange.v1.case_pb2 import OUTCOME_ERROR, OUTCOME_FAIL, OUTCOME_PASS

TAGS = ("topic", "context")


@dataclass(frozen=True)
class World:
    units: int
    # Each unit has one of these numbers of cases.
    sizes: tuple[int, ...] = (1,)
    # The chance that a unit's cases share one fate within a run.
    together: float = 0.0
    pass_rate: float = 0.8
    topics: int = 8
    errors: float = 0.0

    def compare(self, rng, fall=0.0, fall_in_one_topic=0.0):
        pairs = []
        for unit in range(self.units):
            # Units differ in difficulty, and are as hard in both runs.
            rate = rng.betavariate(2 * self.pass_rate, 2 * (1 - self.pass_rate))
            topic, size = unit % self.topics, rng.choice(self.sizes)
            lost = (fall + fall_in_one_topic * (topic == 0)) / self.pass_rate / (1 - self.errors)
            runs = (self._outcomes(rng, chance, size) for chance in (rate, rate * (1 - lost)))
            for context, outcomes in enumerate(zip(*runs, strict=True)):
                tags = tuple(zip(TAGS, (str(topic), str(context)), strict=True))
                pairs.append(Pair(Entry(str(unit), "", 0, "", tags), *outcomes))
        return changes_in(pairs, TAGS)

    def _outcomes(self, rng, chance, size):
        def draw():
            if rng.random() < self.errors:
                return OUTCOME_ERROR
            return OUTCOME_PASS if rng.random() < chance else OUTCOME_FAIL

        return [draw()] * size if rng.random() < self.together else [draw() for _ in range(size)]
