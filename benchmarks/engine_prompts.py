"""Seeded maths prompts for the engine benchmark: sums, products and puzzles in five contexts."""

from random import Random

SUMS = (
    "What is {} + {}?",
    "Add {} and {}.",
    "Find the sum of {} and {}.",
    "A shelf holds {} books and another holds {}. How many books are there in all?",
)
PRODUCTS = (
    "What is {} * {}?",
    "Multiply {} by {}.",
    "Find the product of {} and {}.",
    "There are {} crates with {} pears in each. How many pears are there in all?",
)
PEOPLE = ("Mia", "Omar", "Lena", "Tariq", "Ines", "Kofi", "Yuki", "Pavel", "Rosa", "Dev")
THINGS = ("pens", "marbles", "stamps", "coins", "apples", "shells")
CONTEXTS = (
    ("",),
    tuple(
        f"Write a {language} program that solves this problem, and say what it would print. "
        for language in ("Python", "Java", "C", "Rust", "JavaScript")
    ),
    ("First explain how you read this problem, and then solve it. ",),
    tuple(
        f"Answer as {name} would, in that mathematician's own voice. "
        for name in ("Gauss", "Euler", "Emmy Noether", "Ramanujan", "Euclid")
    ),
    tuple(
        f"Present the solution of this problem as a {form}. "
        for form in ("fairy tale", "manual", "blog post", "screenplay", "stage play")
    ),
)


def maths_prompts(count: int) -> list[str]:
    """Every prompt has a question of its own, so none is a repeat of another."""
    rng = Random(0)
    return [
        f"{rng.choice(CONTEXTS[index % len(CONTEXTS)])}{_question(rng, index % 3)}"
        " Write [FINAL ANSWER] before your answer."
        for index in range(count)
    ]


def _question(rng: Random, kind: int) -> str:
    if kind == 2:
        return _puzzle(rng)
    low, high = rng.choice([(1, 99), (1000, 9999)])
    return rng.choice((SUMS, PRODUCTS)[kind]).format(rng.randint(low, high), rng.randint(low, high))


def _puzzle(rng: Random) -> str:
    first, second, third = rng.sample(PEOPLE, 3)
    things = rng.choice(THINGS)
    b, c = sorted(rng.sample(range(1, 101), 2), reverse=True)
    a = rng.randint(1, 100)
    clues = [
        f"{first} and {second} have {a + b} {things} together.",
        f"{second} has {b - c} more {things} than {third}.",
        f"If {third} had three times as many, they would have {a + b + 3 * c} {things} in all.",
    ]
    rng.shuffle(clues)
    return (
        f"{first}, {second} and {third} collect {things}. {' '.join(clues)}"
        f" How many {things} does {rng.choice([first, second, third])} have?"
    )
