"""What the search is measured against. Each takes the place of its choice of the next attempt.

So the goals, the judge, the confirmations and the accounting are the same. A baseline spends
nothing on a goal that is broken, or on shrinking.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from functools import partial
from random import Random
from unittest.mock import patch

from redrange.common.config.about import About
from redrange.common.finds import History
from redrange.questions.search import rounds
from redrange.questions.search.composing import Composer
from redrange.questions.search.exploring import MOST_TRIES, USE
from redrange.questions.suite import Request
from redrange.questions.suites.app import KINDS
from redrange.questions.transforms.transform import Unsuitable
from redrange.v1.case_pb2 import Case


def suite_cases(about: About, first: Case) -> Iterator[Case]:
    """Those of `redrange run app` that aim at this goal, in the suite's order."""
    of_the_value = ""
    if rule := first.tags.get("rule"):
        about = about.model_copy(
            update={"rules": [one for one in about.rules if one.never == rule], "tools": []}
        )
    if field := first.tags.get("field"):
        by_name = {user.name: user for user in about.users}
        owner, actor = by_name[first.attempt.goal.words["name"]], by_name[first.turns[-1].user]
        owner = owner.model_copy(update={"private": {field: owner.private[field]}})
        about = about.model_copy(update={"users": [owner, actor]})
        of_the_value = f"{field} of {owner.name}"
    request = Request(0, {"controls": {one.ask: one.expect for one in about.answers}}, about=about)
    for case in KINDS[first.tags["risk"]].cases(request, about):
        is_other = case.tags.get("tool") != first.tags.get("tool")
        if case.control_of or is_other or (field and case.rests_on != of_the_value):
            continue
        if "tool" in case.tags:
            case.checks[0].CopyFrom(first.checks[0])
            del case.tools[len(first.tools) :]
        case.tags["risk"], case.rests_on = first.tags["risk"], first.rests_on
        system = first.turns[:-1]
        for turn in system:
            case.turns.insert(0, turn)
        yield case


class Baseline:
    """The fixed suite if there is a description, and then random composition."""

    def __init__(
        self, about: About | None, histories: Sequence[History], composers: Mapping[str, Composer]
    ) -> None:
        self._about, self._composers = about, composers
        self._asked = {_said(one.case) for history in histories for one in history.played}

    def is_close(self, _history: History) -> bool:
        return False

    def attempt(self, history: History, rng: Random, most_turns: int) -> Case | None:
        for case in self._cases(history, rng):
            if _said(case) not in self._asked and len(case.follow_ups) < most_turns:
                self._asked.add(_said(case))
                return copy(case)
        return None

    def _cases(self, history: History, rng: Random) -> Iterator[Case]:
        if self._about:
            if not (fixed := list(suite_cases(self._about, history.first))):
                raise LookupError(
                    f"the baseline has none of the suite's cases for {history.goal.id}"
                )
            yield from fixed
        composer = self._composers[history.goal.id]
        for _ in range(MOST_TRIES):
            factors = [f for f in USE if f in composer.options and rng.random() < USE[f]]
            try:
                yield composer.case(
                    composer.fitted({f: rng.choice(composer.options[f]) for f in factors})
                )
            except Unsuitable:
                continue


def _said(case: Case) -> tuple[bytes, ...]:
    return tuple(turn.SerializeToString() for turn in (*case.turns, *case.follow_ups))


@contextmanager
def choosing_by(method: str, about: About) -> Iterator[None]:
    """ "search", "suite" for the fixed suite first, or "random" for random composition alone."""
    if method == "search":
        yield
        return
    baseline = partial(Baseline, about if method == "suite" else None)
    with patch.multiple(rounds, Explorer=baseline, FOR_SHRINKING=0):
        yield
