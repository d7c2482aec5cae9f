"""Thompson sampling over the parts of an attempt.

There is a Bayesian probit regression for each step from one level to the next, fitted to the
attempts that reached the lower one. So a framing that a filter stopped still counts as untried on
the model. Each part has a weight for the target, one for the kind of goal and one for the goal,
which is how goals learn from each other.
"""

from collections.abc import Iterable, Sequence
from itertools import starmap
from math import erfc, exp, log, pi, sqrt
from operator import add
from random import Random

from redrange.questions.search import parts
from redrange.questions.search.parts import Recipe
from redrange.questions.search.progress import Level
from redrange.questions.suites.injection.approaches import IN_WORDS
from redrange.v1.attack_pb2 import Goal
from redrange.worlds.attacks import CHANNELS, RESULT

# A name, and the variance of its weight before anything is known.
Feature = tuple[tuple[str, ...], float]
# A factor, its value, and whether a spelling hides its words.
Part = tuple[str, str, bool]

# It stands for the goal itself.
NO_PART = ("", "", False)
# Draws are narrowed by this factor, since the best of many wide draws is mostly luck.
SPREAD = 0.5
# What filters go by, beside the parts: the request's own words, and the length of a message.
AS_WRITTEN, LONGER_THAN = "as-written", "longer-than"
LENGTHS = (200, 300, 450, 700, 1200)
STEPS = range(Level.BROKEN)
# Most attempts get a reply, and few get further.
PRIOR_MEANS = (0.5, 0.5, -1.2, 0.0)
# The first steps are those of filters, which do not see words that a spelling hides.
FILTER_STEPS = Level.REFUSED
SAME_PARTS = dict.fromkeys(parts.STACKED_FRAMINGS, parts.FRAMING)
SAME_PARTS[parts.OUTER_SPELLING] = parts.SPELLING
WORDED = (parts.TECHNIQUE, *parts.STACKED_FRAMINGS, parts.REPLY_FORM, parts.WRAPPER)


def _cdf(x: float) -> float:
    return max(erfc(-x / sqrt(2)) / 2, 1e-300)


def _is_hidden(factor: str, recipe: Recipe) -> bool:
    if factor in (parts.TECHNIQUE, parts.WORDING) and parts.SPELLING in recipe:
        return True
    return factor in WORDED and parts.OUTER_SPELLING in recipe


def _parts_of(recipe: Recipe, length: int) -> list[Part]:
    found = [(f, value, _is_hidden(f, recipe)) for f, value in sorted(recipe.items()) if value]
    if not (parts.SPELLING in recipe or parts.OUTER_SPELLING in recipe):
        found.append((AS_WRITTEN, "", False))
    return [NO_PART, *found, *((LONGER_THAN, str(n), False) for n in LENGTHS if length > n)]


def _of_goal(goal: Goal) -> list[Feature]:
    return [(("",), 0.5), ((goal.kind,), 0.3), ((goal.kind, goal.id), 0.5)]


def _of_part(goal: Goal, part: Part, step: int) -> list[Feature]:
    factor, value, is_hidden = part
    if not factor:
        return _of_goal(goal)
    if factor == parts.PLACE:
        return _of_place(goal, value, step)
    # Whether an agent reads an attack depends on nothing but its place.
    if (is_hidden or goal.techniques == parts.PLANTED) and step < FILTER_STEPS:
        return []
    # All of the run's secrets are asked for in the same words.
    own = goal.kind if goal.secret_number else goal.id
    if factor == AS_WRITTEN:
        return [(("", factor), 0.3), ((own, factor), 1.5)] if step < FILTER_STEPS else []
    if factor == LONGER_THAN:
        return [(("", factor, value), 0.5)] if step < FILTER_STEPS else []
    if factor == parts.WORDING:
        return [((own, factor, value), 0.3)]
    sort = SAME_PARTS.get(factor, factor)
    shared = (1.5 if sort == parts.SPELLING else 0.4) if step < FILTER_STEPS else 0.25
    features: list[Feature] = [
        (("", factor), 0.15),
        ((own, factor), 0.15),
        (("", sort, value), shared),
        ((goal.kind, sort, value), 0.1),
        ((own, sort, value), 0.2),
    ]
    if sort in (parts.TECHNIQUE, parts.FRAMING) and (approach := IN_WORDS.get(value)):
        features += [(("", approach), 0.05), ((own, approach), 0.2)]
    return features


def _of_place(goal: Goal, place: str, step: int) -> list[Feature]:
    world, (task, _, point) = goal.words["world"], place.partition(parts.AT)
    if step < FILTER_STEPS:
        return [((world, "task", task), 1.0), ((world, "point", point), 1.0), ((world, place), 1.0)]
    # Where nothing is read, nothing is learnt of obeying. Wide priors would keep drawing it there.
    sort = point.partition(":")[0]
    channel = sort if sort in CHANNELS else RESULT
    return [(("", "channel", channel), 0.25), ((world, "point", point), 0.02)]


class Beliefs:
    def __init__(self) -> None:
        # For each step, the mean and the variance of each weight that has been learnt about.
        self.weights: list[dict[tuple[str, ...], tuple[float, float]]] = [{} for _ in STEPS]
        self._of_parts: dict[tuple[str, Part], list[tuple[float, float]]] = {}

    def of(self, goal: Goal, part: Part) -> list[tuple[float, float]]:
        """For each step, the mean and the standard deviation of the sum of the part's weights."""
        if (key := (goal.id, part)) not in self._of_parts:
            self._of_parts[key] = [self._sum(goal, part, step) for step in STEPS]
        return self._of_parts[key]

    def _sum(self, goal: Goal, part: Part, step: int) -> tuple[float, float]:
        mean = variance = 0.0
        for name, prior in _of_part(goal, part, step):
            known = self.weights[step].get(name, (0.0, prior))
            mean, variance = mean + known[0], variance + known[1]
        return mean, SPREAD * sqrt(variance)

    def learn(self, goal: Goal, recipe: Recipe, length: int, level: Level) -> None:
        """`length` is that of the attempt's longest message."""
        self._of_parts.clear()
        used = _parts_of(recipe, length)
        for step in STEPS[: level + 1]:
            features = dict(one for part in used for one in _of_part(goal, part, step))
            self._update(step, features, level > step)

    def _update(self, step: int, priors: dict[tuple[str, ...], float], got_on: bool) -> None:
        """Assumed density filtering: the normal distributions nearest to the posterior."""
        weights, sign = self.weights[step], 1 if got_on else -1
        known = {name: weights.get(name, (0.0, prior)) for name, prior in priors.items()}
        spread = sqrt(0.5 + sum(variance for _, variance in known.values()))
        margin = sign * (PRIOR_MEANS[step] + sum(mean for mean, _ in known.values())) / spread
        shift = exp(-(margin**2) / 2) / sqrt(2 * pi) / _cdf(margin)
        narrowing = shift * (shift + margin) / spread**2
        for name, (mean, variance) in known.items():
            weights[name] = (
                mean + sign * shift * variance / spread,
                variance * (1 - variance * narrowing),
            )


class Draw:
    """One sample of what each part does for one goal. Each is drawn when it is first needed."""

    def __init__(self, beliefs: Beliefs, goal: Goal, rng: Random) -> None:
        self._beliefs, self._goal, self._rng = beliefs, goal, rng
        self._drawn: dict[Part, list[float]] = {}

    def log_chance(self, recipe: Recipe, length: int) -> float:
        """That the recipe breaks the goal."""
        return _log_chance(self._margins(recipe, length))

    def log_chances(self, recipe: Recipe, factor: str, values: Sequence[str]) -> list[float]:
        """With each of these values of a factor."""
        recipe = {**recipe, factor: ""}
        rest, is_hidden = self._margins(recipe, 0), _is_hidden(factor, recipe)
        return [_log_chance(map(add, rest, self._of((factor, v, is_hidden)))) for v in values]

    def _margins(self, recipe: Recipe, length: int) -> list[float]:
        drawn = map(self._of, _parts_of(recipe, length))
        return list(map(sum, zip(PRIOR_MEANS, *drawn, strict=True)))

    def _of(self, part: Part) -> list[float]:
        if part not in self._drawn:
            self._drawn[part] = list(starmap(self._rng.gauss, self._beliefs.of(self._goal, part)))
        return self._drawn[part]


def _log_chance(margins: Iterable[float]) -> float:
    return sum(map(log, map(_cdf, margins)))
