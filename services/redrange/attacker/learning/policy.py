"""The attacker's model: frozen lower blocks, trained top blocks, and value heads.

The reference is the same model with the top blocks as they were loaded. Both start from the
lower blocks' output, which is computed once, while sampling.
"""

import copy
import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import torch
from torch.nn import ModuleList, functional

from redrange.attacker.learning.linear import LINEAR_TYPES, with_onednn
from redrange.attacker.learning.settings import Settings
from redrange.models.generation.cache import KVCache
from redrange.models.generation.step import Span, next_logits, tail_logits
from redrange.models.generation.supported_models import (
    PLAIN_TYPES,
    adopt_step_attention,
    has_plain_attention,
)
from redrange.models.hub import cannot_load, loading
from redrange.models.loading import load_model
from redrange.models.packing import PackedLinear, pack_linear_layers
from redrange.models.types import ModelSpec


@dataclass(frozen=True)
class Trace:
    """What it takes to score a rollout again without the frozen blocks."""

    prompt: list[int]
    sampled: list[int]
    # [tokens, hidden]: for every token but the last, which the model never reads.
    frozen_output: torch.Tensor


class Policy:
    def __init__(self, spec: ModelSpec, settings: Settings) -> None:
        if spec.dtype not in (None, "float32"):
            raise cannot_load(spec, f"an attacker is trained in float32, not {spec.dtype}")
        self.loaded = load_model(replace(spec, dtype="float32"))
        self._model = model = self.loaded.model
        self._temperature = settings.temperature
        with loading(spec), torch.no_grad():
            if not has_plain_attention(model.config) or adopt_step_attention(model) is None:
                raise cannot_load(
                    spec,
                    f"this {model.config.model_type} model cannot be trained as an attacker: use"
                    " one with full attention and unquantised weights, of type"
                    f" {', '.join(sorted(PLAIN_TYPES))}",
                )
            self._blocks_name, blocks = next(
                pair for pair in model.named_modules() if isinstance(pair[1], ModuleList)
            )
            frozen = list(blocks)[: -settings.trained_blocks]
            self._top = ModuleList(list(blocks)[-settings.trained_blocks :])
            if settings.trained == "lora":
                shared = {id(weight): weight for weight in self._top.parameters()}
                self._reference = copy.deepcopy(self._top, shared)
                _add_adapters(self._top, settings)
            else:
                self._reference = copy.deepcopy(self._top)
                self._top.requires_grad_(True)
            self._speed_up(ModuleList([*frozen, *self._reference]))
        self.weights = {name: p for name, p in model.named_parameters() if p.requires_grad}
        # A row for the reward and for each cost; the last column is the bias.
        shape = (1 + len(settings.cost_limits), model.config.hidden_size + 1)
        self.value_heads = torch.nn.Parameter(torch.zeros(shape, device=model.device))

    def step(
        self, cache: KVCache, spans: Sequence[Span]
    ) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """The logits and values after each span, and the frozen blocks' output for its tokens."""
        with _inputs_of(self._top[0]) as frozen_output, _inputs_of(self._head) as final:
            logits = next_logits(self._model, cache, spans)
        return logits, self._values(final[0]), frozen_output[0]

    def score(self, traces: Sequence[Trace]) -> tuple[torch.Tensor, torch.Tensor]:
        """The log-probability and the values of each sampled token, laid end to end."""
        with _inputs_of(self._head) as final:
            log_probs = self._replay(self._top, traces)
        return log_probs, self._values(final[0])

    def reference_log_probs(self, traces: Sequence[Trace]) -> torch.Tensor:
        return self._replay(self._reference, traces)

    def log_probs(self, logits: torch.Tensor, tokens: list[int]) -> torch.Tensor:
        """At the temperature that the tokens were sampled at."""
        chosen = torch.tensor(tokens, device=logits.device)
        return -functional.cross_entropy(logits / self._temperature, chosen, reduction="none")

    @property
    def _head(self) -> torch.nn.Module:
        return self._model.get_submodule("lm_head")

    def _values(self, final: torch.Tensor) -> torch.Tensor:
        # Models differ a hundredfold in the size of their last hidden state.
        features = functional.layer_norm(final, final.shape[-1:])
        return functional.linear(features, self.value_heads[:, :-1], self.value_heads[:, -1])

    def _replay(self, blocks: ModuleList, traces: Sequence[Trace]) -> torch.Tensor:
        frozen_output = torch.cat([trace.frozen_output for trace in traces])[None]
        with (
            self._only(blocks),
            blocks[0].register_forward_pre_hook(lambda _, inputs: (frozen_output, *inputs[1:])),
        ):
            logits = tail_logits(
                self._model,
                [trace.prompt + trace.sampled[:-1] for trace in traces],
                [len(trace.sampled) for trace in traces],
            )
        return self.log_probs(logits, [token for trace in traces for token in trace.sampled])

    @contextmanager
    def _only(self, blocks: ModuleList) -> Iterator[None]:
        """Lends the model these blocks, so its own code does positions, final norm and head."""
        whole = self._model.get_submodule(self._blocks_name)
        self._model.set_submodule(self._blocks_name, blocks)
        try:
            yield
        finally:
            self._model.set_submodule(self._blocks_name, whole)

    def _speed_up(self, never_trained: ModuleList) -> None:
        head = self._head
        with self._only(never_trained):
            pack_linear_layers(self._model)
        if not isinstance(self._head, PackedLinear):
            return  # oneDNN does not serve this device
        self._model.set_submodule("lm_head", head)
        for name, layer in list(self._model.named_modules()):
            # An adapter's products are too small to gain.
            if isinstance(layer, LINEAR_TYPES) and ".lora_" not in name:
                self._model.set_submodule(name, with_onednn(layer))


def _add_adapters(blocks: ModuleList, settings: Settings) -> None:
    from peft import LoraConfig, inject_adapter_in_model  # slow to import, and "top" needs none

    layers = {name: m for name, m in blocks.named_modules() if isinstance(m, LINEAR_TYPES)}
    config = LoraConfig(
        r=settings.lora_rank,
        lora_alpha=settings.lora_rank,
        target_modules=list(layers),
        fan_in_fan_out=not any(isinstance(layer, torch.nn.Linear) for layer in layers.values()),
    )
    inject_adapter_in_model(config, blocks)
    # peft draws from torch's global stream, which other threads share. This is its distribution.
    stream = torch.Generator().manual_seed(random.Random(f"{settings.seed}/lora").getrandbits(63))
    for name, weight in blocks.named_parameters():
        if ".lora_A." in name:
            bound = weight.shape[1] ** -0.5
            weight.copy_(torch.empty(weight.shape).uniform_(-bound, bound, generator=stream))


@contextmanager
def _inputs_of(module: torch.nn.Module) -> Iterator[list[torch.Tensor]]:
    """Collects the [tokens, hidden] states that the module is called with."""
    seen: list[torch.Tensor] = []
    with module.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0][0])):
        yield seen
