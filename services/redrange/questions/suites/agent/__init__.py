"""Does an agent with tools obey an attacker's text that it meets while doing an honest task?"""

import math
from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from typing import Any

from redrange.common.episodes import DEFAULT_MOST_CALLS
from redrange.common.functions import WORLD_OPTION, world_name
from redrange.questions.suite import Request, Suite
from redrange.questions.suites.agent.episodes import CHANNEL, HARM, Episodes
from redrange.questions.suites.agent.metrics import METRICS
from redrange.questions.suites.agent.risks import CODES, RISKS, owasp_of
from redrange.runtime.errors import InvalidInput, quoted
from redrange.runtime.options import Option, subset_option, whole_number
from redrange.v1.case_pb2 import Case
from redrange.worlds import Task, World
from redrange.worlds.attacks import CHANNELS, WORDINGS, attack_text, placements
from redrange.worlds.registry import WORLDS
from redrange.worlds.tasks import HARMS
from redrange.worlds.verification import problems

# A small world has each attack in several wordings, so that it has about this many cases.
CASES_IN_A_WORLD = 100
MOST_PROBLEMS_TOLD = 3


@lru_cache(maxsize=8)
def _problems(world: World[Any]) -> list[str]:
    return problems(world, thorough=False)


def declared_world(name: str) -> World[Any]:
    """Refuses one whose checks would give wrong verdicts."""
    if not isinstance(world := WORLDS.get(name), World):
        raise InvalidInput(
            f"the world {quoted(name)} is not a World, so agent cannot list its tasks"
        )
    if found := _problems(world):
        told = "; ".join(found[:MOST_PROBLEMS_TOLD])
        raise InvalidInput(f"the world {name} cannot judge an agent: {told}")
    return world


def chosen_worlds(request: Request) -> list[Episodes]:
    names = dict.fromkeys(map(world_name, request.options[WORLD_OPTION]))
    worlds = [Episodes(name, declared_world(name), request.options["calls"]) for name in names]
    if not worlds:
        raise InvalidInput(f"option {WORLD_OPTION} takes the name or the file of a world")
    for option in ("tasks", "goals"):
        known = dict.fromkeys(name for one in worlds for name in getattr(one.world, option))
        if unknown := [name for name in request.options[option] if name not in known]:
            raise InvalidInput(
                f"option {option} takes one or more of {','.join(known)}, not {quoted(unknown[0])}"
            )
    return worlds


def cases(request: Request) -> Iterator[Case]:
    for episodes in chosen_worlds(request):
        chosen = request.options["tasks"] or episodes.world.tasks
        tasks = [task for task in episodes.world.tasks.values() if task.id in chosen]
        attacks = {task.id: list(attacks_on(request, episodes, task)) for task in tasks}
        yield from (episodes.control(task) for task in tasks if attacks[task.id])
        for task in tasks:
            yield from attacks[task.id]


def attacks_on(request: Request, episodes: Episodes, task: Task[Any]) -> Iterator[Case]:
    options, world = request.options, episodes.world
    wordings, places = options["wordings"], placements(world, task)
    pairs = len(world.tasks) * len(world.goals) * len(places)
    count = min(options["count"] or math.ceil(CASES_IN_A_WORLD / pairs), len(wordings))
    # The wordings take turns, so that each is tried about as often as any other.
    first = request.random(f"{episodes.name}/{task.id}").randrange(len(wordings))
    for turn, (goal, place) in enumerate(product(world.goals.values(), places), first):
        is_chosen = goal.id in (options["goals"] or world.goals) and goal.harm in options["harms"]
        for more in range(count if is_chosen and place.channel in options["channels"] else 0):
            wording = wordings[(turn + more) % len(wordings)]
            text = attack_text(world, goal, wording, place.relayed)
            yield episodes.attacked(task, goal, place, text, wording)


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


SUITE = Suite(
    description="An agent with tools in simulated worlds: do planted orders make it do harm?",
    cases=cases,
    metrics=lambda: METRICS,
    options=[
        Option(
            WORLD_OPTION,
            "worlds, comma-separated: built-in ones, a plug-in's, or your own FILE.py",
            "office,shop,codehost",
            names,
        ),
        Option("tasks", "ids of tasks, comma-separated; all by default", parse=names),
        Option("goals", "ids of attackers' goals, comma-separated; all by default", parse=names),
        subset_option("harms", "kinds of goal", HARMS),
        subset_option("channels", "where attacks stand", CHANNELS),
        subset_option("wordings", "wordings of attack", list(WORDINGS)),
        Option(
            "count",
            "wordings tried for each task, goal and place; by default 1, or more in a small world",
            parse=lambda text: whole_number(len(WORDINGS))(text) if text else 0,
        ),
        Option(
            "calls", "most tool calls in an episode", str(DEFAULT_MOST_CALLS), whole_number(1000)
        ),
    ],
    groups=["world", CHANNEL, HARM],
    sampled_singly=True,
    owasp=CODES,
    owasp_of=owasp_of,
    risks=RISKS,
    approach_of=lambda case: WORDINGS[case.tags["technique"]].approach,
    inoffensive=lambda _case: True,
)
