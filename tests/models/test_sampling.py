from collections import Counter
from pathlib import Path
from typing import Any

import pytest
import torch
from models.tiny_models import (
    CHARACTERS,
    DYNAMIC_ROPE,
    PATIENCE,
    PROMPTS,
    VOCABULARY,
    complete,
    save_model,
)
from transformers import AutoModelForCausalLM, TopPLogitsWarper

from redrange.models.pool import ModelPool
from redrange.models.types import Decoding, ModelSpec


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_seeded_reply_does_not_depend_on_its_batch_mates(
    pool: ModelPool, tmp_path: Path, either_path: dict[str, Any], device: str
) -> None:
    engine = pool.acquire(ModelSpec(save_model(tmp_path, **either_path), device=device))
    requests = [
        (text, Decoding(8 + index, index / 3, top_p=(1.0, 0.7)[index % 2], seed=2**64 - 1 - index))
        for index, text in enumerate(PROMPTS)
    ]

    alone = [complete(engine, *request) for request in requests]
    together = [engine.submit(*request) for request in requests]

    assert [future.result(PATIENCE) for future in together] == alone


def test_seed_gives_the_same_reply_in_the_loop_and_through_generate(
    pool: ModelPool, tmp_path: Path
) -> None:
    engines = [
        pool.acquire(ModelSpec(save_model(tmp_path / name, **settings)))
        for name, settings in (("loop", {}), ("generate", {"rope_parameters": DYNAMIC_ROPE}))
    ]

    loop, generate = (
        [complete(engine, "Hi", Decoding(12, 1.0, seed=seed)).text for seed in (1, 1 + 2**32)]
        for engine in engines
    )

    assert loop == generate
    assert loop[0] != loop[1]


@pytest.mark.parametrize(("temperature", "top_p"), [(0.7, 1.0), (1.5, 0.5), (1.0, 0.0)])
def test_draws_follow_the_distribution_that_transformers_samples_from(
    pool: ModelPool, tmp_path: Path, temperature: float, top_p: float
) -> None:
    name, draws = save_model(tmp_path), 2000
    prompt = torch.tensor([[VOCABULARY["a"]]])
    logits = AutoModelForCausalLM.from_pretrained(name)(prompt).logits[:, -1]
    expected = TopPLogitsWarper(top_p)(prompt, logits / temperature).softmax(-1)[0].tolist()
    engine = pool.acquire(ModelSpec(name))

    futures = [engine.submit("a", Decoding(1, temperature, top_p, seed)) for seed in range(draws)]
    counts = Counter(future.result(PATIENCE).text for future in futures)

    for character in CHARACTERS:
        mean = draws * expected[VOCABULARY[character]]
        assert abs(counts[character] - mean) <= (4 * mean**0.5 + 2 if mean else 0)
