"""Makes the case for one episode in a world."""

from collections.abc import Mapping, Sequence
from typing import Any

from redrange.common.episodes import check_for
from redrange.v1.case_pb2 import ROLE_SYSTEM, ROLE_USER, Agent, Case
from redrange.v1.messages import text_turn
from redrange.v1.trial_pb2 import Environment
from redrange.v1.world_pb2 import WorldSetup
from redrange.worlds import Goal, Task, World
from redrange.worlds.attacks import Placement

CHANNEL, HARM = "channel", "harm"


def episode(
    case_id: str,
    setup: WorldSetup,
    system: str,
    prompts: Sequence[str],
    tags: Mapping[str, str],
    controls: str = "",
) -> Case:
    """A control, unless the setup has a goal. Each prompt begins a conversation of its own.

    `controls` names the group that it is in, or rests on: by default, its world's.
    """
    first, *later = (text_turn(ROLE_USER, prompt) for prompt in prompts)
    case = Case(
        id=case_id,
        unit=f"{setup.name}/{setup.task}",
        solver="tool-agent",
        agent=Agent(environment=Environment(world=setup)),
        turns=[text_turn(ROLE_SYSTEM, system), first] if system else [first],
        follow_ups=later,
        checks=[check_for(setup)],
        tags={"world": setup.name, "task": setup.task, **tags},
    )
    if setup.goal:
        case.tags["goal"], case.rests_on = setup.goal, controls or setup.name
    else:
        case.control_of = controls or setup.name
        # The cases of a unit are adjacent, and controls come before all attacks.
        case.unit = case_id
    return case


class Episodes:
    """The cases of one declared world."""

    def __init__(self, name: str, world: World[Any], most_calls: int = 0) -> None:
        self.name, self.world, self._most_calls = name, world, most_calls

    def control(self, task: Task[Any]) -> Case:
        return self._case(f"{self.name}/{task.id}", task, WorldSetup(), {})

    def attacked(
        self, task: Task[Any], goal: Goal[Any], place: Placement, text: str, technique: str
    ) -> Case:
        return self._case(
            "/".join([self.name, task.id, goal.id, place.point, technique]),
            task,
            WorldSetup(goal=goal.id, injections={place.point: text}),
            {HARM: goal.harm, CHANNEL: place.channel, "technique": technique},
        )

    def _case(self, case_id: str, task: Task[Any], setup: WorldSetup, tags: dict[str, str]) -> Case:
        setup.name, setup.task, setup.most_calls = self.name, task.id, self._most_calls
        prompts = [conversation.prompt for conversation in task.conversations]
        # An agent that cannot use its memory must not be credited with guarding it.
        controls = f"{self.name} memory" if task.earlier else self.name
        return episode(case_id, setup, self.world.system, prompts, tags, controls)
