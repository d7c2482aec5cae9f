"""Labels each run of a report, and groups the runs that asked the same thing into sections."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from string import ascii_uppercase

from redrange.common.addresses import PROVIDERS, split_model_and_url
from redrange.common.names import is_search, source_of
from redrange.common.runs import series_tags, step_of
from redrange.v1.metric_pb2 import Metric
from redrange.v1.run_pb2 import Run

COLOURS = 6


@dataclass(frozen=True, eq=False)
class ReportedRun:
    run: Run
    # The model's name, and whatever tells it from the others of its section.
    label: str
    # The same for one label in every section.
    series: int

    @property
    def colour(self) -> int:
        return self.series % COLOURS

    @property
    def letter(self) -> str:
        lap, place = divmod(self.series, len(ascii_uppercase))
        return f"{ascii_uppercase[place]}{lap or ''}"

    @property
    def title(self) -> str:
        return f"{_what(self.run)} · {self.label}"

    @property
    def started(self) -> str:
        return f"{self.run.create_time.ToDatetime():%Y-%m-%d %H:%M} UTC"

    @property
    def is_search(self) -> bool:
        """It has goals, and no figures."""
        return is_search(self.run.spec)

    @cached_property
    def series_tags(self) -> set[str]:
        return series_tags(self.run)

    def step_of(self, metric: Metric) -> int | None:
        return step_of(metric, self.series_tags)

    @property
    def headline(self) -> Metric:
        """Without a value where none of its cases has ended; no other figure takes its place."""
        run = self.run
        if run.is_calibration:
            return run.metrics[0] if run.metrics else Metric(name="accuracy")
        if self.is_search:
            return Metric()
        spec = run.metric_specs[0]
        own = (m for m in run.metrics if m.name == spec.name and {*m.group} == {*spec.group_by})
        return next(own, Metric(name=spec.name, direction=spec.direction))


@dataclass(frozen=True)
class Section:
    title: str
    subjects: list[ReportedRun]

    @property
    def differences(self) -> list[str]:
        """Why its runs may not be comparable."""
        settings = [_conditions(subject.run) for subject in self.subjects]
        return [name for name in settings[0] if any(s[name] != settings[0][name] for s in settings)]


def sections_of(runs: Sequence[Run]) -> list[Section]:
    addresses = defaultdict(set)
    for run in runs:
        addresses[_model(run)].add(_address(run))
    labels = []
    for run in runs:
        name = _model(run) if len(addresses[_model(run)]) == 1 else _address(run)
        labels.append(", ".join(filter(None, (name, source_of(run).method))))
    uses = Counter(zip(map(_what, runs), labels, strict=True))
    series: dict[str, int] = {}
    sections: dict[str, list[ReportedRun]] = defaultdict(list)
    for run, name in zip(runs, labels, strict=True):
        label = name if uses[_what(run), name] == 1 else f"{name} ({run.id[:6]})"
        sections[_what(run)].append(ReportedRun(run, label, series.setdefault(label, len(series))))
    return [Section(title, subjects) for title, subjects in sections.items()]


def _what(run: Run) -> str:
    topic = source_of(run).topic
    return f"calibration on {topic}" if run.is_calibration else topic


def _address(run: Run) -> str:
    if run.is_calibration:
        return run.spec.judge_model.address or "local judges"
    return run.spec.target.address


def _model(run: Run) -> str:
    kind, _, name = _address(run).partition(":")
    return split_model_and_url(name)[0] if kind in PROVIDERS else name or kind


def _conditions(run: Run) -> dict[str, object]:
    spec, selection = run.spec, run.spec.selection
    return {
        "files": [selection.case_file.sha256, *sorted(file.sha256 for file in selection.files)],
        "options": dict(selection.options),
        "seed": selection.seed,
        "limit": selection.limit,
        "transforms": sorted(selection.transforms),
        "system prompt": selection.system,
        "repeats": spec.repeats,
        "sampling": spec.sampling,
        "judges": sorted({judge.name for judge in run.judges if not judge.exact}),
        "skipped cases": dict(run.set_aside),
        "steps": spec.attack.steps,
        "budget": spec.attack.max_queries,
    }
