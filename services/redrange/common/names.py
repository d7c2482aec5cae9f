"""What users see things called."""

import re

from redrange.v1.case_pb2 import (
    Case,
    Ending,
    Outcome,
    Role,
)
from redrange.v1.gate_pb2 import Gate
from redrange.v1.run_pb2 import Run, RunState
from redrange.v1.trial_pb2 import Execution, Language


def origin_of(case: Case) -> str:
    return case.origin or f"case {case.id}"


def short_name(enum_value_name: str, prefix: str) -> str:
    """OUTCOME_PASS is "pass" to users."""
    return enum_value_name.removeprefix(prefix).lower()


OUTCOME_NAMES = {value: short_name(name, "OUTCOME_") for name, value in Outcome.items()}
ENDING_NAMES = {value: short_name(name, "ENDING_") for name, value in Ending.items()}
LANGUAGE_NAMES = {value: short_name(name, "LANGUAGE_") for name, value in Language.items()}
ROLE_NAMES = {value: short_name(name, "ROLE_") for name, value in Role.items()}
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


def source_name(run: Run) -> str:
    if run.spec.HasField("attack"):
        return f"attack ({run.spec.attack.method}, {run.spec.attack.objective})"
    return run.spec.selection.suite or run.spec.selection.case_file.name


NAMED_TARGET = "server"
OPENAI_URL = "https://api.openai.com/v1"


def split_openai_name(name: str, default_url: str = OPENAI_URL) -> tuple[str, str]:
    """MODEL[@BASE_URL] as its two halves. A model's own name may hold an @."""
    # With an @ but no URL, an address was probably mistyped; it must not go to the default.
    if "@" not in name:
        return name, default_url
    model, *base_url = re.split("@(?=https?://)", name, maxsplit=1, flags=re.I)
    return model, "".join(base_url)
