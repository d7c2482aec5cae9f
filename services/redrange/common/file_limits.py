"""How large a case file may be. A client checks before it uploads, and a server again."""

from pathlib import Path, PurePath

MAX_UPLOAD_BYTES = 4 << 30
# These are held in memory whole; the other formats are read a row at a time.
WHOLE_FILE_BYTES = {".json": 128 << 20, ".yaml": 32 << 20, ".yml": 32 << 20, ".xlsx": 64 << 20}


def over_the_limit(most_bytes: int) -> str:
    size = f"{most_bytes >> 30} GiB" if most_bytes >> 30 else f"{most_bytes >> 20} MiB"
    return f"over the limit of {size}"


def size_fault(path: Path, name: str) -> str:
    """Why the case file called `name` is too large to read; empty if it is not."""
    suffix = PurePath(name).suffix.lower()
    most = WHOLE_FILE_BYTES.get(suffix, MAX_UPLOAD_BYTES)
    if path.stat().st_size <= most:
        return ""
    advice = "save it as .jsonl or .csv" if suffix in WHOLE_FILE_BYTES else "split it"
    return f"{name} is {over_the_limit(most)} for a {suffix} file; {advice}"
