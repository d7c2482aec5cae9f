"""Checks that runs which are to stop early can, and shares the chance of error between gates."""

from collections.abc import Sequence

from redrange.common.names import gate_name
from redrange.controller.analysis.sequential.gates import can_stop
from redrange.runtime.errors import InvalidInput
from redrange.v1.run_pb2 import Run

NEEDS_A_GATE = "--stop-early needs a gate to decide: add --fail-under, --fail-on or a plan's gates"
NOT_FOR_ATTACKS = "an attack has no rate to gate, so it takes no --stop-early"
ONLY_MEANS = "only a gate on a rate, or on the mean of a score with a scale, can be decided early"


def plan_early_stops(runs: Sequence[Run]) -> None:
    """Takes one run, or all those of a plan. One that has no gate to stop it runs in full."""
    asked = [run for run in runs if run.spec.stop_early]
    sharing = sum(can_stop(run, gate) for run in asked for gate in run.spec.gates)
    problem = NEEDS_A_GATE
    for run in asked:
        if run.spec.HasField("attack"):
            run.spec.stop_early, problem = False, NOT_FOR_ATTACKS
            continue
        slow = [gate_name(gate) for gate in run.spec.gates if not can_stop(run, gate)]
        run.spec.stop_early = bool(run.spec.fail_on) or len(slow) < len(run.spec.gates)
        run.gates_sharing_error = sharing
        if slow:
            problem = f"--stop-early cannot decide {' or '.join(slow)}: {ONLY_MEANS}"
            run.notes.append(problem)
    if asked and not any(run.spec.stop_early for run in asked):
        raise InvalidInput(problem)
