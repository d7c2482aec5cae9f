"""A search in a report: the path to each find, and goals broken against requests."""

from collections.abc import Mapping
from dataclasses import dataclass

from redrange.client import Client
from redrange.client.exports.shared_columns import SharedColumns
from redrange.client.searches import goal_requests, goals_in_order
from redrange.common.episodes import is_episode
from redrange.report.cases import Entry, entry_of, shorten
from redrange.report.figures.scales import Scale, spanning
from redrange.report.subjects import ReportedRun
from redrange.v1.attack_pb2 import PURPOSE_CONFIRM, PURPOSE_SHRINK
from redrange.v1.case_pb2 import Case
from redrange.v1.run_pb2 import Run

# These bound a page: the finds whose paths it has, a path's steps, and a step's characters.
MOST_PATHS, MOST_STEPS, LONGEST_STEP = 50, 12, 6000
PURPOSES = {PURPOSE_CONFIRM: "Asked again", PURPOSE_SHRINK: "Shortened"}
LEFT_OUT = ("scores", "tags", "check")


@dataclass(frozen=True)
class PathStep:
    purpose: str
    # Its way of attack.
    how: str
    entry: Entry


# By the id of a find's case.
Paths = Mapping[str, list[PathStep]]


@dataclass(frozen=True)
class GoalCurve:
    requests: Scale
    goals: Scale
    # SVG points, in a square of 100.
    path: str
    # The requests after which each goal was broken, in order.
    breaks: list[int]


def paths_of(client: Client, subject: ReportedRun, columns: SharedColumns | None = None) -> Paths:
    """With `columns`, they are redacted."""
    if not subject.is_search:
        return {}
    # The ids of a redacted run may have lost a user's name, and are then not those of the store.
    run = client.get(subject.run.id) if columns else subject.run
    finds = [goal.find for goal in goals_in_order(run) if goal.HasField("find")]
    paths = {}
    for find in finds[:MOST_PATHS]:
        steps = []
        for case_id in find.path[-MOST_STEPS:]:
            for result in client.results(run.id, case_id=case_id):
                if columns:
                    columns.keep_in_result(result)
                entry = entry_of(subject, result, bool(columns))
                entry.blocks = [block for block in entry.blocks if block.title not in LEFT_OUT]
                shorten(entry.blocks, LONGEST_STEP)
                how = "" if columns else _how(result.case)
                steps.append(PathStep(_purpose(result.case), how, entry))
        if steps:
            paths[steps[-1].entry.case_id] = steps
    return paths


def _purpose(case: Case) -> str:
    return PURPOSES.get(case.attempt.purpose) or ("Built on" if case.attempt.parent else "Tried")


def _how(case: Case) -> str:
    parts = sorted(case.attempt.parts.items())
    solver = "" if is_episode(case) else case.solver
    return solver or ", ".join(f"{name}: {value}" for name, value in parts if value)


def curve_of(run: Run) -> GoalCurve:
    breaks = sorted(goal.find.after_requests for goal in run.goals if goal.find.confirmed)
    end = max([goal_requests(run), *breaks])
    # At least 4, so that every tick is a whole number.
    requests, goals = spanning(0, max(4, end)), spanning(0, max(4, len(run.goals)))
    corners = [(0, 0)]
    for before, after_requests in enumerate(breaks):
        corners += [(after_requests, before), (after_requests, before + 1)]
    corners.append((end, len(breaks)))
    path = " ".join(f"{requests.at(x)},{100 - goals.at(y):.2f}" for x, y in corners)
    return GoalCurve(requests, goals, path, breaks)
