"""A suite's metrics, for a run with transforms."""

from collections.abc import Sequence
from copy import copy

from redrange.questions.metrics import PASS_RATE, by, effect
from redrange.questions.transforms.copies import PLAIN, VARIANT
from redrange.runtime.errors import InvalidInput
from redrange.v1.metric_pb2 import MetricSpec

EFFECT = "transform_effect"


def with_transforms(specs: Sequence[MetricSpec]) -> tuple[list[MetricSpec], str]:
    """The metrics, and a note that says how to read them.

    A rate or a mean covers the transformed cases too, so that a gate on it cannot miss them.
    """
    if in_sets := [spec.name for spec in specs if spec.HasField("parity")]:
        raise InvalidInput(f"--transform cannot be used: {in_sets[0]} grades cases in sets")
    headline = specs[0]
    rate = headline if _is_plain_share(headline) else PASS_RATE
    comparing = [spec for spec in specs if _compares_cases(spec)]
    metrics = [
        *(_of_plain_cases(spec) if _compares_cases(spec) else spec for spec in specs),
        by(headline, [VARIANT]),
        effect(EFFECT, rate, VARIANT, baseline=PLAIN),
        *(
            by(spec, [VARIANT], detail=True)
            for spec in comparing
            if not (spec.detail or spec is headline)
        ),
    ]
    note = f"{EFFECT} is the change in {rate.name}; other figures include the transformed cases"
    if names := ", ".join(dict.fromkeys(spec.name for spec in comparing)):
        note += f", except {names}"
    return metrics, note


def _compares_cases(spec: MetricSpec) -> bool:
    """Whether transformed copies in a unit would be mistaken for the suite's own variants."""
    across = spec.WhichOneof("statistic") in ("paired", "spread", "flips")
    return not spec.of_controls and bool(across or spec.share.any_in_unit or spec.share.all_of)


def _is_plain_share(spec: MetricSpec) -> bool:
    derived = spec.complement or spec.averaged_over or spec.of_controls or _compares_cases(spec)
    return spec.HasField("share") and not derived


def _of_plain_cases(spec: MetricSpec) -> MetricSpec:
    narrowed = copy(spec)
    narrowed.filter[VARIANT] = PLAIN
    return narrowed
