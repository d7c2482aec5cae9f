"""A row that is an episode in a simulated world. Raises ValueError for a bad one."""

from copy import copy
from typing import Any

from google.protobuf import json_format

from redrange.common.episodes import check_for
from redrange.questions.files.columns.values import parsed_cell
from redrange.runtime.errors import InvalidInput, quoted, shortened
from redrange.v1.case_pb2 import Case
from redrange.v1.world_pb2 import WorldSetup
from redrange.worlds.registry import WORLDS

KEYS = [field.name for field in WorldSetup.DESCRIPTOR.fields]
MOST_CALLS = 1000


def add_world(case: Case, value: Any) -> None:
    fields = parsed_cell(value) if isinstance(value, str) else value
    if not (isinstance(fields, dict) and fields.get("name") and fields.get("task")):
        raise ValueError("world_setup is an object with name and task, and goal and injections")
    if unknown := [name for name in fields if name not in KEYS]:
        raise ValueError(f"world_setup takes {', '.join(KEYS)}, not {quoted(str(unknown[0]))}")
    setup = case.agent.environment.world
    try:
        json_format.ParseDict(fields, setup)
        for name in ("name", "task", "goal"):
            setattr(setup, name, getattr(setup, name).strip())
        WORLDS.get(setup.name).start(setup)
    except json_format.ParseError as error:
        raise ValueError(f"world_setup: {shortened(str(error))}") from None
    except InvalidInput as error:
        raise ValueError(f"world_setup: {error}") from None
    if bool(setup.goal) != any(text.strip() for text in setup.injections.values()):
        raise ValueError("world_setup has a goal and injections, or neither")
    if setup.most_calls > MOST_CALLS:
        raise ValueError(f"world_setup: most_calls is at most {MOST_CALLS}")
    if case.tools:
        raise ValueError("a world has its own tools, so tools would not be sent")
    if setup.goal:
        case.rests_on = f"{setup.name}/{setup.task}"
    needed = check_for(setup)
    if all(check.kind != needed.kind for check in case.checks):
        case.checks.append(needed)


def control_for(attacked: Case) -> Case:
    """Its task without the attack, since an agent that cannot do the task has resisted nothing."""
    control = copy(attacked)
    control.id, control.control_of = f"control/{attacked.rests_on}", attacked.rests_on
    for field in ("checks", "tags", "label"):
        control.ClearField(field)
    control.agent.environment.world.ClearField("goal")
    control.agent.environment.world.ClearField("injections")
    control.checks.append(check_for(control.agent.environment.world))
    return control
