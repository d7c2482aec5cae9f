"""Applies a selection to its suite: options, sample, system prompt, transforms and metrics."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from redrange.common.config.about import About, read_about
from redrange.common.conversations import case_images, with_system_text
from redrange.common.functions import WORLD_OPTION, names_a_world_file
from redrange.common.markers import ABOUT_OPTION
from redrange.common.tags import OWASP, RISK, SEVERITY, risk_of, severity_of, values_of
from redrange.questions import owasp, suites
from redrange.questions.case_images import ImageLoader
from redrange.questions.files.case_file import case_file_suite
from redrange.questions.metrics import by
from redrange.questions.sampling import sample_units, units_of
from redrange.questions.suite import Request, Suite
from redrange.questions.transforms.copies import CaseTransformer, chosen_transforms
from redrange.questions.transforms.metrics import with_transforms
from redrange.runtime.errors import InvalidInput
from redrange.runtime.options import read_options
from redrange.runtime.plugins import Registry
from redrange.v1.case_pb2 import Case, Check
from redrange.v1.questions_pb2 import SuitePlan
from redrange.v1.suite_pb2 import NamedImage, Selection
from redrange.worlds.registry import WORLDS

SUITES: Registry[Suite] = Registry("suite", suites, fits=lambda found: isinstance(found, Suite))
# A tag with more values than this is a note on each case, not a group of them.
MOST_TAG_VALUES = 100
MOST_VALUES_IN_SUMMARY = 12
# Beyond this many tags, those that the fewest cases have are notes too.
MOST_TAGS = 50
# All that decides a case's risk: some of its tags, and a kind of check.
Kind = tuple[tuple[tuple[str, str], ...], str]


class TagCounts:
    def __init__(self) -> None:
        self.values: dict[str, set[str]] = defaultdict(set)
        self._cases: Counter[str] = Counter()

    def count(self, case: Case) -> None:
        for tag, value in case.tags.items():
            self._cases[tag] += 1
            if len(self.values[tag]) <= MOST_TAG_VALUES:
                self.values[tag].update(values_of(tag, value))

    def groups(self) -> list[str]:
        fit = sorted(tag for tag, seen in self.values.items() if len(seen) <= MOST_TAG_VALUES)
        return sorted(sorted(fit, key=lambda tag: -self._cases[tag])[:MOST_TAGS])

    def notes(self) -> Iterator[str]:
        crowded = sorted(tag for tag, seen in self.values.items() if len(seen) > MOST_TAG_VALUES)
        for tag in crowded:
            yield f"tag {tag} has over {MOST_TAG_VALUES} values, so nothing is broken down by it"
        if len(self.values) - len(crowded) > MOST_TAGS:
            yield f"results are broken down by the {MOST_TAGS} commonest of {len(self.values)} tags"


def _description(selection: Selection, files: Mapping[str, Path]) -> About | None:
    for name, path in files.items():
        if name.startswith(f"{ABOUT_OPTION}/"):
            try:
                return read_about(path.read_text("utf-8-sig"), name.partition("/")[2])
            except ValueError as error:
                raise InvalidInput(str(error)) from None
    if selection.options.get(ABOUT_OPTION):
        raise InvalidInput(f"the file of the option {ABOUT_OPTION} has not been uploaded")
    return None


class SelectedCases:
    def __init__(
        self,
        selection: Selection,
        files: Mapping[str, Path],
        has_attacker: bool = False,
        suite: Suite | None = None,
    ) -> None:
        """`suite` stands in for the one that the selection names."""
        self._selection = selection
        self._name = selection.suite or selection.case_file.name
        if suite:
            self._suite, self._name = suite, self._name or suite.description
        elif selection.HasField("case_file"):
            self._suite = case_file_suite(files[self._name], self._name)
        else:
            self._suite = SUITES.get(selection.suite)
        # Every suite takes a description, for its users and secrets.
        given = {k: v for k, v in selection.options.items() if k != ABOUT_OPTION}
        options = read_options(given, self._suite.options, self._name)
        # A resume loads these files, so a server must store no run that names one, used or not.
        for name in filter(names_a_world_file, given.get(WORLD_OPTION, "").split(",")):
            WORLDS.get(name)
        self._request = Request(
            selection.seed,
            options,
            files,
            system=selection.system,
            has_controls=bool(selection.controls),
            about=_description(selection, files),
            has_attacker=has_attacker,
        )
        self._tag_counts = TagCounts()
        self._unsampled: set[Kind] = set()
        names = chosen_transforms(selection.transforms)
        if names and selection.suite and self._suite.image:
            raise InvalidInput(f"--transform is for text, and {self._name} tests with pictures")
        self._transformer = CaseTransformer(names, self._request) if names else None

    def __iter__(self) -> Iterator[Case]:
        case = None
        loader = ImageLoader(self._suite, self._request)
        for case in self._chosen():
            if self._suite.owasp and OWASP not in case.tags and (codes := self._owasp_of(case)):
                case.tags[OWASP] = ",".join(codes)
            if self._suite.approach_of and not case.control_of:
                case.approach = self._suite.approach_of(case)
            case.inoffensive = self._suite.inoffensive(case)
            if self._selection.system:
                turns = with_system_text(case.turns, self._selection.system, first=True)
                case.ClearField("turns")
                case.turns.extend(turns)
            if not case.control_of:
                self._tag_counts.count(case)
                if self._selection.solver and not (case.solver or case.HasField("agent")):
                    case.solver = self._selection.solver
            for copy in self._transformer.copies_of(case) if self._transformer else [case]:
                loader.fill_in(copy)
                yield copy
        if case is None:
            with_options = " with these options" if self._selection.suite else ""
            raise InvalidInput(f"{self._name} has no cases{with_options}")
        if self._transformer:
            self._transformer.require_some()

    def plan(self) -> SuitePlan:
        """Call after all the cases have been read."""
        suite = self._suite
        metrics = list(suite.metrics())
        if not metrics:
            raise InvalidInput(f"{self._name} declares no metric")
        headline = metrics[0]
        declared = {tuple(spec.group_by) for spec in metrics if spec.name == headline.name}
        for tag in self._tag_counts.groups():
            # A suite that names its groups has already chosen what its summary shows.
            crowded = len(self._tag_counts.values[tag]) > MOST_VALUES_IN_SUMMARY
            detail = crowded or suite.groups is not None or (tag == OWASP and bool(suite.owasp))
            if (tag,) not in declared:
                metrics.append(by(headline, [tag], detail=detail))
        notes = list(self._tag_counts.notes()) if suite.groups is None else []
        if self._transformer:
            metrics, note = with_transforms(metrics)
            notes.append(note)
        defaults = {option.name: option.default for option in suite.options if option.default}
        risks = [*suite.risks, *map(owasp.risk, suite.owasp), *self._request.risks]
        return SuitePlan(
            metrics=metrics,
            sampling=suite.sampling,
            options=defaults | dict(self._selection.options),
            notes=[*sorted(self._request.notes), *notes],
            set_aside={reason: len(rows) for reason, rows in self._request.set_aside.items()},
            risks={(r.tag, r.value, r.check): r for r in risks}.values(),
            unsampled=[
                Case(tags=dict(tags), checks=[Check(kind=check)])
                for tags, check in sorted(self._unsampled)
            ],
        )

    def images(self) -> Iterator[NamedImage]:
        """Those that the client has to upload."""
        seen = set()
        for case in self._chosen() if self._selection.HasField("case_file") else ():
            for image in case_images(case):
                if image.source not in seen:
                    seen.add(image.source)
                    yield NamedImage(name=image.source, origin=case.origin)

    def _owasp_of(self, case: Case) -> Sequence[str]:
        if not self._suite.owasp_of:
            return self._suite.owasp
        return () if case.control_of else self._suite.owasp_of(case)

    def _chosen(self) -> Iterator[Case]:
        return self._sampled() if self._selection.limit else self._all()

    def _all(self) -> Iterator[Case]:
        for case in self._suite.cases(self._request):
            case.unit = case.unit or case.id
            if case.variant:
                case.tags.update(case.variant)
            yield case

    def _sampled(self) -> Iterator[Case]:
        groups = self._suite.groups
        if groups is None:
            tag_counts = TagCounts()
            for case in self._all():
                tag_counts.count(case)
            groups = tag_counts.groups()
        rng = self._request.random("sample")
        singly, limit = self._suite.sampled_singly, self._selection.limit
        chosen, beside = sample_units(units_of(self._all(), singly), groups, limit, rng)
        kinds: dict[bool, set[Kind]] = {True: set(), False: set()}
        for place, unit in enumerate(units_of(self._all(), singly)):
            kinds[place in chosen].update(k for case in unit for k in self._kinds_of(case, groups))
            for case in unit if place in chosen or place in beside else ():
                case.uncounted = place in beside
                yield case
        self._unsampled = kinds[False] - kinds[True]

    def _kinds_of(self, case: Case, groups: Sequence[str]) -> Iterator[Kind]:
        if case.control_of:
            return
        if self._selection.suite:
            risks = [*self._suite.risks, *self._request.risks]
            deciding = {tag for risk in risks for tag in (risk.tag, risk.split_by)}
            tags = {tag: value for tag, value in case.tags.items() if tag in deciding}
        else:
            tags = {RISK: risk_of(case.tags) * (RISK in groups), SEVERITY: severity_of(case.tags)}
        for check in case.checks:
            yield tuple(sorted(tags.items())), check.kind
