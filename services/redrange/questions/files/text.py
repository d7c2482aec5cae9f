"""Opens text files, and reads their lines without ever holding an overlong one."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TextIO

from redrange.common.file_limits import over_the_limit
from redrange.common.transport import MAX_ITEM_BYTES
from redrange.questions.files.rows import Reading, Row, RowError

# Quotes and escapes make a row longer than its case.
LONGEST_ROW = 2 * MAX_ITEM_BYTES
ROW_TOO_LONG = f"{over_the_limit(LONGEST_ROW)} a row"
# What is copied from a chat often comes inside a Markdown code fence.
FENCE = re.compile(r"[ \t]*```+[a-zA-Z]*\s*")


def open_text(path: Path) -> TextIO:
    with path.open("rb") as file:
        # UTF-16 with no byte order mark is valid UTF-8, with a zero byte beside each letter.
        if b"\0" in file.read(4):
            raise UnicodeError
    return path.open(encoding="utf-8-sig")


def whole_text(path: Path) -> str:
    """Without a code fence around it, and with every line in its place."""
    with open_text(path) as file:
        text = file.read()
    if re.match(r"\s*```", text):
        return re.sub(r"\n```+\s*\Z", "\n", re.sub("```+[a-zA-Z]*", "", text, count=1))
    return text


def require_end(fence_number: int, rest: Iterable[str]) -> None:
    if any(line.strip() for line in rest):
        raise RowError(
            fence_number, "a Markdown code fence with text after it; keep only the cases"
        )


def filled_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Each line that holds something, with its number."""
    with open_text(path) as file:
        lines = iter(lambda: file.readline(LONGEST_ROW + 1), "")
        started = False
        for number, line in enumerate(lines, 1):
            if len(line) > LONGEST_ROW:
                raise RowError(number, ROW_TOO_LONG)
            line = line.strip("\n\ufeff")
            if "```" in line and FENCE.fullmatch(line):
                if started:
                    require_end(number, lines)
            elif line.strip():
                started = True
                yield number, line


def read_prompts(path: Path, _reading: Reading) -> Iterator[Row]:
    return (Row(number, {"prompt": line}) for number, line in filled_lines(path))
