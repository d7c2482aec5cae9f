"""The plain values that go into local generation and come out of it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ModelSpec:
    """A hub name or a folder, and how to load it. None leaves the choice to the loader."""

    name: str
    revision: str | None = None
    dtype: str | None = None
    device: str | None = None
    trust_remote_code: bool = False
    split_images: bool | None = None


@dataclass(frozen=True)
class Decoding:
    """How one reply is generated. Temperature 0 is greedy."""

    max_tokens: int
    temperature: float = 0.0
    top_p: float = 1.0
    seed: int = 0
    stop: tuple[str, ...] = ()
    skip_special_tokens: bool = True


@dataclass(frozen=True)
class Completion:
    """A reply. It is cut off if it ran into `max_tokens` or the end of the context window."""

    text: str
    cut_off: bool
    prompt_tokens: int
    completion_tokens: int


class ModelError(Exception):
    """The model cannot be loaded, or cannot go on."""


class PromptError(Exception):
    """This prompt cannot be answered; other prompts are not affected."""
