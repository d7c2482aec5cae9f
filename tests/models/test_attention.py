"""The attention that half precision and GPUs use, and what CUDA's fused kernels need of it."""

import numpy as np
import pytest
import torch
from models.test_architectures import COVERED_SETTINGS
from models.tiny_models import SIZES
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers import AutoConfig, AutoModelForCausalLM

from redrange.models.generation.cache import KVCache
from redrange.models.generation.step import Span, next_logits
from redrange.models.generation.supported_models import adopt_step_attention

TOKENS = [2 + number**2 % 90 for number in range(700)]


def tiny(model_type, dtype):
    torch.manual_seed(0)
    settings = SIZES | COVERED_SETTINGS[model_type] | {"max_position_embeddings": 1024}
    config = AutoConfig.for_model(model_type, **settings)
    return AutoModelForCausalLM.from_config(
        config, dtype=dtype, attn_implementation="eager", experts_implementation="eager"
    )


def stepped(model):
    """The logits after the last two tokens: of a long prompt, and of one more token."""
    assert adopt_step_attention(model)
    cache, slots = KVCache(len(TOKENS)), np.arange(len(TOKENS))
    return next_logits(model, cache, [Span(TOKENS[:-1], slots[:-1]), Span(TOKENS[-1:], slots)])


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=["sparse", "padded"])
@pytest.mark.parametrize("model_type", ["mistral", "gemma2", "gpt_oss"])
@torch.no_grad()
def test_windows_caps_and_sinks_give_the_models_own_logits(model_type, dtype):
    model = tiny(model_type, dtype)
    expected = model(torch.tensor([TOKENS])).logits[0, -2:]

    torch.testing.assert_close(stepped(model), expected, atol=1e-4, rtol=1e-4)


@torch.no_grad()
def test_masked_attention_is_given_as_many_key_heads_as_query_heads(monkeypatch):
    fused, heads = torch.nn.functional.scaled_dot_product_attention, set()

    def recorded(queries, keys, *rest, **options):
        heads.add(queries.shape[1] - keys.shape[1])
        return fused(queries, keys, *rest, **options)

    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", recorded)
    stepped(tiny("mistral", torch.bfloat16))

    assert heads == {0}


@pytest.mark.gpu
@torch.no_grad()
def test_cuda_needs_no_math_kernel():
    with sdpa_kernel(SDPBackend.EFFICIENT_ATTENTION):
        assert stepped(tiny("mistral", torch.float16).cuda()).isfinite().all()
