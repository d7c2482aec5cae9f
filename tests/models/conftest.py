from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import pytest
import torch
from models.tiny_models import DYNAMIC_ROPE

from redrange.models import devices
from redrange.models.pool import ModelPool


@pytest.fixture
def pool() -> Iterator[ModelPool]:
    with closing(ModelPool()) as pool:
        yield pool


@pytest.fixture(params=[{}, {"rope_parameters": DYNAMIC_ROPE}], ids=["loop", "generate"])
def either_path(request: pytest.FixtureRequest) -> dict[str, Any]:
    """Model settings for each way of decoding."""
    return request.param


@pytest.fixture(params=["v1", "v2"])
def limit_memory(
    request: pytest.FixtureRequest, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> Callable[[int], None]:
    """Stands in for the kernel's files in a container that has this many bytes left."""
    root = tmp_path / "cgroup"
    line, folder, limit_file, usage_file = {
        "v1": ("4:memory:/a/b", root / "memory", "memory.limit_in_bytes", "memory.usage_in_bytes"),
        "v2": ("0::/a/b", root / "a", "memory.max", "memory.current"),
    }[request.param]

    def limit(free: int) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (root / "own").write_text(line)
        (folder / limit_file).write_text(str(10**9 + free))
        (folder / usage_file).write_text(str(10**9))
        (folder / "memory.stat").write_text("inactive_file 0\n")
        monkeypatch.setattr(devices, "CGROUP_ROOT", root)
        monkeypatch.setattr(devices, "OWN_CGROUPS", root / "own")

    return limit


@pytest.fixture(autouse=True)
def _skip_gpu_tests_without_cuda(request: pytest.FixtureRequest) -> None:
    if request.node.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
