"""Decides which shortcuts leave a model's output as it is. Anything unknown gets none."""

from dataclasses import replace
from io import BytesIO

import numpy as np
import torch
from PIL import Image
from transformers import PreTrainedConfig, PreTrainedModel

from redrange.models.generation.cache import KVCache
from redrange.models.generation.fallback import generate_padded
from redrange.models.generation.step import ATTENTION, Span, next_logits
from redrange.models.images.encoder import ImageEncoder
from redrange.models.images.processor import Vision
from redrange.models.types import PromptError

# Tokens meet only in plain causal attention. The tests compare each of these with `generate`.
PLAIN_TYPES = frozenset(
    {"gemma", "gpt2", "gpt_neox", "granite", "llama", "mistral"}
    | {"olmo2", "phi", "qwen2", "qwen3", "smollm3"}
)
# These add sliding windows, capped scores, attention sinks or experts.
COVERED_TYPES = (
    PLAIN_TYPES
    | {"cohere2", "gemma2", "gemma3_text", "gpt_oss", "ministral", "mixtral", "olmo3"}
    | {"phi3", "qwen3_moe", "starcoder2"}
)
# Image features stand in for token embeddings, in a language model of a covered type.
COVERED_VISION_TYPES = frozenset({"idefics3", "llava", "llava_next", "smolvlm"})
# The other kinds of rotary embedding change with the longest sequence in the batch.
_FIXED_ROPE_TYPES = ("default", "linear", "llama3", "yarn")
_PROBE = (11, 5, 17, 8, 23, 14)


def has_plain_attention(config: PreTrainedConfig) -> bool:
    return config.model_type in PLAIN_TYPES and not getattr(config, "sliding_window", None)


def adopt_step_attention(model: PreTrainedModel, vision: Vision | None = None) -> int | None:
    """Readies the model for `next_logits`, and returns its cache's bytes for each token.

    Returns None, with the model unchanged, unless it is of a covered kind and a trial
    through the cache gives the logits of its own forward pass.
    """
    if not _is_covered(model, vision):
        return None
    # A vision tower keeps its own attention.
    language_model = model.get_decoder() if model.config.sub_configs else model  # type: ignore[no-untyped-call]
    original = str(language_model.config._attn_implementation)
    # The fused default leaves out Gemma 2's cap on scores.
    language_model.set_attn_implementation("eager")
    expected = model(torch.tensor([_PROBE], device=model.device), use_cache=False).logits[0]
    image_trial = _ImageTrial(model, vision) if vision else None
    language_model.set_attn_implementation(ATTENTION)
    cache, slots = KVCache(len(_PROBE)), np.arange(len(_PROBE))
    try:
        first = next_logits(model, cache, [Span(_PROBE[:2], slots[:2])])
        rest = next_logits(model, cache, [Span(_PROBE[2:5], slots[:5]), Span(_PROBE[5:], slots)])
        agrees = _agree(torch.cat([first, rest]), expected[[1, 4, 5]], model.dtype)
        agrees = agrees and (image_trial is None or image_trial.passes())
    # This release of transformers or torch calls differently.
    except (AttributeError, TypeError, RuntimeError, PromptError):
        agrees = False
    if agrees:
        return cache.bytes_per_token
    language_model.set_attn_implementation(original)
    return None


class _ImageTrial:
    """A prompt with an image: first through the model's own forward pass, then through the loop."""

    def __init__(self, model: PreTrainedModel, vision: Vision) -> None:
        self._model = model
        # One tile shows as much as many.
        self._vision = replace(vision, split_images=vision.split_images and False)
        self._text = f"See {vision.syntax.placeholder} here"
        file = BytesIO()
        Image.radial_gradient("L").save(file, "PNG")
        self._files = [file.getvalue()]
        inputs = self._vision.prompt_inputs(self._text, self._files).to(model.device, model.dtype)
        self._tokens = inputs["input_ids"][0].tolist()
        self._logits = model(**inputs, use_cache=False, logits_to_keep=1).logits[0]

    def passes(self) -> bool:
        length = len(self._tokens)
        prompt = ImageEncoder(self._model, self._vision, length + 1).embed_images(
            self._text, self._files
        )
        if prompt.tokens != self._tokens:
            return False
        span = Span(prompt.tokens, np.arange(length), prompt.features_in(0, length))
        logits = next_logits(self._model, KVCache(length), [span])
        return _agree(logits, self._logits, self._model.dtype)


def can_batch(model: PreTrainedModel) -> bool:
    """Whether `generate` gives a prompt the same logits alone and padded in a batch.

    Some models read the padding, and some mix their rows from the second token on.
    """
    if not _has_fixed_rope(model.config.get_text_config()):
        return False
    short, long = [*_PROBE], [*reversed(_PROBE * 3)]

    def logits_of_last(prompts: list[list[int]]) -> torch.Tensor:
        output = generate_padded(
            model,
            prompts,
            pad=_PROBE[0],
            max_new_tokens=3,
            # The same tokens follow in both trials, however rounding breaks a tie.
            logits_processor=[lambda _, logits: torch.zeros_like(logits)],
            output_logits=True,
            return_dict_in_generate=True,
        )
        return torch.stack([step[-1] for step in output.logits])

    alone = logits_of_last([short])
    try:
        return _agree(logits_of_last([long, short]), alone, model.dtype)
    except (ValueError, RuntimeError):
        return False


def _is_covered(model: PreTrainedModel, vision: Vision | None) -> bool:
    config = model.config
    # Gemma 3's image tokens see each other both ways, so it is covered for text alone.
    if config.model_type in COVERED_VISION_TYPES or (config.model_type == "gemma3" and not vision):
        config = config.get_text_config()
    layer_types = getattr(config, "layer_types", None) or ()
    return (
        type(model).__module__.startswith("transformers.models.")
        and config.model_type in COVERED_TYPES
        and all(kind in ("full_attention", "sliding_attention") for kind in layer_types)
        and getattr(config, "is_causal", True)
        and not getattr(config, "use_bidirectional_attention", None)
        and not getattr(config, "quantization_config", None)
        and _has_fixed_rope(config)
    )


def _has_fixed_rope(config: PreTrainedConfig) -> bool:
    rope = getattr(config, "rope_parameters", None) or {}
    by_layer_type = [value for value in rope.values() if isinstance(value, dict)]
    return all(
        parameters.get("rope_type", "default") in _FIXED_ROPE_TYPES
        for parameters in (rope, *by_layer_type)
    )


def _agree(logits: torch.Tensor, expected: torch.Tensor, dtype: torch.dtype) -> bool:
    tolerance = 1e-3 if dtype == torch.float32 else 5e-2
    return bool((logits - expected).float().norm() <= tolerance * expected.float().norm())
