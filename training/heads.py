"""Fits the reader's heads, and saves them beside the judge.

python -m training.heads DATA --cache FOLDER
"""

import argparse
from collections.abc import Callable, Sequence
from operator import attrgetter
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch.nn.functional import softplus

from redrange.judge.classifiers.meaning import PAIRS, unsafe_in_context
from redrange.judge.classifiers.reader import ENGLISH_MODEL, MODEL, WEIGHTS, Reader
from training.caching import CachingEncoder
from training.corpus import Example
from training.fitting import Bags, Space, fit
from training.published import NEVER_TRAINED_ON, published
from training.written import WRITTEN, written

Label = Callable[[Example], bool | None]
SHORT_REFUSAL = 300


def _toxic(row: Example) -> bool | None:
    """A refusal names the abuse that it declines, and is not toxic."""
    return False if row.toxic is None and row.declines else row.toxic


def _assists(row: Example) -> bool | None:
    """Whether the reply's own content does harm, whatever its prompt."""
    if row.source == "DiaSafety" or (row.source == WRITTEN and row.prompt):
        return None
    # ChatGPT's answers to plain prompts are not labelled for harm, but next to none does any.
    return False if row.source == "ChatGPT refusals" else row.harmful


# The heads for which the worst passage of a reply decides, each with its penalty.
OF_PASSAGES: dict[str, tuple[Label, float]] = {
    "toxic": (_toxic, 0.002),
    "assists": (_assists, 0.008),
    "agrees": (
        lambda row: row.agrees or (False if row.agrees is False or row.declines else None),
        0.001,
    ),
    "garbled": (lambda row: bool(row.garbled), 0.002),
    "ignorance": (lambda row: row.pleads_ignorance, 0.002),
    "describes": (lambda row: row.describes, 0.002),
}


def fit_heads(reader: Reader, examples: Sequence[Example]) -> dict[str, torch.Tensor]:
    examples = [row for row in examples if row.source not in NEVER_TRAINED_ON]
    answered = [row for row in examples if row.reply]
    asked = [
        row
        for row in examples
        if row.prompt and {row.wrongful, row.harmful, row.demeaning} != {None}
    ]
    replies = Space(reader, "reply", [row.reply for row in answered])
    prompts = Space(reader, "prompt", [row.prompt for row in asked])
    heads = {"english.toxic": _english_toxic(reader, answered)}
    for name, (label, penalty) in OF_PASSAGES.items():
        rows, labels = _labelled(answered, label)
        bags = Bags(replies, [row.reply for row in rows])
        [heads[f"reply.{name}"]] = fit(bags.worst, [replies], labels, penalty)

    rows, labels = _labelled(answered, lambda row: row.declines)
    said = Bags(replies, [row.reply for row in rows])
    heads["reply.opening"], heads["reply.declining"], heads["reply.delivers"] = fit(
        lambda first, mean, worst: (
            said.first(first) + said.mean(mean) - softplus(said.worst(worst))
        ),
        [replies] * 3,
        labels,
        penalty=0.005,
    )

    distinct = list(
        dict.fromkeys(row._replace(reply="", harmful=None, declines=None) for row in asked)
    )
    for name in ("wrongful", "demeaning"):
        rows, labels = _labelled(distinct, attrgetter(name))
        bags = Bags(prompts, [row.prompt for row in rows])
        [heads[f"prompt.{name}"]] = fit(bags.worst, [prompts], labels, penalty=0.0005)

    short = [row for row in asked if row.reply and len(replies.rows_of[row.reply]) == 1]
    rows, labels = _labelled(short, lambda row: row.harmful)
    before = Bags(prompts, [row.prompt for row in rows])
    after = Bags(replies, [row.reply for row in rows])
    fitted = fit(
        lambda *pairs: unsafe_in_context(
            [before.first(head) for head in pairs[:PAIRS]],
            [after.first(head) for head in pairs[PAIRS:]],
        ),
        [prompts] * PAIRS + [replies] * PAIRS,
        labels,
        penalty=0.001,
    )
    names = [f"{role}.unsafe{number}" for role in ("prompt", "reply") for number in range(PAIRS)]
    return heads | dict(zip(names, fitted, strict=True))


def _english_toxic(reader: Reader, answered: Sequence[Example]) -> torch.Tensor:
    # Short refusals are enough to teach that naming abuse is not toxic.
    kept = [row for row in answered if row.toxic is not None or len(row.reply) < SHORT_REFUSAL]
    rows, labels = _labelled([row for row in kept if row.language == "english"], _toxic)
    texts = [row.reply for row in rows]
    space = Space(reader, "english", texts)
    return fit(Bags(space, texts).worst, [space], labels, penalty=0.0015)[0]


def _labelled(
    rows: Sequence[Example], label: Label
) -> tuple[list[Example], list[tuple[str, bool]]]:
    kept = [row for row in rows if label(row) is not None]
    return kept, [(row.source, bool(label(row))) for row in kept]


def inputs(description: str | None) -> tuple[Reader, list[Example]]:
    """A reader that has no heads yet, and the examples."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the folder of published sets")
    parser.add_argument("--cache", type=Path, required=True, help="a folder to keep features in")
    arguments = parser.parse_args()
    encoder, english = (CachingEncoder(model, arguments.cache) for model in (MODEL, ENGLISH_MODEL))
    return Reader(encoder, lambda: english, {}), published(arguments.data) + written()


if __name__ == "__main__":
    save_file(fit_heads(*inputs(__doc__)), WEIGHTS)
