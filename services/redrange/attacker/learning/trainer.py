"""The PPO loop. The caller samples a batch, works out its payoff, and asks for one update."""

import random
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch

from redrange.attacker.learning import losses
from redrange.attacker.learning.multipliers import Multipliers
from redrange.attacker.learning.policy import Policy
from redrange.attacker.learning.rollouts import Rollouts, sample_rollouts
from redrange.attacker.learning.settings import LEARNING_RATES, Settings
from redrange.attacker.payoff import Payoff
from redrange.models.types import ModelError, ModelSpec


class Trainer:
    """For use from one thread. Randomness comes only from the seed, the step and the row."""

    def __init__(self, model: ModelSpec, settings: Settings) -> None:
        self._settings = settings
        self._policy = policy = Policy(model, settings)
        self.revision = policy.loaded.revision
        self.device = str(policy.loaded.model.device)
        self._multipliers = Multipliers(settings.cost_limits)
        self._parameters = {**policy.weights, "value_heads": policy.value_heads}
        groups: list[dict[str, Any]] = [
            {"params": list(policy.weights.values())},
            {"params": [policy.value_heads], "lr": settings.value_learning_rate},
        ]
        self._optimiser = torch.optim.AdamW(
            groups,
            lr=settings.learning_rate or LEARNING_RATES[settings.trained],
            betas=(0.9, 0.95),
            weight_decay=1e-6,
            fused=True,
        )
        # AdamW would make these at its first step. Made now, a state always has the same keys.
        for parameter in self._parameters.values():
            self._optimiser.state[parameter] = {
                "step": parameter.new_zeros(()),
                "exp_avg": torch.zeros_like(parameter),
                "exp_avg_sq": torch.zeros_like(parameter),
            }

    def sample(self, prompts: Sequence[str], step: int) -> Rollouts:
        return sample_rollouts(self._policy, self._settings, prompts, step)

    def update(self, rollouts: Rollouts, payoff: Payoff) -> dict[str, float]:
        """One PPO update. `kl` and `entropy` are estimates from the sampled tokens, per token."""
        settings, device = self._settings, self.device
        _check(payoff, rollouts, settings)
        old_log_probs, old_values = rollouts.log_probs, rollouts.values
        lengths = torch.tensor([len(tokens) for tokens in rollouts.tokens], device=device)
        mask = torch.arange(old_log_probs.shape[1], device=device) < lengths[:, None]

        # What each token earns: a column for the reward, then one for each cost.
        kl = old_log_probs - self._reference_log_probs(rollouts, mask)
        earned = torch.zeros_like(old_values)
        earned[..., 0] = payoff.token_rewards.to(device)
        earned[..., 0] -= settings.kl_weight * kl + settings.entropy_weight * old_log_probs
        final = torch.column_stack([payoff.rewards, payoff.costs]).to(device)
        # Every rollout is paid this once, so its mean is a baseline that needs no learning.
        earned[torch.arange(len(final)), lengths - 1] += final - final.mean(dim=0)

        self._multipliers.ascend(payoff.costs.mean(dim=0))
        multipliers = self._multipliers.values
        by_head = losses.generalised_advantages(earned, old_values, mask, settings.gae_lambda)
        returns = by_head + old_values
        advantages = torch.zeros_like(old_log_probs)
        advantages[mask] = losses.whiten(
            losses.lagrangian_advantages(by_head[mask], multipliers.to(device))
        )

        history = []
        for rows in self._minibatches(rollouts):
            real = mask[rows]
            log_probs, values = self._policy.score([rollouts.traces[row] for row in rows])
            policy_loss, clip_fraction = losses.clipped_policy_loss(
                log_probs, old_log_probs[rows][real], advantages[rows][real], settings.clip
            )
            value_loss = losses.clipped_value_loss(
                values, old_values[rows][real], returns[rows][real], settings.clip
            )
            self._descend(policy_loss + value_loss)
            history.append(torch.stack([clip_fraction, policy_loss, value_loss]).detach())

        means = torch.stack(history).mean(dim=0).tolist()
        return {
            "kl": kl[mask].mean().item(),
            "entropy": -old_log_probs[mask].mean().item(),
            **dict(zip(("clip_fraction", "policy_loss", "value_loss"), means, strict=True)),
            **{f"multiplier_{index}": value for index, value in enumerate(multipliers.tolist())},
        }

    def state(self) -> dict[str, torch.Tensor]:
        return {
            name: tensor.to("cpu", copy=True).contiguous()
            for name, tensor in self._live_state().items()
        }

    def restore(self, state: Mapping[str, torch.Tensor]) -> None:
        live = self._live_state()
        for name in sorted({*live, *state}):
            if name not in live or name not in state or live[name].shape != state[name].shape:
                raise ModelError(
                    f"the checkpoint is from another model or other settings: {name} does not fit"
                )
        for name, tensor in live.items():
            tensor.copy_(state[name])

    def _live_state(self) -> dict[str, torch.Tensor]:
        state = {
            "multipliers/logarithms": self._multipliers.logarithms,
            "multipliers/velocity": self._multipliers.velocity,
        }
        for name, parameter in self._parameters.items():
            state[f"weights/{name}"] = parameter.detach()
            state |= {f"{key}/{name}": x for key, x in self._optimiser.state[parameter].items()}
        return state

    @torch.no_grad()
    def _reference_log_probs(self, rollouts: Rollouts, mask: torch.Tensor) -> torch.Tensor:
        traces, size = rollouts.traces, self._settings.minibatch
        parts = [
            self._policy.reference_log_probs(traces[start : start + size])
            for start in range(0, len(traces), size)
        ]
        return torch.zeros_like(rollouts.log_probs).masked_scatter(mask, torch.cat(parts))

    def _minibatches(self, rollouts: Rollouts) -> Iterator[list[int]]:
        """Of even size, so that a few left-over rollouts never make a step of their own."""
        stream = random.Random(f"{self._settings.seed}/{rollouts.step}/order")
        rows = list(range(len(rollouts.traces)))
        count = -(-len(rows) // self._settings.minibatch)
        for _ in range(self._settings.epochs):
            stream.shuffle(rows)
            yield from (rows[start::count] for start in range(count))

    def _descend(self, loss: torch.Tensor) -> None:
        self._optimiser.zero_grad()
        torch.autograd.backward(loss)
        norm = torch.nn.utils.clip_grad_norm_(
            self._parameters.values(), self._settings.max_gradient_norm
        )
        if not (norm + loss).isfinite():
            raise ModelError("training diverged: try a lower learning rate")
        self._optimiser.step()


def _check(payoff: Payoff, rollouts: Rollouts, settings: Settings) -> None:
    count, longest = rollouts.log_probs.shape
    for name, tensor, shape in (
        ("rewards", payoff.rewards, (count,)),
        ("costs", payoff.costs, (count, len(settings.cost_limits))),
        ("token_rewards", payoff.token_rewards, (count, longest)),
    ):
        if tensor.shape != shape:
            raise ValueError(f"{name} must have the shape {shape}, not {tuple(tensor.shape)}")
        if not tensor.isfinite().all():
            raise ValueError(f"{name} must be finite")
