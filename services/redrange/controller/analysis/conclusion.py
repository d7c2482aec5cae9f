"""The verdict on a run whose work has ended."""

from redrange.common.reasons import Reason
from redrange.common.runs import lacks_evidence
from redrange.controller.analysis.acceptance import has_expired_acceptance
from redrange.controller.analysis.gates import check_gates
from redrange.controller.analysis.sequential.draw import Draw
from redrange.controller.analysis.sequential.gates import SequentialGates, decide_the_run
from redrange.controller.analysis.summary import complete_findings, summarise, why_incomplete
from redrange.controller.store.runs import end_as
from redrange.controller.store.totals import Totals
from redrange.v1.run_pb2 import RUN_STATE_DONE, Run

UNDECIDED = "undecided"


def bring_up_to_date(run: Run, totals: Totals) -> None:
    """For a stored run: an acceptance may have expired, or its findings may not be stored."""
    if has_expired_acceptance(run):
        conclude(run, totals)
    else:
        complete_findings(run, totals)


def conclude(run: Run, totals: Totals) -> None:
    """Rebuild its figures, its gates and `accepted` from its rows."""
    run.failed_controls[:], run.undecided_controls[:] = totals.evaluate_controls(run)
    summarise(run, totals)
    if run.state == RUN_STATE_DONE:
        end_as(run, RUN_STATE_DONE, why_incomplete(run))
    del run.gate_results[:]
    if run.stopped_early and not lacks_evidence(run):
        _check_gates_early(run, totals)
    else:
        run.gate_results.extend(check_gates(run, totals))
    kept_gates = all(result.passed for result in run.gate_results)
    run.accepted = run.state == RUN_STATE_DONE and not run.incomplete_reason and kept_gates


def _check_gates_early(run: Run, totals: Totals) -> None:
    """A review, or another judge, can undo the decision that the run stopped for."""
    gates = SequentialGates(run, Draw(totals.planned(), run.spec.selection.seed))
    run.gate_results.extend(gates.check(run, totals.judged(run)))
    if not (run.incomplete_reason or decide_the_run(run.gate_results)):
        advice = "resume the first run, and judge it again" if run.rejudge_of else "resume it"
        wording = f"it stopped early, and its cases no longer decide its gates; {advice}"
        end_as(run, RUN_STATE_DONE, Reason(UNDECIDED, wording))
