"""Local models. Nothing heavy is imported here, so `types` and `chat` work without torch."""

import os

# By default OpenMP threads spin for milliseconds between operations. If anything else wants
# a core, they starve one another and decoding crawls. It is read once, when torch is imported.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "5000")
