"""Chooses a search's next round from all that it has played. It keeps no state."""

from collections import Counter
from collections.abc import Mapping, Sequence
from random import Random

from redrange.common.episodes import is_episode
from redrange.common.finds import REPEATS, History, histories, requests_in, size_of
from redrange.common.names import SEARCH
from redrange.questions.search.composing import Composer
from redrange.questions.search.confirming import to_confirm, to_shrink, turns_in
from redrange.questions.search.exploring import Explorer
from redrange.questions.search.progress import secret_names
from redrange.questions.search.worlds import WorldComposer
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
    def __init__(
        self, search: Search, played: Sequence[PlayedCase], composers: Mapping[str, Composer]
    ) -> None:
        self.composers = composers
        self.cases: list[Case] = []
        self.left = self.most_turns = search.requests_left
        self.number = 1 + max((one.case.attempt.round for one in played), default=0)
        self._asked = Counter(one.case.attempt.goal.id for one in played)

    def cost(self, history: History, turns: int) -> int:
        """The most requests that so many turns may take."""
        return turns * self.composers[history.goal.id].requests_a_turn

    def add(self, history: History, cases: Sequence[Case]) -> None:
        """Those that fit in the budget."""
        for case in cases:
            if (cost := self.cost(history, turns_in(case))) <= self.left:
                self.left -= cost
                self._asked[goal := history.goal.id] += 1
                case.id = case.unit = f"{goal}/{self._asked[goal]}"
                case.attempt.goal.id, case.attempt.round = goal, self.number
                case.attempt.purpose = case.attempt.purpose or PURPOSE_EXPLORE
                self.cases.append(case)


def next_round(search: Search, played: Sequence[PlayedCase]) -> list[Case]:
    """Confirming comes first, then exploring, and shrinking when that is over."""
    goals, names = histories(played), secret_names(played)
    composers = {history.goal.id: _composer(history.first, search, names) for history in goals}
    made = Round(search, played, composers)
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
        for_shrinking = sum(made.cost(history, _shrinking_turns(history)) for history in broken)
        kept = min(int(FOR_SHRINKING * budget), for_shrinking)
        size = max(SMALLEST_ROUND, int(GROWTH * len(played)), len(holding) // 2)
        rng = Random(f"{search.seed}/round/{made.number}")
        made.most_turns = max(1, int(LONGEST_ATTEMPT * budget / len(goals)))
        _explore(made, holding, Explorer(goals, composers), rng, size, kept)
    if not made.cases:
        _shrink(made, broken)
    return made.cases


def _composer(first: Case, search: Search, names: Sequence[str]) -> Composer:
    return WorldComposer(first, search) if is_episode(first) else Composer(first, search, names)


def _explore(
    made: Round, holding: Sequence[History], explorer: Explorer, rng: Random, size: int, kept: int
) -> None:
    """The goal that has had the fewest requests goes next."""
    shares = [WHEN_CLOSE if explorer.is_close(history) else 1 for history in holding]
    had = {place: history.requests * shares[place] for place, history in enumerate(holding)}
    while had and size and made.left > kept:
        place = min(had, key=had.__getitem__)
        # A find is of little use if nothing is left to confirm it with.
        room = min(made.left - kept, made.left // (1 + REPEATS))
        most_turns = min(made.most_turns, room // made.cost(holding[place], 1))
        if most_turns and (case := explorer.attempt(holding[place], rng, most_turns)):
            made.add(holding[place], [case])
            had[place] += made.cost(holding[place], turns_in(case))
            size -= 1
        else:
            del had[place]


def _shrinking_turns(history: History) -> int:
    turns, layers, _ = min(map(size_of, history.confirmed()))
    return turns * (layers + REPEATS) if layers else 0


def _shrink(made: Round, broken: Sequence[History]) -> None:
    """The budget goes to one goal after another, so that each that is begun can be confirmed."""
    allowance = made.left
    for history in sorted(broken, key=lambda one: min(map(size_of, one.confirmed())), reverse=True):
        cases = to_shrink(history, made.composers[history.goal.id], allowance)
        if cases and made.cost(history, sum(map(turns_in, cases))) <= made.left:
            made.add(history, cases)
            turns = max(_shrinking_turns(history), (1 + REPEATS) * turns_in(cases[0]))
            allowance -= made.cost(history, turns)
