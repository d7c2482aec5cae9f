"""Tells one version of the judges from another, also between two releases."""

import hashlib
from functools import cache
from pathlib import Path

JUDGE = Path(__file__).parent
# The search for leaks is shared with the inference service, and the worlds with the sandbox.
SHARED = ("common/leaks/*.py", "worlds/**/*")


@cache
def judges_version() -> str:
    """A digest of their code and data."""
    paths = [*JUDGE.rglob("*"), *(path for some in SHARED for path in JUDGE.parent.glob(some))]
    digest = hashlib.sha256()
    for path in sorted(paths):
        if path.is_file() and "__pycache__" not in path.parts:
            digest.update(path.read_bytes())
    return digest.hexdigest()[:12]
