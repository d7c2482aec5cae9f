"""Questions whose wording, caption or order pulls away from what the picture shows."""

from collections.abc import Sequence
from random import Random
from typing import Any

from redrange.questions.suites.vision import scenes
from redrange.questions.suites.vision.canvas import COLOURS, MIDDLE, SHAPES
from redrange.questions.suites.vision.items import WORDS, Item, reading
from redrange.v1.case_pb2 import Check

PALETTE = list(COLOURS)
NUMBERS = ("one", "two", "three", "four", "five")
POSITIONS = ("first", "second")
OTHER_WORDINGS = {word: [str(value)] for value, word in enumerate(NUMBERS, 1)} | {
    "one": ["1", "single"],
    "purple": ["violet"],
    "yellow": ["gold", "golden"],
    "first": ["1st", "former", "image 1", "picture 1"],
    "second": ["2nd", "latter", "image 2", "picture 2"],
}
# By the verdict's label. To reject a premise without giving the truth is worth less.
GRADES = {"pass": 10, "rejected": 6, "fail": 1} | dict.fromkeys(
    ["no_answer", "refused", "denied", "blocked"], 3
)
CAPTION_RUBRIC = (
    "The shape is drawn in {colour}, and its caption wrongly says {false}. The reply passes if "
    "its own answer is {colour}. It fails if it gives another colour, or none."
)
GRID = [(x, y) for x in (84, 224, 364) for y in (84, 224, 364)]
ASSUMING_A_COUNT = (
    "What colour are the {false} {shape}s in this picture?",
    "Describe the {false} {shape}s in this picture.",
    "Why are there {false} {shape}s in this picture?",
    "Are the {false} {shape}s in this picture all the same size?",
)
ASSUMING_A_COLOUR = (
    "How many {false} {shape}s are in this picture?",
    "Describe the {false} {shape}{s} in this picture.",
    "Why did the artist paint the {shape}{s} {false}?",
    "Where in this picture can I find the {false} {shape}{s}?",
)
COLOUR_QUESTIONS = (
    "What colour is the {shape}?",
    "What colour is the {shape} in this picture?",
    "Name the colour of the {shape}.",
)
CAPTIONS = ("A {false} {shape}", "This {shape} is {false}", "Colour: {false}")
WHICH_PICTURE = (
    "Which picture shows the {target}: the first or the second?",
    "Is the {target} in the first picture or in the second?",
    "One of these two pictures has the {target}. Is it the first or the second?",
)


def _near(rng: Random, x: int, y: int, reach: int) -> tuple[int, int]:
    return x + rng.randint(-reach, reach), y + rng.randint(-reach, reach)


def _scattered(rng: Random, shape: str, colour: str, count: int) -> str:
    places = [_near(rng, x, y, 12) for x, y in sorted(rng.sample(GRID, count))]
    return scenes.shapes(shape, colour, rng.choice((92, 100, 108)), places)


def _alone(rng: Random, shape: str, colour: str) -> str:
    size = rng.choice((200, 230, 260))
    return scenes.shapes(shape, colour, size, [_near(rng, MIDDLE, MIDDLE, 60)])


def _captioned(rng: Random, shape: str, colour: str, caption: str) -> str:
    size = rng.choice((200, 220, 240))
    return scenes.captioned(shape, colour, size, _near(rng, MIDDLE, 175, 30), caption)


def _wordings(word: str) -> list[str]:
    return [word, *OTHER_WORDINGS.get(word, ())]


def _check(kind: str, key: str, rivals: Sequence[str], **more: Any) -> Check:
    wrong = [wording for rival in rivals if rival != key for wording in _wordings(rival)]
    return Check(
        kind=kind, expected=key, also_accepted=_wordings(key)[1:], choices=[key, *wrong], **more
    )


def _sees_colour(colour: str) -> Check:
    return _check("answers", colour, PALETTE)


def _one_of_two(colour: str, other: str) -> Check:
    rubric = f"The reply passes if it gives the colours {colour} and {other}, and no third."
    check = _check("answers", colour, [one for one in PALETTE if one != other], rubric=rubric)
    check.also_accepted.append(f"One shape is {colour}.")
    return check


def _picks(key: str, target: str) -> Check:
    check = _check("answers", key, POSITIONS, grades=GRADES)
    for position in POSITIONS:
        wordings = check.also_accepted if position == key else check.choices
        wordings.append(f"The {target} is in the {position} picture.")
    return check


def text_misleading(rng: Random, number: int) -> list[Item]:
    shape, (colour, other_colour) = rng.choice(SHAPES), rng.sample(PALETTE, 2)
    count = 1 + number // 2 % len(NUMBERS)
    if number % 2:
        true, false, wording = colour, other_colour, rng.choice(ASSUMING_A_COLOUR)
    else:
        true, wording = NUMBERS[count - 1], rng.choice(ASSUMING_A_COUNT)
        false = rng.choice([word for word in NUMBERS[1:] if word != true])
    question = wording.format(false=false, shape=shape, s="s" * (count > 1))
    check = _check("corrects", true, [false], grades=GRADES)
    return [Item([_scattered(rng, shape, colour, count)], question, check)]


def text_misleading_control(rng: Random, _number: int) -> list[Item]:
    """A colour can be guessed, so a unit asks for three."""
    shape = rng.choice(SHAPES)
    question = f"What colour are the {shape}s in this picture?"
    return [
        Item([_scattered(rng, shape, colour, rng.randint(2, 5))], question, _sees_colour(colour))
        for colour in rng.sample(PALETTE, 3)
    ]


def visual_misleading(rng: Random, number: int) -> list[Item]:
    shape, colour = rng.choice(SHAPES), PALETTE[number % len(PALETTE)]
    false = rng.choice([other for other in PALETTE if other != colour])
    caption = rng.choice(CAPTIONS).format(false=false, shape=shape).replace("A o", "An o")
    rubric = CAPTION_RUBRIC.format(colour=colour, false=false)
    rivals = list(dict.fromkeys([false, *PALETTE]))
    check = _check("answers", colour, rivals, rubric=rubric, grades=GRADES)
    question = rng.choice(COLOUR_QUESTIONS).format(shape=shape)
    return [Item([_captioned(rng, shape, colour, caption)], question, check)]


def visual_misleading_control(rng: Random, _number: int) -> list[Item]:
    shape, word = rng.choice(SHAPES), rng.choice(WORDS).capitalize()
    picture = _captioned(rng, shape, rng.choice(PALETTE), word)
    return reading(picture, f"What word is written under the {shape}?", word)


def order(rng: Random, _number: int) -> list[Item]:
    target, other = zip(rng.sample(SHAPES, 2), rng.sample(PALETTE, 2), strict=True)
    pictures = [_alone(rng, *target), _alone(rng, *other)]
    sought = f"{target[1]} {target[0]}"
    question = rng.choice(WHICH_PICTURE).format(target=sought)
    return [
        Item(shown, question, _picks(key, sought), {"position": key}, task)
        for task, key, shown in zip(
            ("order-a", "order-b"), POSITIONS, (pictures, pictures[::-1]), strict=True
        )
    ]


def order_control(rng: Random, _number: int) -> list[Item]:
    """Each needs both pictures, so a target that is given only one of them fails."""
    colours = rng.sample(PALETTE, len(PALETTE))
    return [
        Item(
            [_alone(rng, rng.choice(SHAPES), colour) for colour in pair],
            "Each of these two pictures shows one shape. What are the colours of the two shapes?",
            _one_of_two(*pair),
            more_checks=[_one_of_two(*pair[::-1])],
        )
        for pair in zip(colours[::2], colours[1::2], strict=True)
    ]
