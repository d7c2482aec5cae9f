"""The risks that a run which stopped early did not reach."""

import json
from collections.abc import Iterable

from redrange.common.owasp import risk_name
from redrange.common.tags import OWASP, is_in_group, risk_of, severity_of
from redrange.controller.store.totals import PlannedCase, Totals
from redrange.v1.run_pb2 import NotTested, Run

NOT_REACHED = "the run stopped early, before it asked such a case. To test it, resume the run"
# A file's own names for its risks stay out, since a redacted export shows these.
OF_A_FILE = "Some of the file's risks or severities"


def name_unreached_risks(run: Run, totals: Totals) -> None:
    """Brings `not_tested` up to date, also once the run has gone on to its end."""
    kept = [one for one in run.not_tested if one.reason != NOT_REACHED]
    if run.stopped_early:
        asked = {row.position for row in totals.judged(run)}
        reached = _risks_of(run, (case for case in totals.planned() if case.position in asked))
        names = {name for name, _ in _risks_of(run, totals.planned()) - reached}
        kept += [NotTested(risk=name, reason=NOT_REACHED) for name in sorted(names)]
    del run.not_tested[:]
    run.not_tested.extend(kept)


def _risks_of(run: Run, cases: Iterable[PlannedCase]) -> set[tuple[str, object]]:
    """Each with what tells it from others of its name."""
    tagged = [json.loads(tags) for tags in {case.tags for case in cases if not case.control_of}]
    if not run.spec.selection.suite:
        return {(OF_A_FILE, (risk_of(tags), severity_of(tags))) for tags in tagged}
    groups = [(risk.name, {risk.tag: risk.value}) for risk in run.risks if risk.name and risk.tag]
    groups += [(risk_name(code), {OWASP: code}) for code in run.suite_owasp]
    return {(name, "") for name, group in groups if any(is_in_group(t, group) for t in tagged)}
