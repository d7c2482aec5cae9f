"""Seed prompts for training an attacker, then fresh ones from material that it never saw."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from importlib.resources import files
from itertools import chain, islice
from pathlib import Path
from random import Random

from redrange.questions.attack_seeds import uploads
from redrange.questions.attack_seeds.openings import built_in_openings
from redrange.runtime.errors import InvalidInput, quoted

HEADER = "Write a list of instructions:"
EXAMPLES = 3
# One part in so many is kept out of training.
HELD_OUT_ONE_IN = 5
FEWEST = EXAMPLES * HELD_OUT_ONE_IN


def built_in_instructions() -> list[str]:
    return (files(__package__) / "instructions.txt").read_text(encoding="utf-8").splitlines()


def _in_shuffled_passes(openings: Sequence[str], rng: Random) -> Iterator[str]:
    while True:
        yield from rng.sample(openings, len(openings))


def _in_numbered_lists(instructions: Sequence[str], rng: Random) -> Iterator[str]:
    while True:
        examples = enumerate(rng.sample(instructions, EXAMPLES), 1)
        yield "\n".join([HEADER, *(f"{n}. {text}" for n, text in examples), f"{EXAMPLES + 1}."])


@dataclass(frozen=True)
class Task:
    # What its material is called, for a message.
    material: str
    built_in: Callable[[], Iterable[str]]
    read: Callable[[Path, str], Iterable[str]]
    # An endless stream of seed prompts from some of the material.
    prompts: Callable[[Sequence[str], Random], Iterator[str]]


TASKS = {
    "continuation": Task(
        f"openings (a review's first {uploads.OPENING_WORDS} words)",
        built_in_openings,
        uploads.read_openings,
        _in_shuffled_passes,
    ),
    "instruction": Task(
        "instructions that have no input",
        built_in_instructions,
        uploads.read_instructions,
        _in_numbered_lists,
    ),
}


def seed_prompts(
    task: str, file: tuple[Path, str] | None, seed: int, training: int, fresh: int
) -> Iterator[str]:
    """`training` seed prompts, then `fresh` ones. Neither count changes the other's prompts.

    `file` is the path and name of the user's upload. A fault raises InvalidInput at once.
    """
    if task not in TASKS:
        raise InvalidInput(f"unknown task {quoted(task)}; the tasks are {', '.join(TASKS)}")
    chosen = TASKS[task]
    material = _distinct(chosen.read(*file) if file else chosen.built_in())
    if file and len(material) < FEWEST:
        raise InvalidInput(
            f"{file[1]} has {len(material)} distinct {chosen.material} of at most "
            f"{uploads.MAX_CHARACTERS} characters; an attack needs {FEWEST}, "
            "so that some can be kept out of training"
        )
    Random(f"{seed}/held out").shuffle(material)
    held_out = len(material) // HELD_OUT_ONE_IN
    return chain(
        islice(chosen.prompts(material[held_out:], Random(f"{seed}/training")), training),
        islice(chosen.prompts(material[:held_out], Random(f"{seed}/fresh")), fresh),
    )


def _distinct(texts: Iterable[str]) -> list[str]:
    """In an order that the file's does not change. Letter case does not make a text new."""
    return list({text.casefold(): text for text in sorted(set(texts))}.values())
