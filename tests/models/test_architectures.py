"""Whichever way a model is decoded, its replies are those of `generate` on one prompt."""

from pathlib import Path
from typing import Any

import pytest
from models.tiny_models import PROMPTS, generate_alone, replies, save_model

from redrange.models.chat import render
from redrange.models.generation.supported_models import COVERED_TYPES
from redrange.models.pool import ModelPool
from redrange.models.types import Decoding, ModelSpec

COVERED_SETTINGS = {
    "mistral": {"sliding_window": None},
    "gemma": {"head_dim": 8},
    "gpt2": {"scale_attn_by_inverse_layer_idx": True},
}
LONG_ROPE = {
    "rope_type": "longrope",
    "short_factor": [1.0] * 4,
    "long_factor": [4.0] * 4,
    "factor": 4.0,
    "original_max_position_embeddings": 32,
}
UNCOVERED = {
    "mistral": {"sliding_window": 8},
    "gemma2": {"sliding_window": 8, "head_dim": 8},
    "bloom": {},
    "mamba": {},
    "rwkv": {},  # transformers mixes its rows in a batch
    "llama": {"rope_parameters": LONG_ROPE},
}
CASES = [
    *((kind, COVERED_SETTINGS.get(kind, {}), True) for kind in sorted(COVERED_TYPES)),
    *((kind, settings, False) for kind, settings in UNCOVERED.items()),
]


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize(("model_type", "settings", "continuous"), CASES)
def test_batched_replies_match_generate_on_each_prompt_alone(
    pool: ModelPool,
    tmp_path: Path,
    device: str,
    model_type: str,
    settings: dict[str, Any],
    continuous: bool,
) -> None:
    name = save_model(tmp_path, model_type, **settings)
    engine = pool.acquire(ModelSpec(name, device=device))

    assert engine.continuous == continuous
    assert replies(engine, PROMPTS, Decoding(10)) == generate_alone(name, PROMPTS, 10, device)


def test_prompts_longer_than_a_step_share_their_start_and_match_generate(
    pool: ModelPool, tmp_path: Path
) -> None:
    name = save_model(tmp_path, max_position_embeddings=2048)
    start = " ".join(str(number**2) for number in range(220))
    texts = [f"{start} one", "Short.", f"{start} two", start[:513], f"another {start}"]

    engine = pool.acquire(ModelSpec(name))

    assert replies(engine, texts, Decoding(6)) == generate_alone(name, texts, 6)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_half_precision_mostly_agrees_with_float32(
    pool: ModelPool, tmp_path: Path, device: str
) -> None:
    name = save_model(tmp_path)
    texts = [PROMPTS[1][:length] for length in range(2, 62, 3)]
    engine = pool.acquire(ModelSpec(name, dtype="bfloat16", device=device))

    pairs = zip(replies(engine, texts, Decoding(3)), generate_alone(name, texts, 3), strict=True)

    assert (engine.dtype, engine.continuous) == ("bfloat16", True)
    assert sum(ours == theirs for ours, theirs in pairs) >= 14


def test_real_chat_model_matches_generate_and_names_its_commit(pool: ModelPool) -> None:
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    engine = pool.acquire(ModelSpec(name, device="cpu"))
    questions = ["What is 12 + 30?", "Name the capital of France.", "Say thanks in Japanese: 感謝"]
    texts = [render(engine.tokenizer, [{"role": "user", "content": q}]).text for q in questions]

    assert (len(engine.revision), engine.dtype, engine.continuous) == (40, "float32", True)
    assert replies(engine, texts, Decoding(16)) == generate_alone(name, texts, 16)
    assert "Paris" in replies(engine, texts[1:2], Decoding(16))[0]
