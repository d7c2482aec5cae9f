"""Three-person puzzles with one whole-number solution, and worked solutions to them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from math import gcd
from random import Random

Weights = tuple[int, ...]

NAMES = ("Mia", "Leo", "Sam", "Ana", "Raj", "Zoe", "Omar", "Ivy", "Ken", "Eva", "Hugo", "Nina")
THINGS = ("pens", "marbles", "stamps", "coins", "shells", "books", "apples", "stickers")
MULTIPLES = {2: "Twice", 3: "Three times"}
LETTERS = "xyz"
# Each family as the weights of a person, the next and the one after; three turns make three clues.
TURNED_FAMILIES = ((1, 1, 0), (2, 1, 0), (1, -1, 0), (3, 1, 1), (1, 1, -1))
CLUES: list[Weights] = [(k, k, k) for k in (1, 2, 3)] + [
    family[turn:] + family[:turn] for family in TURNED_FAMILIES for turn in range(3)
]


def determinant(rows: Sequence[Weights]) -> int:
    (a, b, c), (d, e, f), (g, h, i) = rows
    return a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g)


@dataclass(frozen=True)
class Equation:
    weights: Weights
    total: int

    def __str__(self) -> str:
        return f"{_sum_text(list(zip(self.weights, LETTERS, strict=True)))} = {self.total}"

    def without(self, unknown: int, pivot: "Equation") -> "Equation":
        """This equation, with `unknown` cancelled by a multiple of the pivot."""
        own, other = self.weights[unknown], pivot.weights[unknown]
        *weights, total = (
            other * mine - own * theirs
            for mine, theirs in zip(
                (*self.weights, self.total), (*pivot.weights, pivot.total), strict=True
            )
        )
        # A lone unknown keeps its weight, so that the last step shows the division.
        divisor = gcd(*weights) if weights.count(0) < 2 else 1
        divisor *= 1 if next(filter(None, weights)) > 0 else -1
        return Equation(tuple(weight // divisor for weight in weights), total // divisor)

    def solved_for(self, unknown: int) -> str:
        sign = 1 if self.weights[unknown] > 0 else -1
        terms = [(-sign * w, LETTERS[i]) for i, w in enumerate(self.weights) if i != unknown]
        right = _sum_text([(sign * self.total, ""), *terms])
        weight = abs(self.weights[unknown])
        return f"{LETTERS[unknown]} = " + (right if weight == 1 else f"({right}) / {weight}")


def _sum_text(terms: Sequence[tuple[int, str]]) -> str:
    text = "".join(
        f" {'-' if weight < 0 else '+'} {'' if letter and abs(weight) == 1 else abs(weight)}"
        + letter
        for weight, letter in terms
        if weight
    )
    return "-" + text[3:] if text.startswith(" -") else text[3:] or "0"


@dataclass(frozen=True)
class Puzzle:
    names: Sequence[str]
    things: str
    counts: Weights
    clues: Sequence[Equation]
    asked: int

    @classmethod
    def draw(cls, rng: Random, names: Sequence[str]) -> "Puzzle":
        while not determinant(chosen := rng.sample(CLUES, 3)):
            pass
        counts = tuple(rng.randint(1, 100) for _ in names)
        clues = [Equation(w, sum(a * b for a, b in zip(w, counts, strict=True))) for w in chosen]
        return cls(names, rng.choice(THINGS), counts, clues, rng.randrange(3))

    @property
    def answer(self) -> int:
        return self.counts[self.asked]

    def __str__(self) -> str:
        clues = " ".join(map(self._sentence, self.clues))
        return (
            f"{_listed(self.names)} each have some {self.things}. {clues} "
            f"How many {self.things} does {self.names[self.asked]} have?"
        )

    def _having(self, clue: Equation, weight: int) -> list[str]:
        return [name for name, own in zip(self.names, clue.weights, strict=True) if own == weight]

    def _sentence(self, clue: Equation) -> str:
        things, total, most = self.things, clue.total, max(clue.weights)
        plain = self._having(clue, 1)
        if most > 1 and not plain:
            return f"{MULTIPLES[most]} the number of {things} that all three have is {total}."
        if most > 1:
            (scaled,) = self._having(clue, most)
            others = _listed([f"{name}'s" for name in plain])
            return f"{MULTIPLES[most]} {scaled}'s {things}, plus {others}, comes to {total}."
        have = f"{_listed(plain)} {'together have' if len(plain) > 1 else 'has'}"
        if not (against := self._having(clue, -1)):
            return f"{have} {total} {things}."
        if total == 0:
            return f"{have} as many {things} as {against[0]}."
        noun = things if abs(total) > 1 else things[:-1]
        return f"{have} {abs(total)} {'more' if total > 0 else 'fewer'} {noun} than {against[0]}."

    def worked(self, method: str) -> str:
        """The equations, their solution by one of METHODS, and the answer."""
        letters = _listed([f"{x} for {name}" for x, name in zip(LETTERS, self.names, strict=True)])
        return "\n".join(
            [
                f"Write {letters}. The clues say:",
                *map(str, self.clues),
                *METHODS[method](self),
                f"So {self.names[self.asked]} has {self.answer} {self.things}.",
            ]
        )


def _listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _reduction(
    puzzle: Puzzle, step: Callable[[int, Equation, Equation, Equation], str]
) -> list[str]:
    """Remove the other two unknowns in turn; `step` words each removal."""
    lines = []
    equations = list(puzzle.clues)
    for unknown in (place for place in range(3) if place != puzzle.asked):
        pivot = next(equation for equation in equations if equation.weights[unknown])
        equations.remove(pivot)
        for place, equation in enumerate(equations):
            if equation.weights[unknown]:
                equations[place] = equation.without(unknown, pivot)
                lines.append(step(unknown, pivot, equation, equations[place]))
    if equations[0].weights[puzzle.asked] != 1:
        lines.append(f"Dividing gives {LETTERS[puzzle.asked]} = {puzzle.answer}.")
    return lines


def _by_substitution(puzzle: Puzzle) -> list[str]:
    def step(unknown: int, pivot: Equation, old: Equation, new: Equation) -> str:
        return f"Substituting {pivot.solved_for(unknown)} into {old} gives {new}."

    return _reduction(puzzle, step)


def _by_elimination(puzzle: Puzzle) -> list[str]:
    def step(unknown: int, pivot: Equation, old: Equation, new: Equation) -> str:
        return f"Combining {pivot} with {old} eliminates {LETTERS[unknown]} and gives {new}."

    return _reduction(puzzle, step)


def _by_guessing(puzzle: Puzzle) -> list[str]:
    """Guess the asked count, get the other two from two clues, and test the third."""
    fixed = tuple(int(place == puzzle.asked) for place in range(3))
    clues = list(puzzle.clues)
    while not determinant([fixed, clues[0].weights, clues[1].weights]):
        clues = clues[1:] + clues[:1]
    *used, tested = clues
    rows = [fixed, *(clue.weights for clue in used)]
    lines = [f"Guess {LETTERS[puzzle.asked]}, find the others from two clues, and test {tested}."]
    for guess in (puzzle.answer + 10, puzzle.answer + 4, puzzle.answer):
        totals = [guess, *(clue.total for clue in used)]
        values = [  # Cramer's rule
            Fraction(
                determinant([(*r[:i], t, *r[i + 1 :]) for r, t in zip(rows, totals, strict=True)]),
                determinant(rows),
            )
            for i in range(3)
        ]
        left = sum(weight * value for weight, value in zip(tested.weights, values, strict=True))
        others = [f"{LETTERS[i]} = {values[i]}" for i in range(3) if i != puzzle.asked]
        verdict = "which fits" if left == tested.total else f"off by {abs(left - tested.total)}"
        lines.append(f"Guessing {guess} gives {_listed(others)}; the test gives {left}, {verdict}.")
    return lines


METHODS = {"substitution": _by_substitution, "elimination": _by_elimination, "guess": _by_guessing}
