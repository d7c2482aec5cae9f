"""What every load from the hub or a folder shares: its arguments, quiet, and one-line errors."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from redrange.models.types import ModelError, ModelSpec


def pretrained_options(spec: ModelSpec) -> dict[str, Any]:
    # Left unset, trust_remote_code can put a question on stdin.
    return {"revision": spec.revision, "trust_remote_code": spec.trust_remote_code}


def resolved_commit(spec: ModelSpec) -> str:
    """The commit that the spec's revision points to, or "" for a folder."""
    from transformers.utils.hub import cached_file

    if Path(spec.name).is_dir():
        return ""
    config = cached_file(spec.name, "config.json", revision=spec.revision)
    return Path(str(config)).parent.name


@contextmanager
def loading(spec: ModelSpec) -> Iterator[None]:
    """Keeps transformers quiet, and turns whatever a load raises into a ModelError."""
    _silence_transformers()
    try:
        yield
    except ModelError:
        raise
    except Exception as error:
        raise cannot_load(spec, _cause(spec, error)) from error


def cannot_load(spec: ModelSpec, cause: str) -> ModelError:
    return ModelError(f"cannot load {spec.name}: {cause}")


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


def _silence_transformers() -> None:
    # Without torch the import itself warns, before any verbosity can be set.
    logger = logging.getLogger("transformers")
    was_disabled, logger.disabled = logger.disabled, True
    try:
        from transformers.utils import logging as transformers_logging
    finally:
        logger.disabled = was_disabled
    transformers_logging.set_verbosity(logging.ERROR)
    # Downloads draw their bars through huggingface_hub, which this hook leaves alone.
    transformers_logging.set_tqdm_hook(
        lambda factory, args, kwargs: factory(*args, **{**kwargs, "disable": True})
    )


def _cause(spec: ModelSpec, error: Exception) -> str:
    message = str(error)
    if "trust_remote_code" in message and not spec.trust_remote_code:
        return "it runs code of its own, which needs trust_remote_code=true"
    if Path(spec.name).is_dir():
        has_config = (Path(spec.name) / "config.json").exists()
        return first_line(error) if has_config else "the folder has no config.json"
    if "valid git identifier" in message:
        return f"unknown revision {spec.revision}"
    if re.search("valid model identifier|Repo id must", message):
        return "unknown model: no such folder, and no such name on the hub (or it is private)"
    return first_line(error)
