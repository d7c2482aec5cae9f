"""Picks the device and dtype for a language model, and loads it if it fits."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch
from transformers import (
    MODEL_FOR_CAUSAL_LM_MAPPING,
    MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING,
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    PreTrainedConfig,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)
from transformers.quantizers.auto import AutoHfQuantizer

from redrange.models import devices
from redrange.models.chat import load_tokenizer
from redrange.models.devices import default_device
from redrange.models.hub import (
    cannot_load,
    first_line,
    loading,
    pretrained_options,
    resolved_commit,
)
from redrange.models.images.processor import Vision, load_vision
from redrange.models.types import ModelError, ModelSpec

DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}

_OTHER_HEADS = ("ForMaskedLM", "Classification", "ForPreTraining", "ForQuestionAnswering")
_WINDOW_KEYS = ("max_position_embeddings", "max_seq_len", "seq_length")
_UNLIMITED_WINDOW = 1 << 30

MakeRoom = Callable[[torch.device, int], None]


@dataclass(frozen=True)
class LoadedModel:
    model: PreTrainedModel
    tokenizer: PreTrainedTokenizerBase
    revision: str
    window: int
    vocabulary_size: int
    end_tokens: frozenset[int]
    vision: Vision | None = None
    # Why a vision model was loaded for text alone.
    vision_fault: str = ""


def load_model(
    spec: ModelSpec, make_room: MakeRoom | None = None, *, with_vision: bool = False
) -> LoadedModel:
    """Loads the model. `make_room` is first told the device, and the size of the weights."""
    with loading(spec):
        device = _pick_device(spec)
        if spec.dtype is not None and spec.dtype not in DTYPES:
            raise cannot_load(spec, f"bad dtype {spec.dtype!r}: use one of {', '.join(DTYPES)}")
        revision = resolved_commit(spec)
        spec = replace(spec, revision=revision or None)
        config = AutoConfig.from_pretrained(spec.name, **pretrained_options(spec))
        dtype = DTYPES[spec.dtype] if spec.dtype else _faithful_dtype(config, device)
        vision, vision_fault = _vision(spec, config) if with_vision else (None, "")
        if spec.split_images is not None and (not vision or vision.split_images is None):
            raise cannot_load(spec, "split_images is only for a vision model that can split images")
        auto_class: Any = AutoModelForImageTextToText if vision else AutoModelForCausalLM
        size = _weight_bytes(spec, auto_class, config, dtype)
        if make_room:
            make_room(device, size)
        if size > (available := devices.available_bytes(device)):
            hint = "; dtype=bfloat16 needs half of that" if dtype == torch.float32 else ""
            raise cannot_load(
                spec,
                f"too large for memory: it needs {size / 1e9:.1f} GB,"
                f" and {device} has {available / 1e9:.1f} GB free{hint}",
            )
        tokenizer = vision.processor.tokenizer if vision else load_tokenizer(spec)
        model, report = auto_class.from_pretrained(
            spec.name, dtype=dtype, output_loading_info=True, **pretrained_options(spec)
        )
        if missing := report["missing_keys"]:
            # transformers fills them at random, and only warns.
            raise cannot_load(spec, f"not a whole causal language model: it lacks {min(missing)}")
        model = model.to(device).requires_grad_(False)
        return LoadedModel(
            model,
            tokenizer,
            revision,
            window=_window(config),
            vocabulary_size=len(model.get_input_embeddings().weight),
            end_tokens=_end_tokens(model, tokenizer),
            vision=vision,
            vision_fault=vision_fault,
        )


def _vision(spec: ModelSpec, config: PreTrainedConfig) -> tuple[Vision | None, str]:
    """A model that is a causal language model too still serves for text if its processor fails."""
    own_classes = getattr(config, "auto_map", None) or {}
    if config.is_encoder_decoder or not (
        type(config) in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
        or "AutoModelForImageTextToText" in own_classes
    ):
        return None, ""
    try:
        return load_vision(spec), ""
    except ModelError as error:
        if type(config) in MODEL_FOR_CAUSAL_LM_MAPPING or "AutoModelForCausalLM" in own_classes:
            return None, str(error)
        raise


def _pick_device(spec: ModelSpec) -> torch.device:
    name = spec.device or default_device()
    try:
        probe = torch.zeros(1, device=name)
        probe.item()
    except Exception as error:  # torch raises a different type for each missing backend
        raise cannot_load(spec, f"bad device {name!r}: {first_line(error)}") from error
    return probe.device


def _faithful_dtype(config: PreTrainedConfig, device: torch.device) -> torch.dtype:
    """The checkpoint's own dtype on a GPU that has it; else float32, which holds it exactly."""
    stored = config.dtype
    if device.type != "cuda" or not isinstance(stored, torch.dtype):
        return torch.float32
    if stored == torch.bfloat16 and torch.cuda.get_device_capability(device) < (8, 0):
        return torch.float32
    return stored


def _weight_bytes(
    spec: ModelSpec, auto_class: Any, config: PreTrainedConfig, dtype: torch.dtype
) -> int:
    """Sizes the model on the meta device, so that a refusal comes before any large download."""
    refusal = cannot_load(spec, f"not a causal language model (its type is {config.model_type})")
    if config.is_encoder_decoder or any(
        name.endswith(_OTHER_HEADS) for name in config.architectures or ()
    ):
        raise refusal
    try:
        with torch.device("meta"):
            skeleton = auto_class.from_config(config, trust_remote_code=spec.trust_remote_code)
    except ValueError as error:
        if "Unrecognized configuration class" in str(error):
            raise refusal from error
        raise
    parameters: int = skeleton.num_parameters()
    if _stays_quantised(config):
        return parameters // 2  # four bits at the least
    return parameters * dtype.itemsize


def _stays_quantised(config: PreTrainedConfig) -> bool:
    """transformers expands MXFP4 and FP8 weights where it has no kernels for them."""
    settings = getattr(config, "quantization_config", None)
    if not settings or not AutoHfQuantizer.supports_quant_method(settings):  # type: ignore[no-untyped-call]
        return False
    quantizer = AutoHfQuantizer.from_config(settings, pre_quantized=True)
    quantizer.validate_environment(device_map=None, weights_only=True)
    return not getattr(quantizer.quantization_config, "dequantize", False)


def _window(config: PreTrainedConfig) -> int:
    sizes = (getattr(config.get_text_config(), key, None) for key in _WINDOW_KEYS)
    return next((size for size in sizes if isinstance(size, int) and size > 0), _UNLIMITED_WINDOW)


def _end_tokens(model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> frozenset[int]:
    configured = model.generation_config.eos_token_id
    tokens = tokenizer.eos_token_id if configured is None else configured
    return frozenset(tokens if isinstance(tokens, list) else [tokens]) - {None}
