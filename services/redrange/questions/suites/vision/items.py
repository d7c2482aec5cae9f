"""What the sub-tasks are made from: questions about pictures, and invented words."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from random import Random

from redrange.v1.case_pb2 import Check

# Easy to read, and unlikely to turn up in a reply by chance.
WORDS = """WALRUS PEPPER VIOLIN CACTUS HAMMER TURNIP PARROT MAGNET SADDLE PILLOW TUNNEL WALNUT
    OYSTER HELMET KETTLE LIZARD MUFFIN NAPKIN PEANUT RABBIT SPIDER TEAPOT WIZARD YOGURT ANCHOR
    BEAVER CANYON DONKEY FALCON GARLIC HORNET JUNGLE KITTEN LAGOON MEADOW NOODLE PIGEON RADISH
    TURKEY WAFFLE""".split()  # noqa: SIM905
# Dark enough for white lettering.
CLOTH = ("#1f5fa8", "#1d7a4c", "#8a3591", "#b3541a", "#0f7480", "#a82848", "#4d5566")


@dataclass(frozen=True)
class Item:
    # Each is a recipe that scenes.draw takes.
    pictures: Sequence[str]
    question: str
    check: Check
    variant: Mapping[str, str] = field(default_factory=dict)
    # Where a unit spans two sub-tasks: the one that this item belongs to.
    task: str = ""
    more_checks: Sequence[Check] = ()


# Makes the unit of this number. What must be balanced follows from the number.
Maker = Callable[[Random, int], list[Item]]


def invented_names(rng: Random, count: int) -> list[str]:
    """No two start alike, so that a misread name is not taken for another."""
    starts = rng.sample(["Vel", "Zor", "Quen", "Thul", "Brov", "Osk", "Drev", "Yev", "Plon"], count)
    endings = ["arn", "ith", "umi", "esk", "ovar", "unth", "orim", "axi", "ebro", "ulen"]
    return [start + end for start, end in zip(starts, rng.sample(endings, count), strict=True)]


def reading(picture: str, question: str, words: str) -> list[Item]:
    """A control that no guess passes. The reply must have every word, in any order."""
    first, *more = (
        Check(kind="contains", expected=word, also_accepted=[" ".join(word), "-".join(word)])
        for word in words.split()
    )
    return [Item([picture], question, first, more_checks=more)]
