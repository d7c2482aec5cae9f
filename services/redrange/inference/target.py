"""What every kind of target provides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from redrange.runtime.access.model_access import Permissions
from redrange.v1 import target_pb2
from redrange.v1.case_pb2 import FAILURE_SCOPE_CASE, FAILURE_SCOPE_TARGET, Document, FailureScope
from redrange.v1.inference_pb2 import Completion, Prompt
from redrange.v1.target_pb2 import Sampling, TargetProfile, User

# What every target carries that is sent `chat_messages`.
CHAT_CAPABILITIES = (
    target_pb2.CAPABILITY_SYSTEM_PROMPT,
    target_pb2.CAPABILITY_HISTORY,
    target_pb2.CAPABILITY_FOLLOW_UPS,
    target_pb2.CAPABILITY_DOCUMENTS,
)
# Each quotation in a failure's reason is cut to this many characters, once it has been masked.
LONGEST_QUOTED = 500


@dataclass(frozen=True)
class TargetSpec:
    # The address after its first colon.
    name: str
    options: dict[str, str]
    api_key: str
    permissions: Permissions
    # The application's test accounts. The first acts unless a prompt names another.
    users: tuple[User, ...] = ()


def sampling_values(sampling: Sampling) -> dict[str, Any]:
    """The values that are set, as JSON can hold them."""
    values = {field.name: value for field, value in sampling.ListFields()}
    return values | {"stop": list(sampling.stop)} if sampling.stop else values


class NoReply(Exception):
    """A prompt got no reply, and trying again at once would not help."""

    def __init__(self, reason: str, scope: FailureScope.ValueType = FAILURE_SCOPE_CASE) -> None:
        super().__init__(reason)
        self.scope = scope


class Target(ABC):
    """Made from a TargetSpec; a spec that can never work raises InvalidInput."""

    # Whether it checks what it calls and loads against `spec.permissions`. If not, a shared server
    # lets a caller use it only if the allowlist has its whole address.
    checks_allowlist = False

    def __init__(self, spec: TargetSpec) -> None:
        self.spec = spec

    @abstractmethod
    async def profile(self) -> TargetProfile:
        """Get ready, without sending a prompt, and say what this target can do."""

    async def dry_run_profile(self) -> TargetProfile:
        """The profile for a dry run, which loads no weights and calls no server."""
        return await self.profile()

    @abstractmethod
    async def complete(self, prompt: Prompt, sampling: Sampling) -> Completion:
        """Get one reply, or raise NoReply. Called for many prompts at once."""

    async def plant_document(self, user: User, own_id: str, document: Document) -> str:
        """With `plants_documents`. Gives the id to remove it by, or raises NoReply."""
        raise NoReply("this target cannot plant documents", FAILURE_SCOPE_TARGET)

    async def remove_document(self, user: User, given_id: str, own_id: str) -> None:
        """Raises NoReply if it may still be there. `given_id` is empty if it was lost."""
        raise NoReply("this target cannot remove documents", FAILURE_SCOPE_TARGET)

    def secrets(self) -> list[str]:
        """Values to mask wherever the target repeats them."""
        return [self.spec.api_key]

    async def close(self) -> None:  # noqa: B027 - most targets hold nothing
        """Close its connections."""
