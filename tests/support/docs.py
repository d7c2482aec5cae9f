"""Runs the examples of a manual page as a reader would: in order, each building on the last."""

import io
import os
import re
import shlex
import subprocess
from contextlib import redirect_stdout
from dataclasses import dataclass

import pytest
from support.driving import BIN, COMPONENTS, ROOT

PAGES = [
    str(path.relative_to(ROOT))
    for pattern in ("*.md", "docs/*.md", "clients/*/README.md", "examples/*/README.md")
    for path in sorted(ROOT.glob(pattern))
]
TOOLS = COMPONENTS / "tools/bin"
# The addresses that pages use, for a test to replace.
SERVER = "127.0.0.1:50051"
MODEL_URL = "http://localhost:11434/v1"
# A block is matched whole, so a comment in it is never taken for a heading.
PIECE = re.compile(
    r"^#+ (?P<heading>[^\n]+)|^```(?P<language>[^\n]*)\n(?P<code>.*?)^```$", re.M | re.S
)


@dataclass(frozen=True)
class Example:
    page: str
    heading: str
    line: int
    code: str


def text_of(page):
    return (ROOT / page).read_text()


def prose(page):
    return PIECE.sub(lambda piece: piece["heading"] or "", text_of(page))


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = filter(None, (piece["heading"] for piece in PIECE.finditer(text_of(page))))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def commands(page):
    """The arguments of each `redrange` in a fenced block, and of each `redrange run` in prose."""
    code = "".join(piece["code"] or "" for piece in PIECE.finditer(text_of(page)))
    lines = re.findall(r"(?<!\[)`redrange (run [^`]+)`", prose(page))
    lines += re.findall(r"^\s*(?:\w+=\S+ )*redrange (.+)", code.replace("\\\n", ""), re.M)
    return [shlex.split(line, comments=True) for line in lines]


def examples(page, language, replacing=None):
    """The fenced blocks in one language. `replacing` swaps the page's addresses for a test's."""
    text = text_of(page)
    for old, new in (replacing or {}).items():
        assert old in text, f"{page} no longer says {old}"
        text = text.replace(old, new)
    found, heading = [], ""
    for piece in PIECE.finditer(text):
        heading = piece["heading"] or heading
        if piece["language"] == language:
            line = text.count("\n", 0, piece.start("code")) + 1
            found.append(Example(page, heading, line, piece["code"]))
    assert found, f"{page} has no {language} block"
    return found


def run_python(blocks):
    """What was printed under each heading. A traceback gives the page's own line."""
    names, printed = {}, {block.heading: io.StringIO() for block in blocks}
    for block in blocks:
        with redirect_stdout(printed[block.heading]):
            exec(compile("\n" * (block.line - 1) + block.code, ROOT / block.page, "exec"), names)
    return {heading: output.getvalue() for heading, output in printed.items()}


def run_shell(blocks, folder, **env):
    """What was printed under each heading. One shell runs them all, and stops at a failure."""
    outputs = {block.heading: folder / f".printed-{block.line}" for block in blocks}
    script = "".join(
        f"{{\n{block.code}}} >> {shlex.quote(str(outputs[block.heading]))}\n" for block in blocks
    )
    ended = bash("set -u\n" + script, folder, **env)
    assert ended.returncode == 0, ended.stderr
    return {heading: path.read_text() for heading, path in outputs.items()}


def bash(script, folder, **env):
    """With redrange and the installed tools on the path, and none of the tester's settings."""
    path = os.pathsep.join([str(BIN), str(TOOLS), os.environ["PATH"]])
    return subprocess.run(
        ["bash", "-eo", "pipefail", "-c", script],
        cwd=folder,
        env={"PATH": path, "HOME": str(folder), "LC_ALL": "C.UTF-8"} | env,
        capture_output=True,
        text=True,
        timeout=120,
    )


def need_tools(*names):
    for name in names:
        if not (TOOLS / name).exists():
            pytest.skip(f"{name} is not installed: .ci/install-components")
