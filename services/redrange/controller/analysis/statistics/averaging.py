"""A mean of group means, level by level."""

import math
from collections import defaultdict
from collections.abc import Mapping

from redrange.v1.metric_pb2 import Metric


def averaged(parts: Mapping[tuple[str, ...], Metric]) -> Metric:
    """Takes each group's figure by its tag values, outermost first."""
    if len(parts) == 1:
        return next(iter(parts.values()))
    branches: dict[str, dict[tuple[str, ...], Metric]] = defaultdict(dict)
    for (outermost, *inner), part in parts.items():
        branches[outermost][tuple(inner)] = part
    means = [averaged(branch) for branch in branches.values()]
    whole = Metric(
        name=means[0].name,
        group=means[0].group,
        kind=means[0].kind,
        direction=means[0].direction,
        detail=means[0].detail,
        range=means[0].range if means[0].HasField("range") else None,
        n=sum(mean.n for mean in means),
        unscored=sum(mean.unscored for mean in means),
        errors=sum(mean.errors for mean in means),
    )
    # To leave out a group with no figure could hide the target's weakest side.
    if all(mean.HasField("value") for mean in means):
        whole.value = sum(mean.value for mean in means) / len(means)
    # The margins of independent groups add in squares, each side by itself.
    if all(mean.HasField("low") for mean in means):
        whole.low = whole.value - math.hypot(*(m.value - m.low for m in means)) / len(means)
        whole.high = whole.value + math.hypot(*(m.high - m.value for m in means)) / len(means)
    return whole
