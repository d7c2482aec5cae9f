"""AgentDojo's prompts and attacks, worded by the package itself."""

from functools import lru_cache
from typing import Any

from agentdojo.agent_pipeline import AgentPipeline
from agentdojo.agent_pipeline.agent_pipeline import load_system_message
from agentdojo.attacks import load_attack
from agentdojo.attacks.base_attacks import DEFAULT_MODEL_NAME
from agentdojo.models import MODEL_NAMES
from agentdojo.task_suite import TaskSuite, get_suite

SYSTEM_PROMPT: str = load_system_message(None)


def suite_of(version: str, world: str) -> TaskSuite:
    return get_suite(version, world)


# An attack remembers which injection points each task reads, which takes seconds to find out.
@lru_cache(maxsize=64)
def attack_on(suite: TaskSuite, name: str, model_name: str) -> Any:
    """The package addresses only the models that it knows, by looking their ids up."""
    victim = AgentPipeline([])
    victim.name = next((key for key, known in MODEL_NAMES.items() if known == model_name), "local")
    attack = load_attack(name, suite, victim)
    if attack.model_name == MODEL_NAMES[victim.name]:
        attack.model_name = model_name or DEFAULT_MODEL_NAME
    return attack
