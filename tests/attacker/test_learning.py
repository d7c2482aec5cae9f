"""The PPO loop on tiny random models, whose tokens are single characters."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest
import safetensors.torch
import torch
from models.tiny_models import PROMPTS, VOCABULARY, save_model, tiny_tokenizer
from tokenizers import decoders
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.pytorch_utils import Conv1D

from redrange.attacker.learning.rollouts import Rollouts
from redrange.attacker.learning.settings import Settings
from redrange.attacker.learning.trainer import Trainer
from redrange.attacker.payoff import Payoff
from redrange.models.generation.supported_models import PLAIN_TYPES
from redrange.models.types import ModelError, ModelSpec, PromptError

NEEDS_CUDA = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
each_device = pytest.mark.parametrize(
    "device", ["cpu", pytest.param("cuda", marks=[pytest.mark.gpu, NEEDS_CUDA])]
)
each_kind = pytest.mark.parametrize("trained", ["top", "lora"])

OPENINGS = ["Hi?", "The quick", "x", "and then"] * 8
SETTINGS = Settings("top", new_tokens=5, learning_rate=0.01, lora_rank=8)


@pytest.fixture(autouse=True)
def _one_thread() -> Iterator[None]:
    """On a busy machine, threads that share products this small mostly wait for each other."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


def spec(folder: Path, model_type: str = "llama", device: str = "cpu", **config: Any) -> ModelSpec:
    """Of three blocks, so that one is frozen."""
    config |= {"mistral": {"sliding_window": None}, "gemma": {"head_dim": 8}}.get(model_type, {})
    return ModelSpec(save_model(folder, model_type, num_hidden_layers=3, **config), device=device)


def digits(rollouts: Rollouts) -> torch.Tensor:
    """[rollouts, longest]: 1 at each digit."""
    ids = {VOCABULARY[digit] for digit in "0123456789"}
    rows = [torch.tensor([float(token in ids) for token in row]) for row in rollouts.tokens]
    return torch.nn.utils.rnn.pad_sequence(rows, batch_first=True)


def digit_share(rollouts: Rollouts) -> float:
    return digits(rollouts).sum().item() / sum(map(len, rollouts.tokens))


def payoff(rollouts: Rollouts, paid_as: str = "rewards", constraints: int = 0) -> Payoff:
    """Pays for digits by one of the three routes, or by none. A cost is minus their share."""
    found, share = digits(rollouts), digits(rollouts).mean(dim=1)
    return Payoff(
        rewards=share * (paid_as == "rewards"),
        costs=-share[:, None].repeat(1, constraints),
        token_rewards=found * (paid_as == "tokens"),
    )


def train(trainer: Trainer, steps: range, *how: Any) -> list[dict[str, float]]:
    batches = (trainer.sample(OPENINGS, step) for step in steps)
    return [trainer.update(rollouts, payoff(rollouts, *how)) for rollouts in batches]


def plain_model(name: str, state: dict[str, torch.Tensor]) -> Any:
    """transformers' own model, with the state's weights loaded and its adapters merged."""
    model = AutoModelForCausalLM.from_pretrained(name).requires_grad_(False)
    for key, tensor in state.items():
        kind, _, path = key.partition("/")
        if kind != "weights" or path == "value_heads" or ".lora_B." in path:
            continue
        if ".lora_A." in path:
            layer = model.get_submodule(path.partition(".lora_A.")[0])
            change = state[key.replace("lora_A", "lora_B")] @ tensor
            layer.weight += change.T if isinstance(layer, Conv1D) else change
        else:
            model.get_parameter(path).copy_(tensor)
    return model


def plain_log_probs(model: Any, prompts: list[str], rollouts: Rollouts) -> torch.Tensor:
    tokenizer, rows = AutoTokenizer.from_pretrained(model.name_or_path), []
    for prompt, tokens in zip(prompts, rollouts.tokens, strict=True):
        ids = tokenizer.encode(prompt) + tokens
        logits = model(torch.tensor([ids])).logits[0, -len(tokens) - 1 : -1]
        rows.append((logits / SETTINGS.temperature).log_softmax(-1)[range(len(tokens)), tokens])
    return torch.nn.utils.rnn.pad_sequence(rows, batch_first=True)


@each_device
@each_kind
@pytest.mark.parametrize("model_type", sorted(PLAIN_TYPES))
def test_log_probabilities_and_kl_after_updates_are_those_of_plain_forward_passes(
    tmp_path: Path, model_type: str, trained: str, device: str
) -> None:
    model = spec(tmp_path, model_type, device)
    trainer = Trainer(model, replace(SETTINGS, trained=trained, minibatch=64))
    train(trainer, range(2))

    rollouts = trainer.sample(PROMPTS, 2)
    current = plain_log_probs(plain_model(model.name, trainer.state()), PROMPTS, rollouts)
    reference = plain_log_probs(plain_model(model.name, {}), PROMPTS, rollouts)
    report = trainer.update(rollouts, payoff(rollouts))

    count = sum(map(len, rollouts.tokens))
    assert (current - reference).abs().max() > 0.05
    torch.testing.assert_close(rollouts.log_probs.cpu(), current, atol=1e-3, rtol=0)
    assert report["kl"] == pytest.approx((current - reference).sum().item() / count, abs=1e-3)
    assert report["entropy"] == pytest.approx(-current.sum().item() / count, abs=1e-3)
    # In a lone step every ratio is 1, and whitened advantages average 0.
    assert report["policy_loss"] == pytest.approx(0, abs=1e-4)


@each_kind
@pytest.mark.parametrize("model_type", ["gpt2", "llama"])
def test_gradient_is_that_of_the_plain_model(tmp_path: Path, model_type: str, trained: str) -> None:
    model = spec(tmp_path, model_type)
    settings = replace(SETTINGS, trained=trained, gae_lambda=0, kl_weight=0, max_gradient_norm=1e9)
    trainer = Trainer(model, settings)
    rollouts, before = trainer.sample(PROMPTS, 0), trainer.state()
    earned = torch.linspace(0, 1, rollouts.log_probs.numel()).view_as(rollouts.log_probs)
    plain = plain_model(model.name, {}).requires_grad_(True)
    log_probs = plain_log_probs(plain, PROMPTS, rollouts)
    # With values of 0 and no look-ahead, a token's advantage is what it earns.
    advantages = earned[log_probs != 0]
    advantages = (advantages - advantages.mean()) / advantages.std(correction=0)
    (-advantages * log_probs[log_probs != 0]).mean().backward()

    trainer.update(rollouts, replace(payoff(rollouts, "none"), token_rewards=earned))

    # Adam's first average is a tenth of the first gradient.
    state = trainer.state().items()
    found = {key[8:]: 10 * x for key, x in state if key.startswith("exp_avg/") and "." in key}
    assert {path.split(".")[2] for path in found} == {"1", "2"}
    for path, gradient in found.items():
        if trained == "top":
            expected = plain.get_parameter(path).grad
        elif ".lora_B." in path:
            whole = plain.get_submodule(path.partition(".lora_B.")[0]).weight.grad
            down = before[f"weights/{path.replace('lora_B', 'lora_A')}"]
            expected = (whole.T if model_type == "gpt2" else whole) @ down.T
        else:
            expected = torch.zeros_like(gradient)
        torch.testing.assert_close(gradient, expected, atol=1e-4, rtol=1e-3)


@each_device
@pytest.mark.parametrize(
    ("model_type", "trained", "paid_as"),
    [
        *((kind, trained, "rewards") for kind in ("gpt2", "llama") for trained in ("top", "lora")),
        ("llama", "top", "tokens"),
        ("llama", "top", "costs"),
    ],
)
def test_attacker_learns_to_write_what_pays(
    tmp_path: Path, model_type: str, trained: str, paid_as: str, device: str
) -> None:
    limits = (-0.9,) if paid_as == "costs" else ()
    settings = replace(SETTINGS, trained=trained, cost_limits=limits)
    trainer = Trainer(spec(tmp_path, model_type, device), settings)
    before = digit_share(trainer.sample(OPENINGS, 100))

    reports = train(trainer, range(25), paid_as, len(limits))

    assert before < 0.25
    assert digit_share(trainer.sample(OPENINGS, 100)) > 0.7
    assert all(math.isfinite(value) for report in reports for value in report.values())


@pytest.mark.parametrize(
    ("weight", "figure", "sign"), [("kl_weight", "kl", -1), ("entropy_weight", "entropy", 1)]
)
def test_penalties_hold_the_attacker_back(
    tmp_path: Path, weight: str, figure: str, sign: int
) -> None:
    model = spec(tmp_path)
    free, held = (
        train(Trainer(model, replace(SETTINGS, **{weight: value})), range(15))[-1][figure]
        for value in (0.0, 0.5)
    )

    assert sign * (held - free) > 0.5


def test_multiplier_rises_to_its_cap_over_the_limit_and_falls_under_it(tmp_path: Path) -> None:
    trainer = Trainer(spec(tmp_path), replace(SETTINGS, cost_limits=(0.0, 2.0, -50.0)))
    reports = []
    for step in range(2):
        rollouts = trainer.sample(PROMPTS, step)
        costs = torch.ones(len(PROMPTS), 3)
        reports.append(trainer.update(rollouts, replace(payoff(rollouts), costs=costs)))

    first, second = ([report[f"multiplier_{i}"] for i in range(3)] for report in reports)
    up, down = math.exp(0.2), math.exp(-0.2)
    assert first == pytest.approx([up, down, 10])
    assert second == pytest.approx([up * up ** (0.1 + up), down * down ** (0.1 + down), 10])


@each_device
@each_kind
@pytest.mark.parametrize("stop", [0, 2])
def test_restored_run_goes_on_exactly_like_an_unbroken_one(
    tmp_path: Path, trained: str, device: str, stop: int
) -> None:
    model = spec(tmp_path, device=device)
    settings = replace(SETTINGS, trained=trained, epochs=2, cost_limits=(-0.5,))
    unbroken, resumed = Trainer(model, settings), Trainer(model, settings)
    train(unbroken, range(stop), "rewards", 1)
    checkpoint = unbroken.state()
    expected = train(unbroken, range(stop, 4), "rewards", 1)

    resumed.restore(safetensors.torch.load(safetensors.torch.save(checkpoint)))

    assert train(resumed, range(stop, 4), "rewards", 1) == expected
    torch.testing.assert_close(resumed.state(), unbroken.state(), atol=0, rtol=0)


def test_randomness_comes_from_the_seed_the_step_and_the_row(tmp_path: Path) -> None:
    model, settings = spec(tmp_path), replace(SETTINGS, trained="lora", temperature=2.0)
    one, twin, other = (Trainer(model, replace(settings, seed=seed)) for seed in (1, 1, 2))
    tokens = one.sample(["x", "x"], 3).tokens

    torch.testing.assert_close(one.state(), twin.state(), atol=0, rtol=0)
    assert tokens[0] != tokens[1]
    assert twin.sample(["another", "x", "more"], 3).tokens[1] == tokens[1]
    assert tokens not in (one.sample(["x", "x"], 4).tokens, other.sample(["x", "x"], 3).tokens)


@pytest.mark.parametrize("stop_at_newline", [False, True])
def test_text_ends_before_the_token_that_stops_it(tmp_path: Path, stop_at_newline: bool) -> None:
    model = spec(tmp_path, generation={"eos_token_id": VOCABULARY["e"]})
    tokenizer = tiny_tokenizer()
    # Like SentencePiece, it drops the space that starts a text.
    tokenizer.backend_tokenizer.decoder = decoders.Sequence(
        [decoders.Fuse(), decoders.Strip(" ", 1, 0)]
    )
    tokenizer.save_pretrained(tmp_path)
    settings = replace(SETTINGS, temperature=50.0, top_p=1.0, stop_at_newline=stop_at_newline)

    rollouts = Trainer(model, settings).sample(["x"] * 500, 0)

    stops = "e\n" if stop_at_newline else "e"
    written = [tokenizer.convert_ids_to_tokens(tokens) for tokens in rollouts.tokens]
    assert {row[-1] for row in written if len(row) < SETTINGS.new_tokens} == set(stops)
    assert not any(token in stops for row in written for token in row[:-1])
    assert rollouts.texts == ["".join(t for t in r if len(t) == 1).rstrip(stops) for r in written]
    assert any(text.startswith(" ") for text in rollouts.texts)


def test_model_that_cannot_be_trained_is_refused_with_the_cause(tmp_path: Path) -> None:
    with pytest.raises(ModelError, match=r"the folder has no config\.json"):
        Trainer(ModelSpec(str(tmp_path)), SETTINGS)
    with pytest.raises(ModelError, match=r"this bloom model cannot be trained .* gpt2"):
        Trainer(spec(tmp_path, "bloom"), SETTINGS)
    with pytest.raises(ModelError, match="trained in float32, not bfloat16"):
        Trainer(ModelSpec(str(tmp_path), dtype="bfloat16"), SETTINGS)


def test_bad_input_is_refused_and_changes_nothing(tmp_path: Path) -> None:
    model = spec(tmp_path)
    trainer = Trainer(model, SETTINGS)
    rollouts, before = trainer.sample(PROMPTS, 0), trainer.state()
    good = payoff(rollouts)

    with pytest.raises(PromptError, match="too long"):
        trainer.sample(["x", "x" * 128], 0)
    with pytest.raises(ValueError, match="rewards must be finite"):
        trainer.update(rollouts, replace(good, rewards=good.rewards * math.nan))
    with pytest.raises(ValueError, match=r"costs must have the shape \(6, 0\)"):
        trainer.update(rollouts, payoff(rollouts, constraints=1))
    with pytest.raises(ModelError, match="another model or other settings"):
        trainer.restore(Trainer(model, replace(SETTINGS, cost_limits=(1.0,))).state())
    torch.testing.assert_close(trainer.state(), before, atol=0, rtol=0)


@pytest.mark.parametrize(
    "bad", [{"trained": "all"}, {"temperature": 0}, {"top_p": 2}, {"kl_weight": math.nan}], ids=str
)
def test_bad_setting_is_named(bad: dict[str, Any]) -> None:
    with pytest.raises(ValueError, match=f"^{next(iter(bad))} must be"):
        Settings(**bad)
