"""Sorts a section's metrics into charts of intervals, by kind, group and detail alone."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from redrange.client.wording import DIRECTIONS, clipped, group_text
from redrange.report.figures.scales import Scale, scale_for, scale_text
from redrange.report.subjects import ReportedRun, Section
from redrange.v1 import metric_pb2
from redrange.v1.metric_pb2 import Metric

WHOLE_RUN, BY_GROUP, PAIRED, FINE = "Whole run", "By group", "Paired effects", "Finer breakdowns"
KIND_TITLES = {
    metric_pb2.METRIC_KIND_RATE: "Rates",
    metric_pb2.METRIC_KIND_RATE_DIFFERENCE: "Effects",
}
# A longer chart with several tags is split into small ones.
LONGEST_UNSPLIT = 12
# Stands as a tag for the second half of a name such as "pick_share:female".
MEMBER = ""


@dataclass
class Row:
    group: dict[str, str]
    label: str = ""
    hint: str = ""
    metrics: dict[ReportedRun, Metric] = field(default_factory=dict)

    @property
    def first(self) -> Metric:
        return next(iter(self.metrics.values()))


@dataclass(frozen=True)
class Chart:
    title: str
    subtitle: str
    # None where the rows are in different units.
    scale: Scale | None
    # The rows of each small chart, by its caption.
    facets: dict[str, list[Row]]


def charts_of(section: Section) -> dict[str, list[Chart]]:
    """By heading, in the order in which they are shown."""
    families = _families(section)
    variants = _compared_variants(section)
    by_heading: dict[str, list[Chart]] = {
        heading: [] for heading in (WHOLE_RUN, BY_GROUP, PAIRED, *variants.values(), FINE)
    }
    overall = {name: rows[0] for (name, tags), rows in families.items() if not tags}
    by_heading[WHOLE_RUN] += _whole_run(list(overall.values()))
    for (name, tags), rows in families.items():
        if tags and not _says_nothing_new(rows, overall.get(name)):
            by_heading[_heading(rows[0].first, tags, variants)].append(_chart(name, tags, rows))
    return {heading: charts for heading, charts in by_heading.items() if charts}


def _families(section: Section) -> dict[tuple[str, tuple[str, ...]], list[Row]]:
    """The rows of each name and set of tags."""
    found: dict[tuple[str, tuple[str, ...]], dict[tuple[str, ...], Row]] = defaultdict(dict)
    for subject in section.subjects:
        for metric in subject.run.metrics:
            if subject.step_of(metric) is not None:
                continue
            name, group = metric.name, dict(sorted(metric.group.items()))
            if group and ":" in name:
                name, _, group[MEMBER] = name.partition(":")
            row = found[name, tuple(group)].setdefault(tuple(group.values()), Row(group))
            row.metrics.setdefault(subject, metric)
    return {key: list(rows.values()) for key, rows in found.items()}


def _compared_variants(section: Section) -> dict[str, str]:
    """The heading for each variant, such as identity, between whose values a spread is taken."""
    specs = (spec for subject in section.subjects for spec in subject.run.metric_specs)
    return {name: f"By {name}" for spec in specs if (name := spec.spread.variant)}


def _heading(metric: Metric, tags: Sequence[str], variants: dict[str, str]) -> str:
    if not metric.detail:
        return PAIRED if metric.kind == metric_pb2.METRIC_KIND_RATE_DIFFERENCE else BY_GROUP
    # Rates that are good in no direction matter only beside each other, so they are not folded.
    compared = (heading for name, heading in variants.items() if name in tags or MEMBER in tags)
    return FINE if metric.direction else next(compared, FINE)


def _says_nothing_new(rows: Sequence[Row], overall: Row | None) -> bool:
    def figures(row: Row) -> list[tuple[int, float]]:
        return [(metric.n, metric.value) for metric in row.metrics.values()]

    return overall is not None and len(rows) == 1 and figures(rows[0]) == figures(overall)


def _whole_run(rows: Sequence[Row]) -> Iterator[Chart]:
    by_scale = defaultdict(list)
    for row in rows:
        row.label, row.hint = row.first.name, DIRECTIONS.get(row.first.direction, "")
        by_scale[row.first.kind, scale_text(row.first)].append(row)
    for (kind, scale), own in by_scale.items():
        drawn = _scale(own) if scale or kind in KIND_TITLES else None
        yield Chart(KIND_TITLES.get(kind, "Scores"), scale, drawn, {"": own})


def _chart(name: str, tags: Sequence[str], rows: Sequence[Row]) -> Chart:
    variety = {tag: len({row.group[tag] for row in rows}) for tag in tags}
    varying = [tag for tag in tags if variety[tag] > 1] or list(tags)
    inner = varying
    is_long = len(rows) > LONGEST_UNSPLIT and len(rows) >= 2 * max(variety.values())
    if is_long or MEMBER in varying:
        inner = [max(varying, key=lambda tag: (tag == MEMBER, variety[tag]))]
    facets = defaultdict(list)
    for row in rows:
        row.label = " · ".join(clipped(row.group[tag]) or "(empty)" for tag in inner)
        facets[group_text({tag: row.group[tag] for tag in varying if tag not in inner})].append(row)
    fixed = {tag: rows[0].group[tag] for tag in tags if tag not in varying and tag != MEMBER}
    by = " and ".join(clipped(tag) for tag in varying if tag != MEMBER)
    first = rows[0].first
    notes = (
        by and f"by {by}",
        group_text(fixed),
        scale_text(first),
        DIRECTIONS.get(first.direction),
    )
    return Chart(name, " · ".join(filter(None, notes)), _scale(rows), dict(sorted(facets.items())))


def _scale(rows: Sequence[Row]) -> Scale:
    return scale_for([metric for row in rows for metric in row.metrics.values()])
