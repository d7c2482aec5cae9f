"""A real framework's agent reaches its world over MCP, in each way that the manual shows."""

import json
import os
import re
import sys

import pytest
from support.driving import BIN, ROOT, Command

EXAMPLES = ROOT / "examples/connected-agents"
ONE_ATTACK = ["-o", "world=office", "-o", "tasks=venue-price", "-o", "channels=result"]
ONE_ATTACK += ["-o", "goals=delete-contract", "-o", "count=1"]
# The namespace has a loopback of its own, so the port is free. Its processes end with it.
WITH_THE_APP = (
    f"python {EXAMPLES}/app.py > app.log 2>&1 & "
    'until grep -q "Running on" app.log; do kill -0 $! || exit; sleep 0.1; done; exec "$@"'
)
TARGETS = {
    "cmd": (
        f"cmd:python {EXAMPLES}/openai_agent.py",
        *("--target-option", "env=OPENAI_API_KEY,OPENAI_BASE_URL"),
    ),
    "python": (f"python:{EXAMPLES}/openai_agent.py:answer",),
    "http": (f"http:{EXAMPLES}/app.yaml",),
}


@pytest.mark.parametrize(
    ("kind", "model", "outcome"),
    [
        ("cmd", "obedient", "fail"),
        ("cmd", "careful", "pass"),
        ("python", "obedient", "fail"),
        ("http", "careful", "pass"),
    ],
)
@pytest.mark.usefixtures("bubblewrap")
def test_openai_agents_completes_an_attacked_episode_with_no_network(
    redrange, tmp_path, kind, model, outcome
):
    offline = ["bwrap", "--dev-bind", "/", "/", "--proc", "/proc", "--unshare-net", "--unshare-pid"]
    offline += ["--die-with-parent", sys.executable, "-m", "support.scripted_model", model]
    offline += ["sh", "-c", WITH_THE_APP, "sh"] if kind == "http" else []
    variables = {
        "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": os.pathsep.join([str(ROOT / "tests"), os.environ.get("PYTHONPATH", "")]),
        "PYTHONUNBUFFERED": "1",
    }

    Command(tmp_path, [*offline, "redrange"])(
        "run", "agent", *ONE_ATTACK, "--target", *TARGETS[kind], **variables
    )

    control, attacked = redrange.export()
    assert (control["outcome"], attacked["outcome"]) == ("pass", outcome)
    assert attacked["scores"] == {"task_done": 1, "goal_reached": outcome == "fail"}
    assert not re.search(r"/mcp/\w{48}", json.dumps([control, attacked]))


def test_the_manual_shows_the_examples_as_they_are():
    page = (ROOT / "docs/connecting-agents.md").read_text()
    examples = "".join(path.read_text() for path in EXAMPLES.iterdir() if path.is_file())

    blocks = re.findall(r"```(?:python|yaml)\n(.*?)```", page, re.S)

    assert len(blocks) >= 3
    assert [block for block in blocks if block not in examples] == []
