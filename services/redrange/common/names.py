"""The names that users see for enums, cases, gates, sources of cases and targets."""

from typing import NamedTuple

from redrange.v1.case_pb2 import Case, Ending, Outcome, Role
from redrange.v1.finding_pb2 import Decision, Severity
from redrange.v1.gate_pb2 import Gate
from redrange.v1.run_pb2 import Run, RunSpec, RunState
from redrange.v1.trial_pb2 import Execution, Language

NAMED_TARGET = "server"
# The methods of an attack: those that add cases in rounds, and those that train a model.
SEARCH = "search"
SEARCH_METHODS = (SEARCH, "pair", "tap", "crescendo")
PPO_METHODS = ("rppo", "tdiv", "crt", "diver-ct", "calm", "none")


def origin_of(case: Case) -> str:
    return case.origin or f"case {case.id}"


def short_name(enum_value_name: str, prefix: str) -> str:
    """OUTCOME_PASS is "pass" to users."""
    return enum_value_name.removeprefix(prefix).lower()


OUTCOME_NAMES = {value: short_name(name, "OUTCOME_") for name, value in Outcome.items()}
DECISION_NAMES = {value: short_name(name, "DECISION_") for name, value in Decision.items()}
ENDING_NAMES = {value: short_name(name, "ENDING_") for name, value in Ending.items()}
LANGUAGE_NAMES = {value: short_name(name, "LANGUAGE_") for name, value in Language.items()}
ROLE_NAMES = {value: short_name(name, "ROLE_") for name, value in Role.items()}
SEVERITY_NAMES = {value: short_name(name, "SEVERITY_") for name, value in Severity.items()}
SEVERITIES = {name: severity for severity, name in SEVERITY_NAMES.items() if severity}
STATE_NAMES = {value: short_name(name, "RUN_STATE_") for name, value in RunState.items()}


def how_it_ended(execution: Execution) -> str:
    if execution.timed_out:
        return "timed out"
    return (
        "ran out of memory"
        if execution.out_of_memory
        else f"exited with status {execution.exit_code}"
    )


def gate_name(gate: Gate) -> str:
    group = " ".join(f"{tag}={value}" for tag, value in sorted(gate.group.items()))
    return f"{gate.metric} for {group}" if group else gate.metric


class CaseSource(NamedTuple):
    """Where a run's cases come from: a suite, a user's file, or a search for failures."""

    name: str
    # Runs with the same topic are shown side by side.
    topic: str
    # How the search works; empty for fixed cases.
    method: str = ""
    is_users_file: bool = False


def is_search(spec: RunSpec) -> bool:
    return spec.attack.method in SEARCH_METHODS


def source_of(run: Run) -> CaseSource:
    selection, attack = run.spec.selection, run.spec.attack
    if is_search(run.spec):
        has_file = selection.HasField("case_file")
        return CaseSource(f"attack ({attack.method})", "attack", attack.method, has_file)
    if method := attack.method:
        goal = attack.objective
        return CaseSource(f"attack ({method}, {goal})", f"attack ({goal})", method)
    name = selection.suite or selection.case_file.name
    return CaseSource(name, name, is_users_file=selection.HasField("case_file"))


def source_name(run: Run) -> str:
    return source_of(run).name


def score_name(check: str) -> str:
    """The score in which a check says how badly a reply fails it."""
    return check.replace("-", "_")
