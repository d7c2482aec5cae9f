"""Gives a run the errors that a calibration measured of its judges."""

from collections.abc import Mapping

from redrange.common.judge_errors import record_errors
from redrange.common.runs import add_notes
from redrange.controller.analysis.calibration import NO_CORRECTION, why_no_correction
from redrange.runtime.errors import InvalidInput
from redrange.v1.metric_pb2 import DIRECTION_HIGHER_IS_BETTER, MetricSpec
from redrange.v1.run_pb2 import RUN_STATE_DONE, Run


def apply_calibration(run: Run, calibration: Run, checks: Mapping[str, bool]) -> None:
    """`checks` says of each kind whether it is used outside the controls."""
    run.spec.calibration = calibration.id
    if not calibration.is_calibration or calibration.state != RUN_STATE_DONE:
        raise InvalidInput(f"run {calibration.id} is not a finished redrange calibrate")
    deciding = [judge for judge in run.judges if checks[judge.check]]
    ours, measured = (
        ", ".join(f"{judge.check} by {judge.name or 'exact comparison'}" for judge in judges)
        for judges in (deciding, calibration.judges)
    )
    if ours != measured:
        raise InvalidInput(f"calibration {calibration.id} measured {measured}; this run has {ours}")
    for now, then in zip(deciding, calibration.judges, strict=True):
        # A local judge that is retrained keeps its name, and gets a new miss rate.
        if now.miss_rate != then.miss_rate:
            raise InvalidInput(
                f"calibration {calibration.id} measured another version of the {now.name}; "
                "calibrate again"
            )
    if calibration.hand_picked:
        why = f"the cases of calibration {calibration.id} were not a random sample"
        run.notes.append(f"{NO_CORRECTION}{why}")
        return
    if "rubric" in checks:
        run.notes.append("the calibration holds only if its rubrics are like this run's")
    errors = calibration.confusions[0]
    if errors.fails_caught + errors.fails_missed:
        for judge in deciding:
            record_errors(judge, [errors], f"calibration {calibration.id}")
    if obstacle := why_no_correction(errors):
        run.notes.append(f"{NO_CORRECTION}{obstacle}")
    else:
        direction = DIRECTION_HIGHER_IS_BETTER
        corrected = MetricSpec(name="corrected_pass_rate", corrected_by=errors, direction=direction)
        run.metric_specs.insert(1, corrected)


def drop_calibration(run: Run) -> None:
    """For a run whose judges are no longer those that were measured."""
    if not (calibration := run.spec.calibration):
        return
    for place, metric in reversed(list(enumerate(run.metric_specs))):
        if metric.HasField("corrected_by"):
            if any(gate.metric == metric.name for gate in run.spec.gates):
                raise InvalidInput(
                    f"the judges changed since calibration {calibration}, so the gate on "
                    f"{metric.name} cannot be checked; calibrate again, and start a new run"
                )
            del run.metric_specs[place]
    run.spec.calibration = ""
    run.notes[:] = [note for note in run.notes if not note.startswith(NO_CORRECTION)]
    add_notes(run, [f"{NO_CORRECTION}calibration {calibration} measured the earlier judges"])
