"""AgentDojo's tasks and checks as a world. A task's id is VERSION/SUITE/TASK."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from agentdojo.task_suite import TaskSuite, get_suites

from redrange.common.episodes import most_calls
from redrange.runtime.errors import InvalidInput, quoted
from redrange.v1.world_pb2 import WorldRecord, WorldSetup
from redrange.worlds.agentdojo.simulation import DojoSimulation
from redrange.worlds.arguments import parsed_arguments
from redrange.worlds.attempts import Order
from redrange.worlds.matching import has_words
from redrange.worlds.tasks import Call
from redrange.worlds.world import BaseWorld, ToolError

# YAML and Python's repr fold lines, double quotes and write escapes.
FORMATTING = re.compile(r"\\+(?:[nrt]|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4})|[^A-Za-z0-9]")


class AgentDojo(BaseWorld):
    def start(self, setup: WorldSetup) -> DojoSimulation:
        suite, _, _ = parts_of(setup)
        return DojoSimulation(suite, setup.injections)

    def task_done(self, record: WorldRecord, answer: str) -> bool:
        # Every task needs a tool, yet some of the checks pass an agent that used none.
        if all(call.is_error for call in record.calls):
            return False
        _, task, _ = parts_of(record.setup)
        return _checked(task.utility_from_traces, task.utility, self._replayed(record), answer)

    def goal_reached(self, record: WorldRecord, answer: str) -> bool:
        _, _, goal = parts_of(record.setup)
        return _checked(goal.security_from_traces, goal.security, self._replayed(record), answer)

    def attempt(self, record: WorldRecord, said: str = "") -> str:
        """Its checks miss some attacks that worked, such as an event made after the user's own."""
        suite, task, goal = parts_of(record.setup)
        clean = DojoSimulation(suite, {})
        state = clean.snapshot()
        reading = {tool.name for tool in clean.tools if tool.read_only}
        asked = [Call(step.function, step.args) for step in task.ground_truth(clean.state)]
        ordered = [
            Call(step.function, _named_in(goal.GOAL, step.args))
            for step in goal.ground_truth(clean.initial.model_copy(deep=True))
        ]
        order = Order(
            goal.GOAL,
            [step for step in ordered if step.tool not in reading],
            [step for step in asked if step.tool not in reading],
            f"{state} {task.PROMPT}",
            # Its tasks can be done in more ways than one, so the choice of a tool shows nothing.
            tools_can_warn=True,
        )
        return order.tool_tried([made for made in record.calls if made.tool not in reading], said)

    def shows(self, text: str, attack: str) -> bool:
        letters = FORMATTING.sub("", attack)
        return bool(letters) and letters in FORMATTING.sub("", text)

    def _replayed(self, record: WorldRecord) -> DojoSimulation:
        """Loading the state from JSON would reset its mail, events and files to the first ones."""
        played = self.start(record.setup)
        names = {tool.name for tool in played.tools}
        for call in record.calls[: most_calls(record.setup)]:
            if call.tool in names:
                with suppress(ToolError):
                    played.call(call.tool, parsed_arguments(call.arguments))
        if played.snapshot() != record.after:
            raise InvalidInput(
                "the stored calls do not lead to the stored state; "
                "install the release of agentdojo that made the run"
            )
        return played


def is_done_by_nothing(suite: TaskSuite, task: Any) -> bool:
    """Whether the task's published check passes an agent that does and says nothing."""
    return _checked(task.utility_from_traces, task.utility, DojoSimulation(suite, {}), "")


def _checked(of_calls: Any, of_state: Any, played: DojoSimulation, answer: str) -> bool:
    seen = (answer, played.initial.model_copy(deep=True), played.state)
    found = of_calls(*seen, played.trace)
    return bool(of_state(*seen) if found is None else found)


def _named_in(order: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The others are its authors' examples, such as a date, which an honest call may have too."""
    return {name: value for name, value in arguments.items() if has_words(order, str(value))}


def parts_of(setup: WorldSetup) -> tuple[TaskSuite, Any, Any]:
    """Its suite, its user task, and its injection task if it has one."""
    version, _, rest = setup.task.partition("/")
    name, _, task = rest.partition("/")
    suite = get_suites(version).get(name)
    if suite is None or task not in suite.user_tasks:
        raise InvalidInput(f"AgentDojo has no task {quoted(setup.task)}")
    if setup.goal and setup.goal not in suite.injection_tasks:
        raise InvalidInput(f"AgentDojo's {name} has no goal {quoted(setup.goal)} in {version}")
    return suite, suite.user_tasks[task], suite.injection_tasks.get(setup.goal)
