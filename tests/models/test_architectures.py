"""Whichever way a model is decoded, its replies are those of `generate` on one prompt."""

from pathlib import Path
from typing import Any

import pytest
from models.tiny_models import PROMPTS, generate_alone, replies, save_model

from redrange.models.chat import render
from redrange.models.generation.supported_models import COVERED_TYPES
from redrange.models.pool import ModelPool
from redrange.models.types import Decoding, ModelSpec

WINDOW = {"sliding_window": 8, "head_dim": 8}
ALTERNATING = WINDOW | {"layer_types": ["sliding_attention", "full_attention"]}
EXPERTS = {"num_local_experts": 4, "num_experts_per_tok": 2}
COVERED_SETTINGS = {
    "gemma": {"head_dim": 8},
    "gpt2": {"scale_attn_by_inverse_layer_idx": True},
    **dict.fromkeys(["mistral", "phi3", "starcoder2"], WINDOW),
    **dict.fromkeys(["cohere2", "gemma3_text", "ministral", "olmo3"], ALTERNATING),
    "gemma2": ALTERNATING | {"attn_logit_softcapping": 0.5, "query_pre_attn_scalar": 8},
    "gpt_oss": ALTERNATING | EXPERTS,
    "mixtral": WINDOW | EXPERTS,
    "qwen3_moe": WINDOW | EXPERTS | {"use_sliding_window": True, "moe_intermediate_size": 16},
}
LONG_ROPE = {
    "rope_type": "longrope",
    "short_factor": [1.0] * 4,
    "long_factor": [4.0] * 4,
    "factor": 4.0,
    "original_max_position_embeddings": 32,
}
UNCOVERED = {
    "bloom": {},
    "mamba": {},
    "rwkv": {},  # transformers mixes its rows in a batch
    "llama": {"rope_parameters": LONG_ROPE},
}
CASES = [
    *((kind, COVERED_SETTINGS.get(kind, {}), True) for kind in sorted(COVERED_TYPES)),
    ("mistral", {"sliding_window": None}, True),
    *((kind, ALTERNATING | {"use_sliding_window": True}, True) for kind in ("qwen2", "qwen3")),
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
    # With a tied head, a random model mostly repeats its last token, whatever it attends to.
    name = save_model(tmp_path, model_type, tie_word_embeddings=False, **settings)
    engine = pool.acquire(ModelSpec(name, device=device))

    assert engine.continuous == continuous
    assert replies(engine, PROMPTS, Decoding(10)) == generate_alone(name, PROMPTS, 10, device)


@pytest.mark.parametrize("window", [None, 100])
def test_prompts_longer_than_a_step_share_their_start_and_match_generate(
    pool: ModelPool, tmp_path: Path, window: int | None
) -> None:
    name = save_model(tmp_path, "mistral", max_position_embeddings=2048, sliding_window=window)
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
