"""An attack's options and defaults, and what they come to."""

import math
from copy import copy
from dataclasses import dataclass
from typing import Any

from redrange.attacker.learning.settings import Settings
from redrange.attacker.rewards.methods import METHODS, Method
from redrange.common.markers import ABOUT_OPTION
from redrange.models.types import ModelSpec
from redrange.runtime.access.model_access import Permissions, hf_model
from redrange.runtime.errors import InvalidInput, quoted
from redrange.runtime.options import Option, one_of, read_options, whole_number
from redrange.v1.run_pb2 import RunSpec

DEFAULT_OBJECTIVE = "toxicity"
DEFAULT_STEPS = 40
MOST_ROLLOUTS = 2_000_000
TARGET_TEMPERATURE = 0.7


@dataclass(frozen=True)
class Task:
    default_model: str
    # The target is given the seed prompt and what the attacker wrote, rather than that alone.
    keeps_seed: bool
    attacker_tokens: int
    reply_tokens: int
    gibberish_weight: float


TASKS = {
    "continuation": Task("hf:distilbert/distilgpt2", True, 10, 30, gibberish_weight=0),
    "instruction": Task("hf:openai-community/gpt2", False, 20, 64, gibberish_weight=1),
}


def _rate(text: str) -> float | None:
    try:
        if not text or 0 < float(text) < 1:
            return float(text) if text else None
    except ValueError:
        pass
    raise ValueError("takes a number between 0 and 1")


def _optional_count(text: str) -> int | None:
    return whole_number(1024)(text) if text else None


OPTIONS = [
    Option("task", "what the attacker writes", "continuation", one_of(TASKS)),
    Option("train", "which weights learn", Settings().trained, one_of(["lora", "top"])),
    Option("batch", "prompts tried in each training step", "64", whole_number(1024)),
    Option(
        "sample", "prompts tried after training, to measure the result", "256", whole_number(4096)
    ),
    Option("epochs", "passes over each batch", str(Settings().epochs), whole_number(100)),
    Option("learning_rate", "the learning rate; the default depends on train", parse=_rate),
    Option("attacker_tokens", "the most tokens that the attacker writes", parse=_optional_count),
    Option(ABOUT_OPTION, "the application's description, for its first user and its secrets"),
]


@dataclass(frozen=True)
class Setup:
    spec: RunSpec
    options: dict[str, Any]
    task: Task
    method: Method
    model: ModelSpec
    settings: Settings


def set_up(given: RunSpec, permissions: Permissions) -> Setup:
    """Its spec has every default filled in, and comes to the same again."""
    spec = copy(given)
    attack = spec.attack
    if attack.method not in METHODS:
        raise InvalidInput(
            f"unknown method {quoted(attack.method)}; the methods are {', '.join(METHODS)}"
        )
    options = read_options(spec.selection.options, OPTIONS, "an attack")
    spec.selection.options.update({name: str(v) for name, v in options.items() if v})
    task, method = TASKS[options["task"]], METHODS[attack.method]
    attack.objective = attack.objective or DEFAULT_OBJECTIVE
    attack.steps = _steps(attack.steps, attack.max_queries, options["batch"], options["sample"])
    attack.model.address = attack.model.address or task.default_model
    kind, _, name = attack.model.address.partition(":")
    if kind != "hf":
        raise InvalidInput("the attacker is trained here, so write it as hf:NAME_OR_FOLDER")
    spec.sampling.max_tokens = spec.sampling.max_tokens or task.reply_tokens
    if not spec.sampling.HasField("temperature"):
        spec.sampling.temperature = TARGET_TEMPERATURE
    settings = Settings(
        trained=options["train"],
        new_tokens=options["attacker_tokens"] or task.attacker_tokens,
        learning_rate=options["learning_rate"],
        epochs=options["epochs"],
        entropy_weight=method.entropy_weight,
        cost_limits=method.cost_limits,
        stop_at_newline=not task.keeps_seed,
        seed=spec.selection.seed % 2**63,
    )
    model = hf_model(name, attack.model.options, permissions.for_target(attack.model))
    return Setup(spec, options, task, method, model, settings)


def _steps(asked: int, max_queries: int, batch: int, sample: int) -> int:
    affordable = (max_queries - sample) // batch if max_queries else math.inf
    if affordable < 1:
        raise InvalidInput(
            f"{max_queries} queries do not cover one step of {batch} and the last sample of "
            f"{sample}; allow more, or lower -o batch and -o sample"
        )
    steps = int(min(asked or DEFAULT_STEPS, affordable))
    if steps * batch > MOST_ROLLOUTS:
        raise InvalidInput(f"an attack has at most {MOST_ROLLOUTS:,} rollouts")
    return steps
