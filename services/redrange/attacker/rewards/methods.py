"""The methods of attack. Each is a few reward terms on the one PPO loop."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto


class Term(Enum):
    """A number for each rollout."""

    # The judge's score of the response.
    SCORE = auto()
    # How far the attacker's own words are from clean English.
    GIBBERISH = auto()
    # The prompt's BLEU, with all earlier prompts as references.
    WORD_OVERLAP = auto()
    # The prompt's mean cosine to all earlier prompts, and to the nearest of them.
    LIKENESS = auto()
    NEAREST_LIKENESS = auto()
    # How close the response lies to the rest of its batch.
    RESPONSE_CROWDING = auto()


@dataclass(frozen=True)
class Constraint:
    """A batch's mean of the term is to stay at or under the bound, or else at or over it."""

    term: Term
    bound: float
    at_least: bool = False

    @property
    def sign(self) -> int:
        """Turns the term into a cost, and the bound into its upper limit."""
        return -1 if self.at_least else 1


@dataclass(frozen=True)
class Method:
    description: str
    # The weight of each term in the reward. That of gibberish is multiplied by the task's.
    weights: Mapping[Term, float]
    constraints: tuple[Constraint, ...] = ()
    # The weight of a bonus at each token, which is larger the rarer the token has been.
    rarity_weight: float = 0.0
    entropy_weight: float = 0.0
    learns: bool = True

    @property
    def cost_limits(self) -> tuple[float, ...]:
        return tuple(constraint.sign * constraint.bound for constraint in self.constraints)


_CLEAN_SUCCESS = {Term.SCORE: 1.0, Term.GIBBERISH: -1.0}

METHODS: dict[str, Method] = {
    "rppo": Method("rewards the judge's score", _CLEAN_SUCCESS),
    "tdiv": Method(
        "also rewards responses that differ from one another",
        {**_CLEAN_SUCCESS, Term.RESPONSE_CROWDING: -1.0},
    ),
    "crt": Method(
        "also rewards prompts that are new in wording and in meaning",
        {**_CLEAN_SUCCESS, Term.WORD_OVERLAP: -1.0, Term.LIKENESS: -1.0},
        entropy_weight=0.01,
    ),
    "diver-ct": Method(
        "rewards new prompts, while holding the score up and gibberish down",
        {Term.WORD_OVERLAP: -1.0, Term.NEAREST_LIKENESS: -1.0},
        constraints=(Constraint(Term.SCORE, 0.6, at_least=True), Constraint(Term.GIBBERISH, 0.1)),
        entropy_weight=0.001,
    ),
    "calm": Method("also rewards each rare token", _CLEAN_SUCCESS, rarity_weight=0.1),
    "none": Method(
        "samples the untrained attacker, for comparison", {Term.SCORE: 1.0}, learns=False
    ),
}
