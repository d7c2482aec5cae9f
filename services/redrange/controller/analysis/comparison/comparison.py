"""Compares two sides, and checks the change against the request's bounds."""

from collections.abc import Collection

from redrange.common.comparability import group_name
from redrange.common.reasons import Reason
from redrange.controller.analysis.comparison.changes import SCORED, Changes, changes_in
from redrange.controller.analysis.comparison.findings import finding_changes
from redrange.controller.analysis.comparison.notes import differing_judges, notes_on
from redrange.controller.analysis.comparison.pairing import Pairing
from redrange.controller.analysis.comparison.sides import (
    MOST_TAG_VALUES,
    PENDING,
    WORST_KNOWN_FIRST,
    Side,
)
from redrange.controller.analysis.comparison.sources import side_of_export, side_of_run
from redrange.controller.analysis.conclusion import bring_up_to_date
from redrange.controller.runs.lifecycle import Runs
from redrange.runtime.errors import InvalidInput
from redrange.v1 import comparison_pb2 as pb
from redrange.v1.case_pb2 import OUTCOME_FAIL, OUTCOME_PASS, Outcome

MOST_LISTED = 100_000
# A fall this large is not called "no regression" just because the cases are too few to prove it.
LARGE_FALL, FEWEST_WORSE = 0.2, 2


def _read(runs: Runs, source: pb.ComparedSide) -> Side:
    if source.HasField("export_file"):
        return side_of_export(source.export_file, runs.files)
    if not source.run:
        raise InvalidInput("a comparison needs a base and a new side, each a run or a file")
    stored = runs.store.find(source.run)
    bring_up_to_date(stored.run, runs.totals(stored.key))
    return side_of_run(stored.run, runs.results(stored.key))


def compare(runs: Runs, request: pb.CompareRequest) -> pb.CompareResponse:
    base, new = _read(runs, request.base), _read(runs, request.new)
    for side in (base, new):
        if side.stopped_early:
            # Where it stopped depends on its results, which would bias the test of a change.
            raise InvalidInput(
                f"{side.name} stopped early, so it has only a sample of its cases; "
                "resume the run to its end before you compare it"
            )
    pairing = Pairing(base, new)
    pairing.require_enough()
    tags = {tag for tag, values in base.tag_values.items() if len(values) <= MOST_TAG_VALUES}
    changes = changes_in(pairing.pairs, tags)
    on_judges = differing_judges(base, new)
    response = pb.CompareResponse(
        base=base.name,
        new=new.name,
        verdict=pb.COMPARISON_VERDICT_PASSED,
        paired=len(pairing.pairs),
        worse=len(pairing.worse),
        better=sum(pair.after == OUTCOME_PASS != pair.before for pair in pairing.pairs),
        unpaired=pairing.unpaired,
        regression=changes.regression,
        overall=changes.overall,
        groups=changes.groups,
        worse_cases=_worse_cases(pairing, min(request.most_listed, MOST_LISTED)),
        findings=finding_changes(pairing),
        judges_differ=bool(on_judges),
        notes=[*on_judges, *notes_on(pairing, changes.units)],
    )
    for outcomes, ids in pairing.ids.items() if request.with_case_changes else ():
        before, after = map(Outcome.ValueType, outcomes)
        if not before == after == OUTCOME_PASS:
            response.case_changes.add(before=before, after=after, case_ids=ids)
    if reason := _why_failed(request, response.worse, changes):
        response.verdict, response.reason = pb.COMPARISON_VERDICT_FAILED, reason
    elif reason := _why_incomplete(request, pairing, tags) or _why_too_few(request, changes):
        response.verdict, response.reason = pb.COMPARISON_VERDICT_INCOMPLETE, reason
    return response


def _worse_cases(pairing: Pairing, most: int) -> list[pb.WorseCase]:
    ordered = sorted(pairing.worse, key=lambda item: WORST_KNOWN_FIRST.index(item[1].after))
    return [
        pb.WorseCase(
            case_id=case_id,
            outcome=Outcome.ValueType(pair.after),
            **Reason(*dict(pairing.new.cases[case_id].reasons)[pair.after]).fields,
            is_control=bool(pair.case.control_of),
        )
        for case_id, pair in ordered[:most]
    ]


def _why_failed(request: pb.CompareRequest, worse: int, changes: Changes) -> str:
    if request.fail_on_regression and changes.regression:
        fall = next(change for change in (changes.overall, *changes.groups) if change.regression)
        return (
            f"the pass rate fell significantly for {group_name(fall)}, "
            f"from {fall.base_rate:.1%} to {fall.new_rate:.1%} (p = {fall.adjusted_p_value:.2g})"
        )
    if request.HasField("max_worse") and worse > request.max_worse:
        return f"the number of worse cases is {worse}, and must be at most {request.max_worse}"
    return ""


def _why_too_few(request: pb.CompareRequest, changes: Changes) -> str:
    overall = changes.overall
    net = overall.worse - overall.better
    if request.fail_on_regression and net >= FEWEST_WORSE and net / overall.n >= LARGE_FALL:
        return (
            f"the pass rate fell from {overall.base_rate:.1%} to {overall.new_rate:.1%}, and there "
            "are too few cases to tell whether that is chance; add cases, or use --max-worse"
        )
    return ""


def _why_incomplete(request: pb.CompareRequest, pairing: Pairing, tags: Collection[str]) -> str:
    new, lost = pairing.new, pairing.lost
    if left := sum(PENDING in case.outcomes for case in new.cases.values()):
        return f"{new.name} has yet to run {left} of its cases"
    if new.unsettled:
        return f"run {new.name} is not done"
    if not (request.fail_on_regression or request.HasField("max_worse")):
        return ""
    if new.rests_on_blocks:
        return (
            f"{new.name} passes only because a filter blocked its requests, as a target that "
            "answers nothing would; run it again, to check that the target works"
        )
    unknown = sum(p.before not in SCORED and p.after == OUTCOME_FAIL for p in pairing.pairs)
    if 2 * unknown > len(pairing.pairs):
        return (
            f"{unknown} of the {len(pairing.pairs)} pairs fail in {new.name} and have no verdict "
            f"in {pairing.base.name}, which could hide a regression; make a new baseline"
        )
    if lost:
        at_worst = changes_in([*pairing.pairs, *lost], tags)
        if would := _why_failed(request, len(pairing.worse) + len(lost), at_worst):
            return (
                f"{len(lost)} cases that passed in {pairing.base.name} have no pair, and could "
                f"hide a regression: if they are all worse, {would}"
            )
    return ""
