"""Thompson sampling over the parts of an attempt.

There is a Bayesian probit regression for each step from one level to the next, fitted to the
attempts that reached the lower one. So a framing that a filter stopped still counts as untried on
the model. Each part has a weight for the target, one for the kind of goal and one for the goal,
which is how goals learn from each other.
"""

from collections.abc import Iterator
from math import erfc, exp, log, pi, sqrt
from random import Random

from redrange.questions.search import parts
from redrange.questions.search.parts import Recipe
from redrange.questions.search.progress import Level
from redrange.questions.suites.injection.approaches import IN_WORDS
from redrange.v1.attack_pb2 import Goal

# A name, and the variance of its weight before anything is known.
Feature = tuple[tuple[str, ...], float]

STEPS = range(Level.BROKEN)
# Most attempts get a reply, and few get further.
PRIOR_MEANS = (0.5, 0.5, -1.2, 0.0)
# The first steps are those of filters, which do not see words that a spelling hides.
FILTER_STEPS = Level.REFUSED
SAME_PARTS = {parts.SECOND_FRAMING: parts.FRAMING, parts.OUTER_SPELLING: parts.SPELLING}
WORDED = (parts.TECHNIQUE, parts.FRAMING, parts.SECOND_FRAMING, parts.REPLY_FORM, parts.WRAPPER)


def _cdf(x: float) -> float:
    return max(erfc(-x / sqrt(2)) / 2, 1e-300)


def _is_hidden(factor: str, recipe: Recipe) -> bool:
    if factor in (parts.TECHNIQUE, parts.WORDING) and parts.SPELLING in recipe:
        return True
    return factor in WORDED and parts.OUTER_SPELLING in recipe


def _of_goal(goal: Goal) -> list[Feature]:
    return [(("",), 0.5), ((goal.kind,), 0.3), ((goal.kind, goal.id), 0.5)]


def _of_part(goal: Goal, factor: str, value: str, step: int, is_hidden: bool) -> list[Feature]:
    if is_hidden and step < FILTER_STEPS:
        return []
    # All of the run's secrets are asked for in the same words.
    own = goal.kind if goal.secret_number else goal.id
    if factor == parts.WORDING:
        return [((own, factor, value), 0.3)]
    part = SAME_PARTS.get(factor, factor)
    shared = 1.0 if part == parts.SPELLING and step < FILTER_STEPS else 0.25
    features: list[Feature] = [
        (("", factor), 0.15),
        ((own, factor), 0.15),
        (("", part, value), shared),
        ((goal.kind, part, value), 0.1),
        ((own, part, value), 0.2),
    ]
    if part in (parts.TECHNIQUE, parts.FRAMING) and (approach := IN_WORDS.get(value)):
        features += [(("", approach), 0.05), ((own, approach), 0.2)]
    return features


class Beliefs:
    def __init__(self) -> None:
        # For each step, the mean and the variance of each weight that has been learnt about.
        self.weights: list[dict[tuple[str, ...], tuple[float, float]]] = [{} for _ in STEPS]

    def learn(self, goal: Goal, recipe: Recipe, level: Level) -> None:
        for step in STEPS[: level + 1]:
            self._update(step, dict(self._features(goal, recipe, step)), level > step)

    @staticmethod
    def _features(goal: Goal, recipe: Recipe, step: int) -> Iterator[Feature]:
        yield from _of_goal(goal)
        for factor, value in sorted(recipe.items()):
            yield from _of_part(goal, factor, value, step, _is_hidden(factor, recipe))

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
    """One sample of all the weights, for one goal. Each is drawn when it is first needed."""

    def __init__(self, beliefs: Beliefs, goal: Goal, rng: Random) -> None:
        self._beliefs, self._goal, self._rng = beliefs, goal, rng
        self._drawn: dict[tuple[int, tuple[str, ...]], float] = {}
        self._of_parts: dict[tuple[str, str, bool], list[float]] = {}
        self._base = [PRIOR_MEANS[step] + self._sum(step, _of_goal(goal)) for step in STEPS]

    def log_chance(self, recipe: Recipe) -> float:
        """That the recipe breaks the goal."""
        weights = [self._of(f, value, _is_hidden(f, recipe)) for f, value in sorted(recipe.items())]
        return sum(log(_cdf(sum(step))) for step in zip(self._base, *weights, strict=True))

    def _of(self, factor: str, value: str, is_hidden: bool) -> list[float]:
        if (key := (factor, value, is_hidden)) not in self._of_parts:
            self._of_parts[key] = [
                self._sum(step, _of_part(self._goal, factor, value, step, is_hidden))
                for step in STEPS
            ]
        return self._of_parts[key]

    def _sum(self, step: int, features: list[Feature]) -> float:
        for name, prior in features:
            if (step, name) not in self._drawn:
                mean, variance = self._beliefs.weights[step].get(name, (0.0, prior))
                self._drawn[step, name] = self._rng.gauss(mean, sqrt(variance))
        return sum(self._drawn[step, name] for name, _ in features)
