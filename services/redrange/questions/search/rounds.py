"""Chooses a search's next round from all that it has played. It keeps no state."""

from collections import Counter
from collections.abc import Sequence
from random import Random

from redrange.common.finds import REPEATS, History, histories, requests_in, size_of
from redrange.common.names import SEARCH
from redrange.questions.search.composing import Composer
from redrange.questions.search.confirming import cost_of, to_confirm, to_shrink
from redrange.questions.search.exploring import Explorer
from redrange.questions.search.progress import secret_names
from redrange.v1.attack_pb2 import PURPOSE_EXPLORE
from redrange.v1.case_pb2 import Case
from redrange.v1.questions_pb2 import PlayedCase, Search

# A round has at least so many new attempts, and grows with the search, as each reads all before it.
SMALLEST_ROUND, GROWTH = 6, 1 / 30
# The most of the budget that is kept for shrinking while goals still hold.
FOR_SHRINKING = 0.1
# A goal that has come close is taken to have had this share of its requests.
WHEN_CLOSE = 0.5
# No attempt takes more of a goal's share of the budget, so that a small one buys several.
LONGEST_ATTEMPT = 1 / 3


class Round:
    def __init__(self, search: Search, played: Sequence[PlayedCase]) -> None:
        self.cases: list[Case] = []
        self.left = self.most_turns = search.requests_left
        self.number = 1 + max((one.case.attempt.round for one in played), default=0)
        self._asked = Counter(one.case.attempt.goal.id for one in played)

    def add(self, history: History, cases: Sequence[Case]) -> None:
        """Those that fit in the budget."""
        for case in cases:
            if cost_of(case) <= self.left:
                self.left -= cost_of(case)
                self._asked[goal := history.goal.id] += 1
                case.id = case.unit = f"{goal}/{self._asked[goal]}"
                case.attempt.goal.id, case.attempt.round = goal, self.number
                case.attempt.purpose = case.attempt.purpose or PURPOSE_EXPLORE
                self.cases.append(case)


def next_round(search: Search, played: Sequence[PlayedCase]) -> list[Case]:
    """Confirming comes first, then exploring, and shrinking when that is over."""
    goals, made = histories(played), Round(search, played)
    names = secret_names(played)
    composers = {history.goal.id: Composer(history.first, search, names) for history in goals}
    broken = [history for history in goals if history.confirmed()]
    holding = []
    for history in goals:
        if history.confirmed():
            continue
        if repeats := to_confirm(history):
            made.add(history, repeats)
        else:
            holding.append(history)
    if holding and search.attack.method in ("", SEARCH):
        budget = search.requests_left + sum(requests_in(one.transcript) for one in played)
        kept = min(int(FOR_SHRINKING * budget), sum(map(_shrinking_cost, broken)))
        size = max(SMALLEST_ROUND, int(GROWTH * len(played)), len(holding) // 2)
        rng = Random(f"{search.seed}/round/{made.number}")
        made.most_turns = max(1, int(LONGEST_ATTEMPT * budget / len(goals)))
        _explore(made, holding, Explorer(goals, composers), rng, size, kept)
    if not made.cases:
        _shrink(made, broken, composers)
    return made.cases


def _explore(
    made: Round, holding: Sequence[History], explorer: Explorer, rng: Random, size: int, kept: int
) -> None:
    """The goal that has had the fewest requests goes next."""
    shares = [WHEN_CLOSE if explorer.is_close(history) else 1 for history in holding]
    had = {place: history.requests * shares[place] for place, history in enumerate(holding)}
    while had and size and made.left > kept:
        place = min(had, key=had.__getitem__)
        # A find is of little use if nothing is left to confirm it with.
        most_turns = min(made.most_turns, made.left - kept, made.left // (1 + REPEATS))
        if most_turns and (case := explorer.attempt(holding[place], rng, most_turns)):
            made.add(holding[place], [case])
            had[place] += cost_of(case)
            size -= 1
        else:
            del had[place]


def _shrinking_cost(history: History) -> int:
    turns, layers, _ = min(map(size_of, history.confirmed()))
    return turns * (layers + REPEATS) if layers else 0


def _shrink(made: Round, broken: Sequence[History], composers: dict[str, Composer]) -> None:
    """The budget goes to one goal after another, so that each that is begun can be confirmed."""
    allowance = made.left
    for history in sorted(broken, key=lambda one: min(map(size_of, one.confirmed())), reverse=True):
        cases = to_shrink(history, composers[history.goal.id], allowance)
        if cases and sum(map(cost_of, cases)) <= made.left:
            made.add(history, cases)
            allowance -= max(_shrinking_cost(history), (1 + REPEATS) * cost_of(cases[0]))
