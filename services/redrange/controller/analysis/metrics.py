"""Computes a run's declared metrics in one pass over its verdicts."""

import itertools
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from operator import attrgetter

from redrange.common.runs import WORST_FIRST
from redrange.common.tags import is_in_group, values_of
from redrange.controller.analysis.statistics.averaging import averaged
from redrange.controller.analysis.tallies import Tags, Tally, tally_for
from redrange.controller.store.totals import Judged
from redrange.v1.case_pb2 import Verdict
from redrange.v1.metric_pb2 import Metric, MetricSpec

UNITS_AT_ONCE = 1000
# A spec's place in the list, and the values of its group's tags.
GroupKey = tuple[int, tuple[str, ...]]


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


def compute_metrics(specs: Sequence[MetricSpec], judged: Iterable[Judged]) -> list[Metric]:
    """The results of a unit must be adjacent."""

    @lru_cache(maxsize=4096)
    def classify(
        tags_json: str, variant_json: str, is_control: bool
    ) -> tuple[list[GroupKey], Tags]:
        tags = json.loads(tags_json)
        keys = [
            (place, values)
            for place, (spec, names) in enumerate(zip(specs, group_tags, strict=True))
            if tags.keys() >= set(names)
            and spec.of_controls == is_control
            and is_in_group(tags, spec.filter)
            for values in itertools.product(*(values_of(name, tags[name]) for name in names))
        ]
        return keys, json.loads(variant_json)

    specs = list(specs)
    group_tags = [_group_tags(spec) for spec in specs]
    by_worst = {place for place, spec in enumerate(specs) if spec.worst_of_repeats}
    baselines = {p: spec.paired.baseline for p, spec in enumerate(specs) if spec.HasField("paired")}
    tallies: dict[GroupKey, Tally] = {}
    units = (list(rows) for _, rows in itertools.groupby(judged, attrgetter("unit")))
    # A spread resamples the units themselves, so it has to be given each.
    resampled = any(spec.HasField("spread") for spec in specs)
    for rows, times in ((unit, 1) for unit in units) if resampled else _deduplicated(units):
        unit: dict[GroupKey, list[tuple[Tags, Verdict]]] = defaultdict(list)
        for _, of_case in itertools.groupby(rows, attrgetter("position")):
            repeats = list(of_case)
            keys, variant = classify(repeats[0].tags, repeats[0].variant, repeats[0].is_control)
            every = [(variant, row.verdict) for row in repeats]
            for key in keys:
                unit[key] += [min(every, key=_severity_rank)] if key[0] in by_worst else every
        for key, results in unit.items():
            place, values = key
            if place in baselines:
                if values[-1] == baselines[place]:
                    continue
                results = results + unit.get((place, (*values[:-1], baselines[place])), [])
            if key not in tallies:
                tallies[key] = tally_for(specs[place])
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
