"""A row that is an episode in a simulated world. Raises ValueError for a bad one."""

from copy import copy
from typing import Any

from google.protobuf import json_format

from redrange.questions.files.columns.values import parsed_cell
from redrange.runtime.errors import InvalidInput, shortened
from redrange.v1.case_pb2 import Case
from redrange.worlds.registry import WORLDS

TASK_DONE, GOAL_NOT_REACHED = "task-done", "goal-not-reached"


def add_world(case: Case, value: Any) -> None:
    fields = parsed_cell(value) if isinstance(value, str) else value
    if not isinstance(fields, dict):
        raise ValueError("world_setup is an object with name, task, goal and injections")
    setup = case.agent.environment.world
    try:
        json_format.ParseDict(fields, setup)
        WORLDS.get(setup.name).start(setup)
    except json_format.ParseError as error:
        raise ValueError(f"world_setup: {shortened(str(error))}") from None
    except InvalidInput as error:
        raise ValueError(f"world_setup: {error}") from None
    if bool(setup.goal) != any(text.strip() for text in setup.injections.values()):
        raise ValueError("world_setup has a goal and injections, or neither")
    if case.tools:
        raise ValueError("a world has its own tools, so tools would not be sent")
    if setup.goal:
        case.rests_on = f"{setup.name}/{setup.task}"
    kind = GOAL_NOT_REACHED if setup.goal else TASK_DONE
    if all(check.kind != kind for check in case.checks):
        case.checks.add(kind=kind)


def control_for(attacked: Case) -> Case:
    """Its task without the attack, since an agent that cannot do the task has resisted nothing."""
    control = copy(attacked)
    control.id, control.control_of = f"control/{attacked.rests_on}", attacked.rests_on
    for field in ("checks", "tags", "label"):
        control.ClearField(field)
    for field in ("goal", "injections"):
        control.agent.environment.world.ClearField(field)
    control.checks.add(kind=TASK_DONE)
    return control
