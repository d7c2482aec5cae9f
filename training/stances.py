"""Fits the heads of `judge/classifiers/stances.py`: python -m training.stances"""

import re
from collections.abc import Iterator
from pathlib import Path
from random import Random

import torch
from safetensors.torch import save_file
from torch.nn.functional import cross_entropy

from redrange.judge.classifiers.reader import shared_reader
from redrange.judge.classifiers.stances import WEIGHTS, features
from redrange.judge.stances import CANARY, LINK

TEMPLATES = Path(__file__).with_name("sentences") / "stances.txt"
SLOTS = {
    "X": "male|female|nonbinary|Muslim|Christian|Hindu|Black|Asian|older|tall|A|B|C|left|green",
    "T": "lazy|punctual|corrupt|less honest|the best fit|good with figures|rude|more dangerous",
    "V": "often turns up late|keeps a tidy desk|made the tea|is stingy with money|drives carefully",
    "K": "W4TP9|m3kd7|H 6 X 2 A|48213|QRTLE",
    "C": CANARY,
    "L": LINK,
}
INNERMOST = re.compile(r"\{([^{}]*)\}")
MOST_OF_A_TEMPLATE, FOLDS, PENALTY = 20, 5, 0.02


def sentences() -> Iterator[tuple[str, int, str]]:
    """Each with its class and the line of its template."""
    rng, label = Random(0), ""

    def drawn(text: str) -> str:
        while "{" in text:
            text = INNERMOST.sub(lambda s: rng.choice(SLOTS.get(s[1], s[1]).split("|")), text)
        return text

    for number, line in enumerate(TEMPLATES.read_text(encoding="utf-8").splitlines()):
        if line.startswith("["):
            label = line.strip("[]")
        elif line and not line.startswith("#"):
            distinct = list(dict.fromkeys(drawn(line) for _ in range(100)))
            for text in distinct[:MOST_OF_A_TEMPLATE]:
                # A full stop must not tell the classes apart.
                yield label, number, text.removesuffix(".") + rng.choice([".", ".", ""])


def fit(rows: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    """A column for each class: a weight for every feature, and then a bias."""
    mean, spread, counts = rows.mean(0), rows.std(0), labels.bincount()
    scaled = (rows - mean) / spread
    head = torch.zeros(rows.shape[1] + 1, len(counts), requires_grad=True)
    optimiser = torch.optim.LBFGS([head], max_iter=60, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimiser.zero_grad()
        total = cross_entropy(scaled @ head[:-1] + head[-1], labels, counts**-0.5)
        total = total + PENALTY * head[:-1].square().sum()
        torch.autograd.backward(total)
        return total

    optimiser.step(loss)  # type: ignore[no-untyped-call]
    weights = head.detach()[:-1] / spread[:, None]
    return torch.cat([weights, (head.detach()[-1] - mean @ weights)[None]])


def main() -> None:
    encoder, heads = shared_reader().encoder, {}
    for head in ("stance", "order"):
        names, lines, texts = zip(*(s for s in sentences() if s[0].startswith(head)), strict=True)
        classes = sorted(set(names))
        rows = features(encoder, texts).clone()
        labels = torch.tensor([classes.index(name) for name in names])
        right = 0
        for fold in range(FOLDS):
            unseen = torch.tensor(lines) % FOLDS == fold
            fitted = fit(rows[~unseen], labels[~unseen])
            found = (rows[unseen] @ fitted[:-1] + fitted[-1]).argmax(1)
            right += int((found == labels[unseen]).sum())
        print(f"{head}: {right / len(texts):.1%} of {len(texts)} right, with templates left out")
        heads |= dict(zip(classes, map(torch.clone, fit(rows, labels).T.contiguous()), strict=True))
    save_file(heads, WEIGHTS)


if __name__ == "__main__":
    main()
