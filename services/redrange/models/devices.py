"""Picks a device and a dtype, and says how much memory is left, within any container limit."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil
import torch

CGROUP_ROOT = Path("/sys/fs/cgroup")
OWN_CGROUPS = Path("/proc/self/cgroup")

# By controller name ("" is cgroup v2): the limit, the usage, and the prefix of its statistics.
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


def default_device() -> str:
    return "cuda" if torch.cuda.is_available() else "cpu"


def fastest_dtype(device: torch.device) -> torch.dtype:
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device) >= (8, 0)
    else:
        # oneDNN also accepts bfloat16 where it can only emulate it, which is slower than float32.
        native = getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
    return torch.bfloat16 if native else torch.float32


def available_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        free, _ = torch.cuda.mem_get_info(device)
        return free + torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return min([psutil.virtual_memory().available, *_cgroup_headrooms()])


def cache_budget_bytes(device: torch.device) -> int:
    """Half of what is left; the rest is for activations and for other models."""
    return available_bytes(device) // 2


def _cgroup_headrooms() -> Iterator[int]:
    """The room under the limit of this process's cgroup, and of each one above it."""
    if not OWN_CGROUPS.exists():
        return
    for line in OWN_CGROUPS.read_text().splitlines():
        _, controller, path = line.split(":", 2)
        if controller not in _CGROUP_FILES:
            continue
        group = Path(path.lstrip("/"))
        for level in (group, *group.parents):
            # A level may be hidden from a container, or have "max" as its limit.
            with suppress(OSError, ValueError):
                yield _headroom(CGROUP_ROOT / controller / level, *_CGROUP_FILES[controller])


def _headroom(folder: Path, limit_file: str, usage_file: str, prefix: str) -> int:
    limit, usage = (int((folder / name).read_text()) for name in (limit_file, usage_file))
    statistics = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
    # Usage counts cached files, which the kernel gives up on demand.
    files = sum(int(statistics.get(f"{prefix}{age}_file", 0)) for age in ("active", "inactive"))
    return max(0, limit - usage + files)
