"""The verdict on a run whose work has ended."""

from redrange.controller.analysis.acceptance import has_expired_acceptance
from redrange.controller.analysis.gates import check_gates
from redrange.controller.analysis.summary import complete_findings, summarise, why_incomplete
from redrange.controller.store.runs import end_as
from redrange.controller.store.totals import Totals
from redrange.v1.run_pb2 import RUN_STATE_DONE, Run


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
    run.gate_results.extend(check_gates(run, totals))
    kept_gates = all(result.passed for result in run.gate_results)
    run.accepted = run.state == RUN_STATE_DONE and not run.incomplete_reason and kept_gates
