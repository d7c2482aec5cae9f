"""redrange from Python and pytest: run cases against a function or any other target."""

import os

# As in the command. gRPC reads this when it is imported, and would log whenever a target forks.
os.environ.setdefault("GRPC_VERBOSITY", "NONE")

from redrange.api.result import Run
from redrange.api.running import AttackSettings, Settings, attack, resume, run, run_async
from redrange.client import ClientError

__all__ = [
    "AttackSettings",
    "ClientError",
    "Run",
    "Settings",
    "attack",
    "resume",
    "run",
    "run_async",
]
