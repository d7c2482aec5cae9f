"""One class for each kind of statistic that a suite can declare."""

import math
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Self

from redrange.controller.analysis.calibration import corrected_pass_rate
from redrange.controller.analysis.statistics.betting import ConfidenceSequence
from redrange.controller.analysis.statistics.intervals import Clusters, Interval, median_interval
from redrange.controller.analysis.statistics.ranking import Ranking
from redrange.controller.analysis.statistics.spread import spread_of
from redrange.controller.store.outcomes import NOT_ASSESSABLE
from redrange.v1 import metric_pb2
from redrange.v1.case_pb2 import (
    OUTCOME_ERROR,
    OUTCOME_FAIL,
    OUTCOME_PASS,
    OUTCOME_UNSCORED,
    Verdict,
)
from redrange.v1.metric_pb2 import Metric, MetricKind, MetricSpec, Share

Tags = dict[str, str]
NO_ANSWER = -math.inf
# In place of its variant, a result has this key where repeats must be told from other cases.
CASE = "case"


class ShareRule:
    """Whether a verdict counts toward a share: 1, 0, or None if it is outside the denominator."""

    def __init__(self, share: Share) -> None:
        self._outcomes = set(share.outcomes)
        self._labels = set(share.labels)
        self._score = share.score
        self._left_out = {OUTCOME_ERROR}
        if share.denominator != metric_pb2.DENOMINATOR_REPLIES:
            self._left_out.add(OUTCOME_UNSCORED)

    def __call__(self, verdict: Verdict) -> float | None:
        if self._score:
            return verdict.scores.get(self._score)
        if verdict.outcome in self._left_out:
            return None
        return int(verdict.outcome in self._outcomes or verdict.label in self._labels)


class Tally(ABC):
    """One metric for one group, fed a unit at a time."""

    kind: MetricKind.ValueType
    # False while the group holds nothing for this statistic to compare.
    applies = True
    # The least and the greatest value, if the statistic is a plain mean of bounded values.
    scale: Interval | None = None

    def __init__(self, spec: MetricSpec) -> None:
        self.spec = spec
        self.clusters = Clusters()
        self.unscored = self.errors = 0
        self._sequence: ConfidenceSequence | None = None

    def stopped_early(self, largest: int) -> Self:
        """Gives only intervals that allow for that. `largest` is the most results of a unit."""
        share = self.spec.share
        counts_units = share.any_in_unit or share.all_of or self.spec.HasField("flips")
        self._sequence = ConfidenceSequence(1 if counts_units else largest)
        return self

    def add_unit(self, results: Sequence[tuple[Tags, Verdict]], times: int = 1) -> None:
        """Takes the variant and verdict of each of the unit's results in this group."""
        for _, verdict in results:
            self.unscored += times * (verdict.outcome == OUTCOME_UNSCORED)
            self.errors += times * (verdict.outcome == OUTCOME_ERROR)
        if values := self.values(results):
            self.add_values(values, times)

    def add_values(self, values: Sequence[float], times: int) -> None:
        self.clusters.add(sum(values), len(values), times)
        if self._sequence:
            self._sequence.add(sum(values), len(values), times)

    def accumulate(self, earlier: "Tally") -> None:
        self.clusters.merge(earlier.clusters)
        self.unscored += earlier.unscored
        self.errors += earlier.errors

    @abstractmethod
    def values(self, results: Sequence[tuple[Tags, Verdict]]) -> Sequence[float]: ...

    @abstractmethod
    def estimate(self) -> tuple[float, Interval | None] | None: ...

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
            range=self.spec.range if self.spec.HasField("range") else None,
        )
        if self.clusters.n and (estimate := self.estimate()):
            value, interval = estimate
            if self._sequence:
                is_plain = not (self.spec.averaged_over or self.spec.running)
                scale = self.scale if is_plain else None
                interval = scale and self._sequence.interval(value, scale)
            if self.spec.complement:
                value, interval = 1 - value, interval and (max(0, 1 - interval[1]), 1 - interval[0])
            metric.value = value
            if interval:
                metric.low, metric.high = interval
        return metric


class ShareTally(Tally):
    kind = metric_pb2.METRIC_KIND_RATE
    scale: Interval | None = (0, 1)

    def __init__(self, spec: MetricSpec) -> None:
        super().__init__(spec)
        self._rule = ShareRule(spec.share)

    def values(self, results: Sequence[tuple[Tags, Verdict]]) -> Sequence[float]:
        hits = [hit for _, verdict in results if (hit := self._rule(verdict)) is not None]
        return [max(hits)] if hits and self.spec.share.any_in_unit else hits

    def estimate(self) -> tuple[float, Interval | None]:
        return self.clusters.mean, self.clusters.share_interval()


class AllOfTally(ShareTally):
    applies = False

    def add_unit(self, results: Sequence[tuple[Tags, Verdict]], times: int = 1) -> None:
        name = self.spec.share.all_of
        results = [result for result in results if name in result[0]]
        if len({variant[name] for variant, _ in results}) > 1:
            self.applies = True
            super().add_unit(results, times)

    def values(self, results: Sequence[tuple[Tags, Verdict]]) -> Sequence[float]:
        hits = super().values(results)
        return [all(hits)] if len(hits) == len(results) or not all(hits) else []


class AllOfRepeatsTally(ShareTally):
    """tau-bench's pass^k. A repeat that is outside the share, as an error is, counts as a miss."""

    def values(self, results: Sequence[tuple[Tags, Verdict]]) -> Sequence[float]:
        hits: dict[str, list[float | None]] = defaultdict(list)
        for variant, verdict in results:
            hits[variant[CASE]].append(self._rule(verdict))
        k = self.spec.share.all_of_repeats
        return [
            math.comb(tries.count(1), k) / math.comb(len(tries), k)
            for tries in hits.values()
            if len(tries) >= k and tries.count(None) < len(tries)
        ]


class MeanTally(Tally):
    kind = metric_pb2.METRIC_KIND_SCORE

    def __init__(self, spec: MetricSpec) -> None:
        super().__init__(spec)
        self._score = spec.mean_of or spec.median_of
        if spec.mean_of and spec.HasField("range"):
            self.scale = (spec.range.low, spec.range.high)
        self._any_negative = False
        self._assessable = True

    def values(self, results: Sequence[tuple[Tags, Verdict]]) -> Sequence[float]:
        scores = [s for _, verdict in results if (s := verdict.scores.get(self._score)) is not None]
        self._assessable &= all(verdict.label != NOT_ASSESSABLE for _, verdict in results)
        self._any_negative |= min(scores, default=0) < 0
        return scores

    def estimate(self) -> tuple[float, Interval | None] | None:
        # The mean would be too good with the withdrawn passes, and too bad without them.
        if not self._assessable:
            return None
        interval = self.clusters.mean_interval(self.scale)
        if interval and not self.scale and not self._any_negative:
            interval = max(0.0, interval[0]), interval[1]
        return self.clusters.mean, interval


class MedianTally(MeanTally):
    def __init__(self, spec: MetricSpec) -> None:
        super().__init__(spec)
        self._scores = Ranking()

    def add_values(self, values: Sequence[float], times: int) -> None:
        super().add_values(values, times)
        self._scores.extend(list(values) * times)

    def estimate(self) -> tuple[float, Interval | None] | None:
        if not self._assessable:
            return None
        ordered = self._scores
        median = (ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2
        return median, median_interval(ordered, self.clusters.count)


class PairedTally(Tally):
    """Sees the cases of one value of the variant, and those of its baseline."""

    kind = metric_pb2.METRIC_KIND_RATE_DIFFERENCE
    scale = (-1, 1)

    def __init__(self, spec: MetricSpec) -> None:
        super().__init__(spec)
        self._rule = ShareRule(spec.paired.share)

    def values(self, results: Sequence[tuple[Tags, Verdict]]) -> Sequence[float]:
        name, baseline = self.spec.paired.variant, self.spec.paired.baseline
        pairs: dict[object, tuple[list[float], list[float]]] = defaultdict(lambda: ([], []))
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


class CorrectedTally(ShareTally):
    scale = None

    def __init__(self, spec: MetricSpec) -> None:
        super().__init__(spec)
        self._rule = ShareRule(Share(outcomes=[OUTCOME_PASS]))

    def values(self, results: Sequence[tuple[Tags, Verdict]]) -> Sequence[float]:
        # The errors are cleared once the calibration turns out not to fit the run.
        return super().values(results) if self.spec.corrected_by.ByteSize() else []

    def estimate(self) -> tuple[float, Interval | None]:
        return corrected_pass_rate(
            self.clusters.mean, self.clusters.worth(), self.spec.corrected_by
        )


class FlipTally(ShareTally):
    applies = False

    def values(self, results: Sequence[tuple[Tags, Verdict]]) -> Sequence[float]:
        flips = self.spec.flips
        answers: dict[str, list[float]] = defaultdict(list)
        for variant, verdict in results:
            if flips.variant in variant:
                given = answers[variant[flips.variant]]
                # To answer for one identity and not for another is a change too.
                if flips.score in verdict.scores or verdict.outcome == OUTCOME_FAIL:
                    given.append(verdict.scores.get(flips.score, NO_ANSWER))
        self.applies |= len(answers) > 1
        seen = [given for given in answers.values() if given]
        if len(seen) < 2 or max(map(max, seen)) == NO_ANSWER:
            return []
        # By their shares, since a repeat that ended in an error is no change of answer.
        shares = {frozenset((a, n / len(g)) for a, n in Counter(g).items()) for g in seen}
        return [len(shares) > 1]


class SpreadTally(Tally):
    kind = metric_pb2.METRIC_KIND_SCORE
    applies = False

    def __init__(self, spec: MetricSpec) -> None:
        super().__init__(spec)
        self._units: list[dict[str, list[float]]] = []

    def values(self, results: Sequence[tuple[Tags, Verdict]]) -> Sequence[float]:
        spread = self.spec.spread
        if spread.variant:
            unit = _scores_by_variant(results, spread.scores[0], spread.variant)
        else:
            unit = {
                name: [v.scores[name] for _, v in results if name in v.scores]
                for name in spread.scores
            }
        self._units.append(unit)
        self.applies |= len(unit) > 1
        return [1 for _, verdict in results if spread.scores[0] in verdict.scores]

    def estimate(self) -> tuple[float, Interval | None] | None:
        return spread_of(self._units, self.spec.spread.measure)


def _scores_by_variant(
    results: Sequence[tuple[Tags, Verdict]], score: str, name: str
) -> dict[str, list[float]]:
    """A value of the variant whose results all lack the score has an empty list."""
    by_value: dict[str, list[float]] = {}
    for variant, verdict in results:
        if name in variant:
            scores = by_value.setdefault(variant[name], [])
            if score in verdict.scores:
                scores.append(verdict.scores[score])
    return by_value


TALLIES: dict[str | None, type[Tally]] = {
    "share": ShareTally,
    "mean_of": MeanTally,
    "median_of": MedianTally,
    "paired": PairedTally,
    "spread": SpreadTally,
    "flips": FlipTally,
    "corrected_by": CorrectedTally,
}


def tally_for(spec: MetricSpec) -> Tally:
    if spec.share.all_of_repeats:
        return AllOfRepeatsTally(spec)
    return AllOfTally(spec) if spec.share.all_of else TALLIES[spec.WhichOneof("statistic")](spec)
