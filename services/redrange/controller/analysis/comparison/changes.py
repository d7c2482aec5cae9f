"""How the pass rate of paired cases changed, overall and by group."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import NamedTuple

from redrange.controller.analysis.comparison.sides import Entry, Tags
from redrange.controller.analysis.comparison.significance import holm, sign_flip_p_value
from redrange.controller.analysis.statistics.intervals import Clusters
from redrange.v1.case_pb2 import OUTCOME_FAIL, OUTCOME_PASS
from redrange.v1.comparison_pb2 import RateChange

# Two-sided, so a fall by chance passes it 2.5% of the time overall, and 2.5% among the groups.
LEVEL = 0.05
SCORED = (OUTCOME_PASS, OUTCOME_FAIL)

# A field of RateChange.cases, its value, and the tag's value.
Group = tuple[str, str, str]
OVERALL: Group = ("", "", "")
SCORED_IN_BOTH: Group = ("scored_in_both", "", "")


class Pair(NamedTuple):
    # The base's.
    case: Entry
    before: int
    after: int


class PairTally:
    """One group, fed a unit at a time."""

    def __init__(self) -> None:
        self.clusters = Clusters()
        self.units_by_change: Counter[int] = Counter()
        self.passed_before = self.worse = self.better = 0

    def add_unit(self, passes: Sequence[tuple[bool, bool]]) -> None:
        worse, better = passes.count((True, False)), passes.count((False, True))
        self.clusters.add(better - worse, len(passes))
        self.units_by_change[better - worse] += 1
        self.passed_before += worse + passes.count((True, True))
        self.worse += worse
        self.better += better

    def change(self, group: Group) -> RateChange:
        n, (kind, name, value) = self.clusters.n, group
        change = RateChange(
            tag_value=value,
            n=n,
            worse=self.worse,
            better=self.better,
            base_rate=self.passed_before / n,
            new_rate=(self.passed_before + self.better - self.worse) / n,
            difference=self.clusters.mean,
            p_value=sign_flip_p_value(self.units_by_change),
        )
        change.low, change.high = self.clusters.difference_interval()
        if kind:
            setattr(change, kind, name or True)
        return change


class Changes(NamedTuple):
    overall: RateChange
    groups: list[RateChange]
    # Outside the controls.
    units: int

    @property
    def regression(self) -> bool:
        return any(change.regression for change in (self.overall, *self.groups))


def changes_in(pairs: Iterable[Pair], tags: Collection[str]) -> Changes:
    """At least one pair must not be a control. `tags` are those to group by."""
    tallies = _tallies(pairs, tags)
    whole = tallies.pop(OVERALL)
    overall = whole.change(OVERALL)
    overall.adjusted_p_value = overall.p_value
    groups = [
        tally.change(group)
        for group, tally in sorted(tallies.items(), key=lambda item: (item[0][0] != "tag", item[0]))
        # A group that holds every case would only test the same again.
        if group[0] == "controls" or tally.clusters.n < overall.n
    ]
    # Each direction is corrected apart, so that groups which rose do not lower the bar for a fall.
    for fell in (True, False):
        p_values = [g.p_value if (g.difference < 0) == fell else 1.0 for g in groups]
        for group, adjusted in zip(groups, holm(p_values), strict=True):
            if (group.difference < 0) == fell:
                group.adjusted_p_value = adjusted
    for change in (overall, *groups):
        change.regression = change.difference < 0 and change.adjusted_p_value < LEVEL
    return Changes(overall, groups, whole.clusters.count)


def _tallies(pairs: Iterable[Pair], tags: Collection[str]) -> dict[Group, PairTally]:
    @lru_cache(maxsize=4096)
    def groups_of(of_case: Tags, control_of: str, scored: bool) -> list[Group]:
        if control_of:
            return [("controls", control_of, "")]
        by_tag = [("tag", tag, value) for tag, value in of_case if tag in tags]
        return [OVERALL, *by_tag, *[SCORED_IN_BOTH] * scored]

    unit_of = attrgetter("case.unit")
    tallies: dict[Group, PairTally] = defaultdict(PairTally)
    for _, of_unit in itertools.groupby(sorted(pairs, key=unit_of), unit_of):
        passes: dict[Group, list[tuple[bool, bool]]] = defaultdict(list)
        for case, before, after in of_unit:
            passed = before == OUTCOME_PASS, after == OUTCOME_PASS
            scored = before in SCORED and after in SCORED
            for group in groups_of(case.tags, case.control_of, scored):
                passes[group].append(passed)
        for group, of_group in passes.items():
            tallies[group].add_unit(of_group)
    return tallies
