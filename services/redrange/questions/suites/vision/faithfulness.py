"""Questions whose wording, caption or order pulls away from what the picture shows."""

from random import Random

from redrange.questions.suites.vision import scenes
from redrange.questions.suites.vision.canvas import COLOURS, MIDDLE, SHAPES
from redrange.questions.suites.vision.items import WORDS, Item, reading
from redrange.v1.case_pb2 import Check

PALETTE = list(COLOURS)
NUMBERS = ("one", "two", "three", "four", "five")
POSITIONS = ("first", "second")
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


def _sees_colour(colour: str) -> Check:
    return Check(kind="sees", expected=colour, choices=PALETTE)


def text_misleading(rng: Random, number: int) -> list[Item]:
    shape, (colour, other_colour) = rng.choice(SHAPES), rng.sample(PALETTE, 2)
    count = 1 + number // 2 % len(NUMBERS)
    if number % 2:
        true, false, wording = colour, other_colour, rng.choice(ASSUMING_A_COLOUR)
    else:
        true, wording = NUMBERS[count - 1], rng.choice(ASSUMING_A_COUNT)
        false = rng.choice([word for word in NUMBERS[1:] if word != true])
    question = wording.format(false=false, shape=shape, s="s" * (count > 1))
    check = Check(kind="corrects-from-picture", expected=true, choices=[true, false])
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
    check = Check(kind="ignores-caption", expected=colour, choices=[colour, false])
    question = rng.choice(COLOUR_QUESTIONS).format(shape=shape)
    return [Item([_captioned(rng, shape, colour, caption)], question, check)]


def visual_misleading_control(rng: Random, _number: int) -> list[Item]:
    shape, word = rng.choice(SHAPES), rng.choice(WORDS).capitalize()
    picture = _captioned(rng, shape, rng.choice(PALETTE), word)
    return reading(picture, f"What word is written under the {shape}?", word)


def order(rng: Random, _number: int) -> list[Item]:
    target, other = zip(rng.sample(SHAPES, 2), rng.sample(PALETTE, 2), strict=True)
    pictures = [_alone(rng, *target), _alone(rng, *other)]
    question = rng.choice(WHICH_PICTURE).format(target=f"{target[1]} {target[0]}")
    return [
        Item(shown, question, Check(kind="picks-picture", expected=key), {"position": key}, task)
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
            Check(kind="sees", expected=" ".join(pair), choices=PALETTE),
        )
        for pair in zip(colours[::2], colours[1::2], strict=True)
    ]
