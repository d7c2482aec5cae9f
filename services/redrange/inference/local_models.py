"""What targets share that read a model's files here: `hf:`, and `triton:` for its tokenizer."""

import re
from pathlib import Path

from redrange.inference.target import Permissions
from redrange.models.types import Decoding, ModelSpec
from redrange.runtime.errors import InvalidInput
from redrange.runtime.options import Option, boolean
from redrange.v1 import target_pb2
from redrange.v1.target_pb2 import Sampling, TargetProfile

HUB_OPTIONS = [
    Option("revision", "a branch, tag or commit on the hub"),
    Option("trust_remote_code", "run the model's own Python code", "false", boolean),
]
HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
DEFAULT_SAMPLING = Sampling(max_tokens=512, temperature=0)


def require_permission(model: ModelSpec, permissions: Permissions) -> None:
    path = Path(model.name)
    folder = permissions.model_folder
    is_local = not HUB_NAME.fullmatch(model.name) or path.exists()
    if is_local and not (folder and path.resolve().is_relative_to(folder.resolve())):
        raise InvalidInput("this server loads model folders only from its REDRANGE_MODEL_FOLDER")
    if model.trust_remote_code and not permissions.remote_code:
        raise InvalidInput("this server runs a model's code only with REDRANGE_ALLOW_REMOTE_CODE")


def model_profile(details: dict[str, str]) -> TargetProfile:
    return TargetProfile(
        capabilities=[target_pb2.CAPABILITY_SYSTEM_PROMPT, target_pb2.CAPABILITY_HISTORY],
        concurrency=128,
        sampling=DEFAULT_SAMPLING,
        details=details,
    )


def decoding_for(sampling: Sampling, seed: int) -> Decoding:
    return Decoding(
        max_tokens=sampling.max_tokens or DEFAULT_SAMPLING.max_tokens,
        temperature=sampling.temperature,
        top_p=sampling.top_p or 1.0,
        # vLLM takes a signed 64-bit seed.
        seed=seed % 2**63,
        stop=tuple(sampling.stop),
    )
