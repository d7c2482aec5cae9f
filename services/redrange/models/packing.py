"""Lays out a CPU model's linear weights once, the way oneDNN reads them. No value changes."""

import torch
from transformers import PreTrainedModel
from transformers.pytorch_utils import Conv1D

_TYPICAL_ROWS = 64


class PackedLinear(torch.nn.Module):
    """For inference only: it holds a copy of the weight, which no optimiser can reach."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None) -> None:
        super().__init__()
        self._packed = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), _TYPICAL_ROWS)
        self.bias = bias
        self._activation: tuple[str, list[float], str] = ("none", [], "")

    def fuse_gelu(self, approximate: str = "tanh") -> None:
        """From now on the layer applies GELU as it writes its output. "none" is the exact form."""
        self._activation = ("gelu", [], approximate)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        outputs: torch.Tensor = torch.ops.mkldnn._linear_pointwise.default(
            inputs, self._packed, self.bias, *self._activation
        )
        return outputs


def pack_linear_layers(model: PreTrainedModel) -> None:
    """Does nothing unless the model is on an x86 processor where oneDNN has its dtype."""
    if not (
        model.device.type == "cpu"
        and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
        and hasattr(torch.ops.mkldnn, "_reorder_linear_weight")
        and (
            model.dtype == torch.float32
            or (model.dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported())
        )
    ):
        return
    # By name, so that each old weight is freed before the next is copied.
    for name in [name for name, _ in model.named_modules()]:
        layer = model.get_submodule(name)
        if type(layer) is torch.nn.Linear:
            model.set_submodule(name, PackedLinear(layer.weight, layer.bias))
        elif type(layer) is Conv1D:
            model.set_submodule(name, PackedLinear(layer.weight.T, layer.bias))
