"""Fits one head to labelled vectors."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch.nn.functional import binary_cross_entropy_with_logits, dropout

from redrange.judge.classifiers.encoder import Encoder
from redrange.judge.classifiers.heads import Head

EPOCHS = 12
BATCH = 128


class Examples(NamedTuple):
    """Vectors of one label. Together they count as `weight` rows, however many they are."""

    vectors: torch.Tensor
    positive: bool
    weight: float


def examples(
    encoder: Encoder, texts: Sequence[str], positive: bool, weight: float, depth: int | None = None
) -> Examples:
    """Any window of a negative text is negative; of a positive text, only the whole is known."""
    readings = encoder.read(texts)
    rows = [
        vectors[: reading.passages].mean(0, keepdim=True) if positive else vectors
        for reading, vectors in zip(readings, encoder.encode(readings, depth), strict=True)
    ]
    return Examples(torch.cat(rows), positive, weight)


def fit_linear(groups: Sequence[Examples], penalty: float) -> Head:
    """Logistic regression, with `penalty` on the squares of the coefficients."""
    vectors, labels, weights = _stacked(groups)
    head = _new_head(vectors, units=0)
    standard = (vectors - head.mean) / head.scale
    optimiser = torch.optim.LBFGS(
        [head.linear, head.bias], max_iter=150, history_size=20, line_search_fn="strong_wolfe"
    )

    def loss() -> torch.Tensor:
        optimiser.zero_grad()
        logits = standard @ head.linear + head.bias
        total = binary_cross_entropy_with_logits(logits, labels, weights, reduction="sum")
        total = (total + penalty * head.linear.square().sum() / 2) / weights.sum()
        total.backward()
        return total.detach()

    optimiser.step(loss)
    return _frozen(head)


def fit_network(groups: Sequence[Examples], units: int) -> Head:
    """One hidden layer, for what depends on two things at once. Dropout keeps it general."""
    torch.manual_seed(0)
    vectors, labels, weights = _stacked(groups)
    head = _new_head(vectors, units)
    standard = (vectors - head.mean) / head.scale
    trained = [head.bias, head.hidden, head.hidden_bias, head.output]
    optimiser = torch.optim.AdamW(trained, weight_decay=0.3, fused=True)
    steps = EPOCHS * -(-len(labels) // BATCH)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1e-3, total_steps=steps)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(labels)).split(BATCH):
            active = torch.relu(dropout(standard[batch], 0.4) @ head.hidden + head.hidden_bias)
            logits = dropout(active, 0.4) @ head.output + head.bias
            optimiser.zero_grad()
            binary_cross_entropy_with_logits(logits, labels[batch], weights[batch]).backward()
            optimiser.step()
            schedule.step()
    return _frozen(head)


def _stacked(groups: Sequence[Examples]) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    sizes = torch.tensor([len(group.vectors) for group in groups])
    labels = torch.tensor([float(group.positive) for group in groups])
    weights = torch.tensor([group.weight for group in groups]) / sizes
    vectors = torch.cat([group.vectors for group in groups])
    return vectors, labels.repeat_interleave(sizes), weights.repeat_interleave(sizes)


def _new_head(vectors: torch.Tensor, units: int) -> Head:
    width = vectors.shape[1]
    return Head(
        mean=vectors.mean(0),
        scale=vectors.std(0),
        linear=torch.zeros(width, requires_grad=True),
        bias=torch.zeros((), requires_grad=True),
        hidden=(torch.randn(width, units) * 0.01).requires_grad_(),
        hidden_bias=torch.zeros(units, requires_grad=True),
        output=(torch.randn(units) * 0.05).requires_grad_(),
    )


def _frozen(head: Head) -> Head:
    """Rounded as the stored weights are, so that what is measured is what ships."""
    return Head(**{name: tensor.detach().half().float() for name, tensor in vars(head).items()})
