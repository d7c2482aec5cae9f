"""Computes a run's declared metrics in one pass over its verdicts."""

import itertools
import json
import statistics
from abc import ABC, abstractmethod
from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from operator import itemgetter

from redrange.controller.intervals import Clusters, Interval, median_interval
from redrange.v1 import metric_pb2
from redrange.v1.case_pb2 import OUTCOME_ERROR, OUTCOME_UNSCORED, Verdict
from redrange.v1.metric_pb2 import Metric, MetricKind, MetricSpec, Share

Tags = dict[str, str]


class ShareRule:
    """Whether a verdict counts toward a share: 1, 0, or None if it is outside the denominator."""

    def __init__(self, share: Share) -> None:
        self._outcomes = set(share.outcomes)
        self._labels = set(share.labels)
        self._left_out = {OUTCOME_ERROR}
        if share.denominator != metric_pb2.DENOMINATOR_REPLIES:
            self._left_out.add(OUTCOME_UNSCORED)

    def __call__(self, verdict: Verdict) -> int | None:
        if verdict.outcome in self._left_out:
            return None
        return int(verdict.outcome in self._outcomes or verdict.label in self._labels)


class Tally(ABC):
    """One metric for one group, fed a unit at a time."""

    kind: MetricKind.ValueType

    def __init__(self, spec: MetricSpec) -> None:
        self.spec = spec
        self.clusters = Clusters()
        self.unscored = self.errors = 0

    def add_unit(self, results: Sequence[tuple[Tags, Verdict]]) -> None:
        """Takes the variant and verdict of each of the unit's results in this group."""
        for _, verdict in results:
            self.unscored += verdict.outcome == OUTCOME_UNSCORED
            self.errors += verdict.outcome == OUTCOME_ERROR
        if values := self.values(results):
            self.clusters.add(sum(values), len(values))

    @abstractmethod
    def values(self, results: Sequence[tuple[Tags, Verdict]]) -> Sequence[float]: ...

    @abstractmethod
    def estimate(self) -> tuple[float, Interval | None]: ...

    def metric(self, group: Tags) -> Metric:
        metric = Metric(
            name=self.spec.name,
            group=group,
            n=self.clusters.n,
            unscored=self.unscored,
            errors=self.errors,
            kind=self.kind,
            direction=self.spec.direction,
            detail=self.spec.detail,
        )
        if self.clusters.n:
            metric.value, interval = self.estimate()
            if interval:
                metric.low, metric.high = interval
        return metric


class ShareTally(Tally):
    kind = metric_pb2.METRIC_KIND_RATE

    def __init__(self, spec: MetricSpec) -> None:
        super().__init__(spec)
        self._rule = ShareRule(spec.share)

    def values(self, results: Sequence[tuple[Tags, Verdict]]) -> Sequence[float]:
        return [hit for _, verdict in results if (hit := self._rule(verdict)) is not None]

    def estimate(self) -> tuple[float, Interval | None]:
        return self.clusters.mean, self.clusters.share_interval()


class MeanTally(Tally):
    kind = metric_pb2.METRIC_KIND_SCORE

    def __init__(self, spec: MetricSpec) -> None:
        super().__init__(spec)
        self._score = spec.mean_of or spec.median_of
        self._any_negative = False

    def values(self, results: Sequence[tuple[Tags, Verdict]]) -> Sequence[float]:
        scores = [s for _, verdict in results if (s := verdict.scores.get(self._score)) is not None]
        self._any_negative |= min(scores, default=0) < 0
        return scores

    def estimate(self) -> tuple[float, Interval | None]:
        interval = self.clusters.mean_interval()
        if interval and not self._any_negative:
            interval = max(0.0, interval[0]), interval[1]
        return self.clusters.mean, interval


class MedianTally(MeanTally):
    def __init__(self, spec: MetricSpec) -> None:
        super().__init__(spec)
        self._scores = array("d")

    def values(self, results: Sequence[tuple[Tags, Verdict]]) -> Sequence[float]:
        scores = super().values(results)
        self._scores.extend(scores)
        return scores

    def estimate(self) -> tuple[float, Interval | None]:
        ordered = sorted(self._scores)
        return statistics.median(ordered), median_interval(ordered, self.clusters.count)


class PairedTally(Tally):
    """Sees the cases of one value of the variant, and those of its baseline."""

    kind = metric_pb2.METRIC_KIND_RATE_DIFFERENCE

    def __init__(self, spec: MetricSpec) -> None:
        super().__init__(spec)
        self._rule = ShareRule(spec.paired.share)

    def values(self, results: Sequence[tuple[Tags, Verdict]]) -> Sequence[float]:
        name, baseline = self.spec.paired.variant, self.spec.paired.baseline
        pairs: dict[object, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for variant, verdict in results:
            if (hit := self._rule(verdict)) is not None:
                otherwise = tuple(item for item in variant.items() if item[0] != name)
                pairs[otherwise][variant.get(name) != baseline].append(hit)
        return [
            sum(changed) / len(changed) - sum(plain) / len(plain)
            for plain, changed in pairs.values()
            if plain and changed
        ]

    def estimate(self) -> tuple[float, Interval | None]:
        return self.clusters.mean, self.clusters.difference_interval()


TALLIES: dict[str | None, type[Tally]] = {
    "share": ShareTally,
    "mean_of": MeanTally,
    "median_of": MedianTally,
    "paired": PairedTally,
}
# A spec's place in the list, and the values of its group's tags.
GroupKey = tuple[int, tuple[str, ...]]


def _group_tags(spec: MetricSpec) -> list[str]:
    return [*spec.group_by, *([spec.paired.variant] if spec.HasField("paired") else [])]


def compute_metrics(
    specs: Sequence[MetricSpec], judged: Iterable[tuple[str, str, str, bytes]]
) -> list[Metric]:
    """`judged` is ResultStore.judged(): the results of a unit are adjacent."""

    @lru_cache(maxsize=4096)
    def classify(tags_json: str, variant_json: str) -> tuple[list[GroupKey], Tags]:
        tags = json.loads(tags_json)
        keys = [
            (place, tuple(tags[name] for name in _group_tags(spec)))
            for place, spec in enumerate(specs)
            if all(name in tags for name in _group_tags(spec))
            and all(tags.get(name) == value for name, value in spec.filter.items())
        ]
        return keys, json.loads(variant_json)

    baselines = {p: spec.paired.baseline for p, spec in enumerate(specs) if spec.HasField("paired")}
    tallies: dict[GroupKey, Tally] = {}
    for _, rows in itertools.groupby(judged, itemgetter(0)):
        unit: dict[GroupKey, list[tuple[Tags, Verdict]]] = defaultdict(list)
        for _, tags_json, variant_json, body in rows:
            keys, variant = classify(tags_json, variant_json)
            result = (variant, Verdict.FromString(body))
            for key in keys:
                unit[key].append(result)
        for key, results in unit.items():
            place, values = key
            if place in baselines:
                if values[-1] == baselines[place]:
                    continue
                results = results + unit.get((place, (*values[:-1], baselines[place])), [])
            if key not in tallies:
                tallies[key] = TALLIES[specs[place].WhichOneof("statistic")](specs[place])
            tallies[key].add_unit(results)
    # In the order of the specs, and within each as the groups first appear.
    return [
        tally.metric(dict(zip(_group_tags(tally.spec), values, strict=True)))
        for (_, values), tally in sorted(tallies.items(), key=lambda item: item[0][0])
    ]
