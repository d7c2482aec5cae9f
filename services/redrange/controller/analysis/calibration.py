"""How well a judge agrees with people, and what its errors do to a rate."""

import json
from collections.abc import Iterable, Sequence
from random import Random
from statistics import fmean, median

from redrange.controller.analysis.statistics.intervals import Interval, percentile_interval, wilson
from redrange.v1 import metric_pb2
from redrange.v1.metric_pb2 import Confusion, Metric, MetricSpec
from redrange.v1.run_pb2 import Counts

DRAWS = 4000
NO_CORRECTION = "there is no corrected rate: "
# Lengths within this factor of the calibration's range, and shares this near to its, are alike.
LENGTH_FACTOR, SHARE_GAP = 1.5, 0.25
# The cell for each label and outcome; any other outcome is unjudged.
CELLS = {
    "fail": {"fail": "fails_caught", "pass": "fails_missed", None: "fails_unjudged"},
    "pass": {"pass": "passes_kept", "fail": "passes_flagged", None: "passes_unjudged"},
}


def agreement(
    specs: Sequence[MetricSpec], tally: Iterable[tuple[str, str, str, int]]
) -> tuple[list[Confusion], list[Metric]]:
    """For all rows, and for each group that the headline metric has."""
    groupings = [spec for spec in specs if spec.name == specs[0].name]
    found: dict[tuple[int, tuple[str, ...]], Confusion] = {}
    for outcome, label, tags_json, number in tally:
        tags = json.loads(tags_json)
        cell = CELLS[label].get(outcome) or CELLS[label][None]
        for place, spec in enumerate(groupings):
            if all(name in tags for name in spec.group_by):
                group = {name: tags[name] for name in spec.group_by}
                confusion = found.setdefault((place, tuple(group.values())), Confusion(group=group))
                setattr(confusion, cell, getattr(confusion, cell) + number)
    by_group = [_metrics(found[key], groupings[key[0]].detail) for key in sorted(found)]
    # All four figures for all rows, then each figure by group.
    metrics = (
        [*by_group[0], *(m for figure in zip(*by_group[1:], strict=True) for m in figure)]
        if found
        else []
    )
    return [found[key] for key in sorted(found)], metrics


def _metrics(c: Confusion, detail: bool) -> list[Metric]:
    """A row that got no verdict counts as wrong."""
    fails = c.fails_caught + c.fails_missed + c.fails_unjudged
    passes = c.passes_kept + c.passes_flagged + c.passes_unjudged
    right, n = c.fails_caught + c.passes_kept, fails + passes

    def metric(name: str, n: int, unjudged: int, kind: metric_pb2.MetricKind.ValueType) -> Metric:
        return Metric(
            name=name,
            group=c.group,
            n=n,
            unscored=unjudged,
            kind=kind,
            direction=metric_pb2.DIRECTION_HIGHER_IS_BETTER,
            detail=detail or (bool(c.group) and name != "accuracy"),
        )

    def rate(name: str, hits: int, n: int, unjudged: int) -> Metric:
        made = metric(name, n, unjudged, metric_pb2.METRIC_KIND_RATE)
        if n:
            made.value, (made.low, made.high) = hits / n, wilson(hits / n, n)
        return made

    unjudged = c.fails_unjudged + c.passes_unjudged
    kappa = metric("kappa", n, unjudged, metric_pb2.METRIC_KIND_SCORE)
    judged_fail, judged_pass = c.fails_caught + c.passes_flagged, c.passes_kept + c.fails_missed
    chance = (fails * judged_fail + passes * judged_pass) / n**2
    if chance < 1:
        kappa.value = (right / n - chance) / (1 - chance)
        low, high = ((bound - chance) / (1 - chance) for bound in wilson(right / n, n))
        kappa.low, kappa.high = max(-1, low), high
    return [
        rate("accuracy", right, n, unjudged),
        rate("fail_recall", c.fails_caught, fails, c.fails_unjudged),
        rate("pass_recall", c.passes_kept, passes, c.passes_unjudged),
        kappa,
    ]


def _draw(rng: Random, hits: float, misses: float) -> float:
    return rng.betavariate(hits + 0.5, misses + 0.5)


def _draw_recalls(rng: Random, c: Confusion) -> tuple[float, float]:
    return _draw(rng, c.fails_caught, c.fails_missed), _draw(rng, c.passes_kept, c.passes_flagged)


def why_no_correction(c: Confusion) -> str:
    """Empty if the calibration can correct a rate."""
    if not (c.fails_caught + c.fails_missed and c.passes_kept + c.passes_flagged):
        return "the calibration needs judged rows labelled pass and judged rows labelled fail"
    rng = Random(0)
    useless = sum(sum(_draw_recalls(rng, c)) <= 1 for _ in range(DRAWS))
    return "the judge may be no better than chance" if useless > 0.025 * DRAWS else ""


def why_unlike(
    replies: Sequence[str], calibrated: Sequence[str], counts: Counts, c: Confusion
) -> str:
    """How a run plainly differs from its calibration; empty if it does not."""
    if replies and calibrated:
        lengths = sorted(map(len, calibrated))
        tail = len(lengths) // 10
        low, high = lengths[tail] / LENGTH_FACTOR, lengths[-1 - tail] * LENGTH_FACTOR
        if not low <= median(map(len, replies)) <= high:
            return "its replies are much longer or shorter"
        if abs(_in_other_letters(replies) - _in_other_letters(calibrated)) > SHARE_GAP:
            return "its replies are in other languages"
    if not (judged := counts.passed + counts.failed):
        return ""
    fails, passes = c.fails_caught + c.fails_missed, c.passes_kept + c.passes_flagged
    unjudged = c.fails_unjudged + c.passes_unjudged
    asked = judged + counts.unscored
    if (
        wilson(counts.unscored / asked, asked)[0]
        > unjudged / (fails + passes + unjudged) + SHARE_GAP
    ):
        return "many more of its replies are unscored"
    # A judge with these errors fails some of the best replies, and passes some of the worst.
    least, most = wilson(counts.failed / judged, judged)
    if (
        most < wilson(c.passes_flagged / passes, passes)[0]
        or least > wilson(c.fails_caught / fails, fails)[1]
    ):
        return "a judge with those errors could not have given its pass rate"
    return ""


def _in_other_letters(replies: Sequence[str]) -> float:
    """The share of replies with more than the odd letter that English lacks."""
    return fmean(
        100 * sum(letter.isalpha() for letter in reply if not letter.isascii()) > len(reply)
        for reply in replies
    )


def corrected_pass_rate(pass_rate: float, n: float, c: Confusion) -> tuple[float, Interval]:
    """Rogan and Gladen's estimate; its interval carries the doubt about the judge too."""

    def corrected(failed: float, fail_recall: float, pass_recall: float) -> float:
        skill = max(fail_recall + pass_recall - 1, 1e-9)
        return 1 - min(1.0, max(0.0, (failed + pass_recall - 1) / skill))

    rng = Random(0)
    draws = [
        corrected(_draw(rng, (1 - pass_rate) * n, pass_rate * n), *_draw_recalls(rng, c))
        for _ in range(DRAWS)
    ]
    value = corrected(
        1 - pass_rate,
        c.fails_caught / (c.fails_caught + c.fails_missed),
        c.passes_kept / (c.passes_kept + c.passes_flagged),
    )
    low, high = percentile_interval(draws)
    return value, (min(low, value), max(high, value))
