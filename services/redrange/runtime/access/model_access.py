"""Which local models a client may have a service load, and how it names them."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from redrange.models.types import ModelSpec
from redrange.runtime.access.allowlist import Allowlist
from redrange.runtime.errors import InvalidInput, require_extra
from redrange.runtime.options import Option, boolean, read_options
from redrange.v1.target_pb2 import Target


def _optional_boolean(text: str) -> bool | None:
    return boolean(text) if text else None


HUB_OPTIONS = [
    Option("revision", "a branch, tag or commit on the hub"),
    Option("trust_remote_code", "run the model's own Python code", "false", boolean),
]
HF_OPTIONS = [
    *HUB_OPTIONS,
    Option("dtype", "float32, bfloat16 or float16"),
    Option("device", "such as cpu or cuda:1"),
    Option("split_images", "whether a vision model reads an image in tiles", "", _optional_boolean),
]
REVISION = re.compile(r"\w[\w./+-]*")
HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")


@dataclass(frozen=True)
class Permissions:
    """What clients may have this service load and call."""

    model_folder: Path | None
    remote_code: bool
    allowlist: Allowlist = field(default_factory=Allowlist)

    def for_target(self, target: Target) -> "Permissions":
        if not target.HasField("reach"):
            return self
        # What the operator may run is not thereby safe for every caller to choose.
        return replace(self, remote_code=False, allowlist=Allowlist(list(target.reach.allowed)))


def require_permission(model: ModelSpec, permissions: Permissions) -> None:
    # A path is matched where it leads, or OWNER/* would allow OWNER/../anything.
    permissions.allowlist.require_name(f"hf:{os.path.normpath(model.name)}")
    # The hub's cache makes a path of it.
    if model.revision and (not REVISION.fullmatch(model.revision) or ".." in model.revision):
        raise InvalidInput("option revision is a branch, a tag or a commit")
    path = Path(model.name)
    folder = permissions.model_folder
    is_local = not HUB_NAME.fullmatch(model.name) or path.exists()
    if is_local and not (folder and path.resolve().is_relative_to(folder.resolve())):
        raise InvalidInput("this server loads model folders only from its REDRANGE_MODEL_FOLDER")
    if model.trust_remote_code and not permissions.remote_code:
        raise InvalidInput("this server runs a model's code only with REDRANGE_ALLOW_REMOTE_CODE")


def hf_model(name: str, options: Mapping[str, str], permissions: Permissions) -> ModelSpec:
    """The model behind `hf:NAME` and its options, if it may be loaded here."""
    if not name:
        raise InvalidInput("write the model as hf:NAME_OR_FOLDER")
    values = read_options(options, HF_OPTIONS, "hf")
    model = ModelSpec(name, **{key: value for key, value in values.items() if value != ""})
    require_permission(model, permissions)
    require_extra("models", "torch", "transformers")
    return model
