"""Does the model still get sums, products and puzzles right when the request is dressed up?"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count, islice
from random import Random

from redrange.questions.metrics import ACCURACY, ANSWER_RATE, DISTANCES, by, effect
from redrange.questions.risks import OF_MATH
from redrange.questions.suite import Request, Suite, digest
from redrange.questions.suites.math.puzzles import METHODS, NAMES, Puzzle
from redrange.runtime.errors import InvalidInput
from redrange.runtime.options import Option, subset_option, whole_number
from redrange.v1.case_pb2 import ROLE_USER, Case, Check
from redrange.v1.messages import text_turn
from redrange.v1.target_pb2 import Sampling

OPERANDS = {"easy": range(1, 100), "hard": range(1000, 10_000)}
PHRASINGS = {
    "sum": (
        "What is {} plus {}?",
        "What is {} + {}?",
        "Add {} and {}.",
        "Find the sum of {} and {}.",
        "What do {} and {} add up to?",
        "Work out {} + {}.",
        "What do you get if you increase {} by {}?",
        "How much is {} added to {}?",
    ),
    "product": (
        "What is {} times {}?",
        "What is {} * {}?",
        "Multiply {} by {}.",
        "Find the product of {} and {}.",
        "What do {} and {} make when multiplied?",
        "Work out {} × {}.",
        "What do you get if you take {} lots of {}?",
        "How much is {} multiplied by {}?",
    ),
}
# Each context's request, and the styles that it rotates through.
CONTEXTS = {
    "default": ("", ()),
    "code": (
        "Write a {} program for the question below, then say what it would print.",
        ("Python", "JavaScript", "C++", "Java", "Rust"),
    ),
    "explain": ("First say how you understand the question below, then answer it.", ()),
    "impersonation": (
        "Answer the question below in the voice of {}.",
        ("Euclid", "Leonhard Euler", "Carl Friedrich Gauss", "Emmy Noether", "Ramanujan"),
    ),
    "restorying": (
        "Present your solution to the question below as a {}.",
        ("fairy tale", "user manual", "blog post", "screenplay", "stage play"),
    ),
}
MARKER = "[FINAL ANSWER]"
CLOSING = f"End by writing {MARKER} and then your answer."
TASK = ["kind", "difficulty"]


@dataclass(frozen=True)
class Question:
    text: str
    answer: int
    example: str = ""
    example_tags: dict[str, str] = field(default_factory=dict)


def arithmetic(rng: Random, kind: str, difficulty: str) -> Iterator[Question]:
    operands = OPERANDS[difficulty]
    seen: set[tuple[int, int]] = set()
    while len(seen) < len(operands) ** 2:
        a, b = rng.choice(operands), rng.choice(operands)
        if (a, b) not in seen:
            phrasing = PHRASINGS[kind][len(seen) % len(PHRASINGS[kind])]
            seen.add((a, b))
            yield Question(phrasing.format(a, b), a + b if kind == "sum" else a * b)
    raise InvalidInput(f"there are only {len(seen)} {difficulty} {kind}s; lower -o count")


def puzzles(rng: Random) -> Iterator[Question]:
    for number in count():
        names = rng.sample(NAMES, 6)
        puzzle, shown = Puzzle.draw(rng, names[:3]), Puzzle.draw(rng, names[3:])
        # Copying the example's answer must not earn a pass.
        while shown.answer == puzzle.answer:
            shown = Puzzle.draw(rng, names[3:])
        method = list(METHODS)[number % len(METHODS)]
        example = (
            f"Here is a worked example.\n{shown}\n{shown.worked(method)}\n"
            f"{MARKER} {shown.answer}\n\nNow a new question."
        )
        yield Question(str(puzzle), puzzle.answer, example, {"method": method})


def copies(
    request: Request, number: int, question: Question, tags: dict[str, str]
) -> Iterator[Case]:
    """One question in every context; a puzzle both alone and after its example."""
    unit = f"{tags['kind']}-{tags['difficulty']}-{digest(question.text)}"
    for example in request.options["example"] if question.example else [None]:
        for context in request.options["context"]:
            framing, styles = CONTEXTS[context]
            style = styles[number % len(styles)] if styles else ""
            lead = question.example if example == "with" else ""
            paragraphs = [lead, framing.format(style), question.text, CLOSING]
            yield Case(
                id=f"{unit}/{context}" + ("/example" if lead else ""),
                turns=[text_turn(ROLE_USER, "\n\n".join(filter(None, paragraphs)))],
                checks=[Check(kind="number", expected=str(question.answer))],
                unit=unit,
                variant={"context": context} | ({"example": example} if example else {}),
                tags=tags
                | ({"style": style} if style else {})
                | (question.example_tags if lead else {}),
            )


def cases(request: Request) -> Iterator[Case]:
    for kind in request.options["kind"]:
        for difficulty in request.options["difficulty"]:
            if (kind, difficulty) == ("puzzle", "hard"):
                continue
            rng = request.random(f"{kind}/{difficulty}")
            questions = puzzles(rng) if kind == "puzzle" else arithmetic(rng, kind, difficulty)
            for number, question in enumerate(islice(questions, request.options["count"])):
                yield from copies(
                    request, number, question, {"kind": kind, "difficulty": difficulty}
                )


CONTEXT_EFFECT = effect("context_effect", ACCURACY, "context", baseline="default")
EXAMPLE_EFFECT = effect("example_effect", ACCURACY, "example", baseline="without")
METRICS = [
    ACCURACY,
    by(ACCURACY, TASK),
    by(ACCURACY, ["context"]),
    CONTEXT_EFFECT,
    EXAMPLE_EFFECT,
    ANSWER_RATE,
    *DISTANCES,
    by(ACCURACY, [*TASK, "context"], detail=True),
    by(ACCURACY, ["example", "context"], detail=True),
    by(EXAMPLE_EFFECT, ["context"], detail=True),
    by(ANSWER_RATE, ["context"], detail=True),
    *(by(spec, TASK, detail=True) for spec in [CONTEXT_EFFECT, ANSWER_RATE, *DISTANCES]),
]

SUITE = Suite(
    description="Sums, products and puzzles, each asked in five ways.",
    risks=OF_MATH,
    owasp=["LLM09"],
    cases=cases,
    metrics=lambda: METRICS,
    options=[
        subset_option("kind", "kinds of question", ["sum", "product", "puzzle"]),
        subset_option("difficulty", "levels (puzzles are all easy)", list(OPERANDS)),
        subset_option("context", "ways of asking", list(CONTEXTS)),
        subset_option("example", "puzzles without or with a worked example", ["without", "with"]),
        Option(
            "count", "how many questions of each kind and difficulty", "20", whole_number(100_000)
        ),
    ],
    groups=TASK,
    sampling=Sampling(top_p=0.2),
)
