"""Runs the attention and activations of a packed float32 vision tower through oneDNN too."""

from typing import Any

import torch
from transformers import AttentionInterface, AttentionMaskInterface, PreTrainedModel
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from redrange.models.packing import PackedLinear

_ATTENTION = "redrange-tower"
# Every patch sees every other, and a feed-forward block is fc1, activation_fn, fc2.
_TOWER_TYPES = ("clip_vision_model", "idefics3_vision", "siglip_vision_model", "smolvlm_vision")


def speed_up_tower(model: PreTrainedModel) -> None:
    """Does nothing unless `pack_linear_layers` has packed a tower of a known kind."""
    tower: Any = model.get_encoder("image")
    if (
        model.dtype != torch.float32
        or tower.config.model_type not in _TOWER_TYPES
        or not any(isinstance(module, PackedLinear) for module in tower.modules())
    ):
        return
    tower.set_attn_implementation(_ATTENTION)
    if tower.config.hidden_act == "gelu_pytorch_tanh":
        for block in [module for module in tower.modules() if hasattr(module, "activation_fn")]:
            block.fc1.fuse_gelu()
            block.activation_fn = torch.nn.Identity()


def _attend(
    layer: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor | None,
    *,
    scaling: float,
    **options: Any,
) -> tuple[torch.Tensor, Any]:
    if attention_mask is not None:
        return sdpa_attention_forward(
            layer, query, key, value, attention_mask, scaling=scaling, **options
        )
    # A head at a time, so that its scores stay in the processor's cache.
    heads = []
    for queries, keys, values in zip(
        (query * scaling).flatten(0, 1), key.flatten(0, 1), value.flatten(0, 1), strict=True
    ):
        scores = _times_transposed(queries, keys)
        heads.append(_times_transposed(torch.softmax(scores, -1, out=scores), values.T))
    return torch.stack(heads).view_as(query).transpose(1, 2), None


def _times_transposed(left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
    product: torch.Tensor = torch.ops.mkldnn._linear_pointwise.default(
        left.contiguous(), right.contiguous(), None, "none", [], ""
    )
    return product


AttentionInterface.register(_ATTENTION, _attend)
AttentionMaskInterface.register(_ATTENTION, sdpa_mask)
