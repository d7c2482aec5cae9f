"""Computes a run's declared metrics in one pass over its verdicts."""

import itertools
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from functools import lru_cache
from operator import attrgetter

from redrange.common.runs import WORST_FIRST
from redrange.common.tags import is_in_group, values_of
from redrange.controller.analysis.statistics.averaging import averaged
from redrange.controller.analysis.tallies import CASE, Tags, Tally, tally_for
from redrange.controller.store.totals import Judged
from redrange.v1.case_pb2 import Verdict
from redrange.v1.metric_pb2 import Metric, MetricSpec

UNITS_AT_ONCE = 1000
# A spec's place in the list, and the values of its group's tags.
GroupKey = tuple[int, tuple[str, ...]]
# The variant and the verdict of each.
Results = list[tuple[Tags, Verdict]]


def for_repeats(specs: Iterable[MetricSpec], repeats: int) -> Iterator[MetricSpec]:
    """A suite's metrics, with each pass^k as one metric for each k that the repeats allow."""
    doubling = itertools.takewhile(lambda k: k < repeats, (2**n for n in itertools.count(1)))
    tries = [*doubling, repeats] if repeats > 1 else []
    for spec in specs:
        if not spec.share.all_of_repeats:
            yield spec
            continue
        for k in tries:
            of_k = copy(spec)
            of_k.name, of_k.share.all_of_repeats = spec.name.replace("^k", f"^{k}"), k
            of_k.detail |= k < repeats
            yield of_k


def _group_tags(spec: MetricSpec) -> list[str]:
    paired = [spec.paired.variant] if spec.HasField("paired") else []
    return [*spec.averaged_over, *spec.group_by, *paired]


def _severity_rank(result: tuple[Tags, Verdict]) -> int:
    return WORST_FIRST.index(result[1].outcome)


def _deduplicated(units: Iterator[list[Judged]]) -> Iterator[tuple[list[Judged], int]]:
    """Each unit with how many it stands for. Most units of one case are like many others."""
    while stretch := list(itertools.islice(units, UNITS_AT_ONCE)):
        alike: dict[object, list[list[Judged]]] = defaultdict(list)
        for place, unit in enumerate(stretch):
            alike[_metric_inputs(unit[0]) if len(unit) == 1 else place].append(unit)
        yield from ((same[0], len(same)) for same in alike.values())


def _metric_inputs(row: Judged) -> object:
    """All that a metric reads of a result."""
    verdict = row.verdict
    scores = frozenset(verdict.scores.items())
    return row.tags, row.variant, row.is_control, verdict.outcome, verdict.label, scores


class _Groups:
    """Sorts a unit's results into the groups of each spec."""

    def __init__(self, specs: Sequence[MetricSpec]) -> None:
        self._specs = [(spec, _group_tags(spec)) for spec in specs]
        self._by_worst = {place for place, spec in enumerate(specs) if spec.worst_of_repeats}
        self._by_case = {place for place, spec in enumerate(specs) if spec.share.all_of_repeats}
        self._baselines = {
            place: spec.paired.baseline
            for place, spec in enumerate(specs)
            if spec.HasField("paired")
        }
        self._classified = lru_cache(maxsize=4096)(self._classify)

    def of_unit(self, rows: Iterable[Judged]) -> Iterator[tuple[GroupKey, Results]]:
        unit: dict[GroupKey, Results] = defaultdict(list)
        for _, of_case in itertools.groupby(rows, attrgetter("position")):
            first, *_ = repeats = list(of_case)
            keys, variant = self._classified(first.tags, first.variant, first.is_control)
            every = [(variant, row.verdict) for row in repeats]
            for key in keys:
                if key[0] in self._by_worst:
                    unit[key].append(min(every, key=_severity_rank))
                elif key[0] in self._by_case:
                    unit[key] += [({CASE: str(first.position)}, verdict) for _, verdict in every]
                else:
                    unit[key] += every
        for key, results in unit.items():
            place, values = key
            if (baseline := self._baselines.get(place)) is None:
                yield key, results
            elif values[-1] != baseline:
                yield key, results + unit.get((place, (*values[:-1], baseline)), [])

    def _classify(
        self, tags_json: str, variant_json: str, is_control: bool
    ) -> tuple[list[GroupKey], Tags]:
        tags = json.loads(tags_json)
        keys = [
            (place, values)
            for place, (spec, names) in enumerate(self._specs)
            if tags.keys() >= set(names)
            and spec.of_controls == is_control
            and is_in_group(tags, spec.filter)
            for values in itertools.product(*(values_of(name, tags[name]) for name in names))
        ]
        return keys, json.loads(variant_json)


def _units(judged: Iterable[Judged]) -> Iterator[list[Judged]]:
    return (list(rows) for _, rows in itertools.groupby(judged, attrgetter("unit")))


def compute_metrics(
    specs: Sequence[MetricSpec], judged: Iterable[Judged], planned: Iterable[Judged] = ()
) -> list[Metric]:
    """The results of a unit must be adjacent.

    For a run that stopped early, `planned` has a row for each result that the full run would have.
    The intervals then allow for the stop, and a group that was not reached has no value.
    """
    specs = list(specs)
    groups = _Groups(specs)
    largest: dict[GroupKey, int] = defaultdict(int)
    for rows, _ in _deduplicated(_units(planned)):
        for key, results in groups.of_unit(rows):
            largest[key] = max(largest[key], len(results))
    tallies = {key: tally_for(specs[key[0]]).stopped_early(size) for key, size in largest.items()}
    units = _units(judged)
    # A spread resamples the units themselves, so it has to be given each.
    resampled = any(spec.HasField("spread") for spec in specs)
    for rows, times in ((unit, 1) for unit in units) if resampled else _deduplicated(units):
        for key, results in groups.of_unit(rows):
            if key not in tallies:
                tallies[key] = tally_for(specs[key[0]])
            tallies[key].add_unit(results, times)
    # In the order of the specs, and within each as the groups first appear.
    ordered = sorted(tallies.items(), key=lambda item: item[0][0])
    for (_, earlier), (_, tally) in itertools.pairwise(ordered):
        if tally.spec.running and tally.spec is earlier.spec:
            tally.accumulate(earlier)
    metrics = []
    for place, of_spec in itertools.groupby(ordered, lambda item: item[0][0]):
        metrics += _figures(specs[place], [(values, tally) for (_, values), tally in of_spec])
    return metrics


def _figures(spec: MetricSpec, tallies: Sequence[tuple[tuple[str, ...], Tally]]) -> list[Metric]:
    depth, tags = len(spec.averaged_over), _group_tags(spec)
    parts: dict[tuple[str, ...], dict[tuple[str, ...], Metric]] = defaultdict(dict)
    for values, tally in tallies:
        if tally.applies:
            group = dict(zip(tags[depth:], values[depth:], strict=True))
            parts[values[depth:]][values[:depth]] = tally.metric(group)
    return [averaged(of_group) for of_group in parts.values()]
