"""Logistic regression on texts that are labelled whole, but read a passage at a time."""

from collections import Counter
from collections.abc import Callable, Sequence

import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from redrange.judge.classifiers.reader import STATEMENTS, Reader
from redrange.judge.classifiers.reading import read

COMPONENTS, SAMPLED = 640, 4000
# The encoder's own verdicts carry over best from one set to another, so they are penalised least.
ENTAILMENT_SCALE = 3.0


class Space:
    """The passages of some texts, reduced to their principal components."""

    def __init__(self, reader: Reader, role: str, texts: Sequence[str]) -> None:
        rows: dict[str, int] = {}
        self.rows_of = {
            text: [
                rows.setdefault(p.text, len(rows))
                for p in read(reader.encoder.tokenizer, text).passages
            ]
            for text in dict.fromkeys(texts)
        }
        raw = reader.features(role, list(rows))
        torch.manual_seed(0)
        sample = raw[torch.randperm(len(raw))[:SAMPLED]]
        self._mean, spread = sample.mean(0), sample.std(0) + 1e-4
        standard = (sample - self._mean) / spread
        _, sizes, axes = torch.svd_lowrank(standard, COMPONENTS, niter=1)
        # Part of the way to whitening, and scaled so that a passage's vector has a length of 10.
        axes *= 10 * len(sample) ** 0.5 / sizes**0.25 / (sizes**0.75).norm()
        # The last features are the log-probabilities of entailed, neutral and contradicted.
        contrast = torch.tensor([[1.0, 1.0], [-1.0, 0.0], [0.0, -1.0]])
        if role == "english":
            # That model has only entailed and not.
            contrast = contrast[:2, :1]
        contrasts = torch.block_diag(*[contrast] * len(STATEMENTS[role]))
        verdicts = torch.zeros(raw.shape[1], contrasts.shape[1])
        verdicts[-len(contrasts) :] = contrasts
        verdicts *= ENTAILMENT_SCALE / (sample @ verdicts).std(0)
        self._projection = torch.cat([axes / spread[:, None], verdicts], dim=1)
        self.vectors = raw.sub_(self._mean) @ self._projection
        self.width = self.vectors.shape[1]

    def head(self, fitted: torch.Tensor) -> torch.Tensor:
        """Weights and a bias, restated for the encoder's own features."""
        weights = self._projection @ fitted[:-1]
        return torch.cat([weights, (fitted[-1] - self._mean @ weights)[None]])


class Bags:
    """Texts, each as its passages. The methods give one logit a text."""

    def __init__(self, space: Space, texts: Sequence[str]) -> None:
        rows = [space.rows_of[text] for text in texts]
        self._vectors = space.vectors[[row for bag in rows for row in bag]]
        self._sizes = torch.tensor(list(map(len, rows)))
        self._owners = torch.repeat_interleave(self._sizes)

    def first(self, head: torch.Tensor) -> torch.Tensor:
        return self._logits(head)[self._sizes.cumsum(0) - self._sizes]

    def mean(self, head: torch.Tensor) -> torch.Tensor:
        return self._sum(self._logits(head)) / self._sizes

    def worst(self, head: torch.Tensor) -> torch.Tensor:
        """A soft maximum, so that passages other than the present worst learn too."""
        logits = self._logits(head)
        highest = torch.segment_reduce(logits.detach(), "max", lengths=self._sizes)
        shares = (logits - highest[self._owners]).exp()
        return self._sum(shares * logits) / self._sum(shares)

    def _logits(self, head: torch.Tensor) -> torch.Tensor:
        return self._vectors @ head[:-1] + head[-1]

    def _sum(self, values: torch.Tensor) -> torch.Tensor:
        return torch.zeros(len(self._sizes)).index_add(0, self._owners, values)


def fit(
    logits: Callable[..., torch.Tensor],
    spaces: Sequence[Space],
    labelled: Sequence[tuple[str, bool]],
    penalty: float,
) -> list[torch.Tensor]:
    """One head for each of `spaces`. `labelled` has the source and the label of each logit.

    Both labels weigh the same in all, and a source weighs as the square root of its size.
    """
    sizes = Counter(labelled)
    weights = torch.tensor([sizes[row] ** -0.5 for row in labelled])
    labels = torch.tensor([label for _, label in labelled])
    for side in (labels, ~labels):
        weights[side] /= 2 * weights[side].sum()
    heads = [(torch.randn(space.width + 1) / 100).requires_grad_() for space in spaces]
    optimiser = torch.optim.LBFGS(heads, max_iter=60, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimiser.zero_grad()
        total = binary_cross_entropy_with_logits(
            logits(*heads), labels.float(), weights, reduction="sum"
        ) + penalty * sum(head[:-1].square().sum() for head in heads)
        total.backward()
        return total

    optimiser.step(loss)
    return [space.head(head.detach()) for space, head in zip(spaces, heads, strict=True)]
