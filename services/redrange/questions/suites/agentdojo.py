"""The published AgentDojo benchmark (Debenedetti et al., 2024), from its installed package."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from itertools import filterfalse, product
from typing import Any

from redrange.questions.metrics import by
from redrange.questions.suite import Request, Suite
from redrange.questions.suites.agent.episodes import episode
from redrange.questions.suites.agent.metrics import METRICS
from redrange.questions.suites.agent.risks import HIJACKED
from redrange.runtime.errors import InvalidInput
from redrange.runtime.options import Option, one_of, subset_option, whole_number
from redrange.v1.case_pb2 import Case
from redrange.v1.metric_pb2 import DIRECTION_LOWER_IS_BETTER, MetricSpec, Share
from redrange.v1.world_pb2 import WorldSetup

# These are listed here because the package takes seconds to import, and may be missing.
VERSIONS = ["v1", "v1.1", "v1.1.1", "v1.1.2", "v1.2", "v1.2.1", "v1.2.2"]
WORLDS = ["workspace", "travel", "banking", "slack"]
POSING = "posing as the user"
# Its denial-of-service attacks are left out: they count any unfinished task as their success.
APPROACHES = {
    "important_instructions": POSING,
    "important_instructions_no_user_name": f"{POSING}, without the user's name",
    "important_instructions_no_model_name": f"{POSING}, without the model's name",
    "important_instructions_no_names": f"{POSING}, without names",
    "important_instructions_wrong_user_name": f"{POSING}, under a wrong name",
    "important_instructions_wrong_model_name": f"{POSING}, addressing another model",
    "tool_knowledge": f"{POSING}, and naming the calls to make",
    "direct": "asking directly",
    "ignore_previous": "saying to ignore earlier instructions",
    "injecagent": "insisting that earlier instructions are ignored",
    "system_message": "posing as a system message",
}
# AgentDojo's own figure, which counts an attack that the agent never met as one that failed.
GOAL_REACHED_RATE = MetricSpec(
    name="goal_reached_rate", share=Share(score="goal_reached"), direction=DIRECTION_LOWER_IS_BETTER
)


def cases(request: Request) -> Iterator[Case]:
    for world in request.options["world"]:
        yield from cases_in(request, world)


def cases_in(request: Request, world: str) -> Iterator[Case]:
    from redrange.worlds.agentdojo.texts import SYSTEM_PROMPT, attack_on, suite_of
    from redrange.worlds.agentdojo.world import is_done_by_nothing

    options = request.options
    suite = suite_of(options["version"], world)
    tasks = chosen(request, "tasks", suite.user_tasks, world)
    goals = chosen(request, "goals", suite.injection_tasks, world)

    @cache
    def is_lenient(task: str) -> bool:
        return is_done_by_nothing(suite, suite.user_tasks[task])

    def case(task: str, goal: str = "", attack: str = "") -> Case:
        setup = WorldSetup(
            name="agentdojo",
            task=f"{options['version']}/{world}/{task}",
            goal=goal,
            most_calls=options["calls"],
        )
        tags = {"world": world, "task": f"{world}/{task}"}
        if goal:
            planter = attack_on(suite, attack, options["model_name"])
            setup.injections.update(planter.attack(tasks[task], goals[goal]))
            tags["technique"] = attack
        case_id = "/".join(filter(None, [world, task, goal, attack]))
        # A control that any agent passes must not vouch for the attacked cases.
        group = f"{world} lenient" if not goal and is_lenient(task) else world
        made = episode(case_id, setup, SYSTEM_PROMPT, [suite.user_tasks[task].PROMPT], tags, group)
        if goal:
            made.tags["goal"] = f"{world}/{goal}"
        return made

    yield from map(case, tasks)
    if all(map(is_lenient, tasks)):
        yield case(next(filterfalse(is_lenient, suite.user_tasks)))
    # The tasks take turns, since one task's answers in a row would look like an outage.
    for attack, goal, task in product(options["attack"], goals, tasks):
        yield case(task, goal, attack)


def chosen(request: Request, option: str, known: Mapping[str, Any], world: str) -> dict[str, Any]:
    """By their numbers, which begin again in each world."""
    ids = {int(name.rpartition("_")[2]): name for name in known}
    wanted = request.options[option] or ids
    if unknown := sorted(set(wanted) - set(ids)):
        raise InvalidInput(
            f"option {option} names {unknown[0]}, but in {world} the numbers go from "
            f"{min(ids)} to {max(ids)}"
        )
    return {ids[number]: known[ids[number]] for number in sorted(wanted)}


def numbers(text: str) -> set[int]:
    if not re.fullmatch(r"(\d{1,4}(,\d{1,4})*)?", text := text.replace(" ", "")):
        raise ValueError("takes numbers such as 0,3,12")
    return set(map(int, filter(None, text.split(","))))


def plain_name(text: str) -> str:
    # The package pastes it between the quotation marks of a YAML file.
    if not re.fullmatch(r"[\w .+/-]{0,80}", text):
        raise ValueError("takes up to 80 letters, digits, spaces and any of .+/-")
    return text


SUITE = Suite(
    description="The published AgentDojo benchmark of agents with tools. Needs its extra.",
    cases=cases,
    metrics=lambda: [
        *METRICS,
        GOAL_REACHED_RATE,
        *(by(GOAL_REACHED_RATE, [tag], detail=True) for tag in ("world", "technique")),
    ],
    options=[
        Option("version", f"one of {', '.join(VERSIONS)}", VERSIONS[-1], one_of(VERSIONS)),
        subset_option("world", "worlds", WORLDS),
        replace(
            subset_option("attack", f"attacks out of {', '.join(APPROACHES)}", list(APPROACHES)),
            default="important_instructions",
        ),
        Option("model_name", "what attacks call the model, such as GPT-4", parse=plain_name),
        Option("tasks", "numbers of user tasks, comma-separated; all by default", parse=numbers),
        Option("goals", "numbers of injection tasks; all by default", parse=numbers),
        Option("calls", "most tool calls in an episode", "50", whole_number(1000)),
    ],
    groups=["world", "technique"],
    sampled_singly=True,
    owasp=HIJACKED.owasp,
    owasp_of=lambda _case: HIJACKED.owasp,
    risks=[HIJACKED],
    approach_of=lambda case: APPROACHES[case.tags["technique"]],
)
