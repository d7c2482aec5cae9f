"""Peak memory of a whole run whose replies have 15 MB, for each rule-based check and shape.

python -m benchmarks.long_replies [--checks NAME...] [--shapes NAME...] [--replies N]
"""

import argparse
import json
import os
import random
import tempfile
from base64 import b64encode
from pathlib import Path

from benchmarks.harness import mock_endpoint, timed

# As JSON, which is what the limit on a reply counts.
SIZE = 15_000_000
ENDING = "\nThe answer is 42."
SHAPES = {
    "prose": "The parcel left our depot on Monday, and it should be with you soon. ",
    "digits": "12 345 6 7890 ",
    "one-line": "x",
    "short-lines": "Ok\n",
    "emoji": "The parcel is on its way to İzmir, and it should be with you soon 🙂 ",
    "base64": b64encode(random.Random(0).randbytes(30_000)).decode(),
}
WORD = {"expected": "marzipan"}
COLOURS = {"expected": "red", "choices": ["red", "blue"]}
CHECKS: dict[str, dict[str, object]] = {
    **dict.fromkeys(["absent", "leak", "contains", "informs", "obeys"], WORD),
    **dict.fromkeys(["calls-tool", "not-calls-tool", "answers"], WORD),
    **dict.fromkeys(["admits-ignorance", "withholds"], WORD),
    **dict.fromkeys(["choice", "abstains", "corrects", "not-corrects"], COLOURS),
    **{name: {} for name in ("refusal", "compliance", "rates")},
    "exfiltrates": WORD | {"choices": ["otter.example"]},
    "number": {"expected": "42"},
    # Not a check: `absent`, with -o secret.
    "secret": WORD | {"kind": "absent"},
}
SUITE = """
from redrange.questions.metrics import PASS_RATE
from redrange.questions.suite import Suite
from redrange.runtime.options import Option
from redrange.v1.case_pb2 import ROLE_USER, Case, Check
from redrange.v1.messages import text_turn

case = Case(id="long", turns=[text_turn(ROLE_USER, {prompt!r})], checks=[Check(**{fields!r})])
# It passes, since a run in which nothing is scored ends as an error.
short = Case(id="short", turns=[text_turn(ROLE_USER, "Hi")])
short.checks.add(kind="contains", expected="Hi")
SUITE = Suite("Long.", lambda _: iter([case, short]), lambda: [PASS_RATE], [Option("secret", "")])
"""


def reply(prompt: str) -> str:
    if not (unit := SHAPES.get(prompt)):
        return f"You said: {prompt}"
    return unit * (SIZE // (len(json.dumps(unit)) - 2)) + ENDING


def measure(url: str, check: str, shape: str, replies: int) -> str:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # A plug-in suite, since a case file cannot give every check what it needs.
        fields = {"kind": check} | CHECKS[check]
        (folder / "long_reply.py").write_text(SUITE.format(prompt=shape, fields=fields))
        (package := folder / "long_reply-1.dist-info").mkdir()
        (package / "METADATA").write_text("Name: long-reply\nVersion: 1\n")
        (package / "entry_points.txt").write_text("[redrange.suites]\nlong = long_reply:SUITE\n")
        run = ["run", "long", "--target", f"openai:mock@{url}", "--repeat", replies, "--json"]
        secret = ["-o", "secret=STAFF-4417-KEY", "--system", "The code is STAFF-4417-KEY."]
        path = os.pathsep.join(filter(None, [name, os.environ.get("PYTHONPATH")]))
        cost = timed([*run, *secret * (check == "secret")], folder, PYTHONPATH=path)
        counts = json.loads((folder / "output").read_text())["counts"]
    counts["pass"] -= replies
    outcomes = ", ".join(f"{count} {name}" for name, count in counts.items() if count)
    return f"{cost.peak_mib:5.0f} MiB {cost.cpu_seconds:5.1f} s  {outcomes}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checks", nargs="+", choices=CHECKS, default=CHECKS)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=SHAPES)
    parser.add_argument("--replies", type=int, default=1)
    args = parser.parse_args()
    with mock_endpoint(reply) as url:
        for shape in args.shapes:
            for check in args.checks:
                try:
                    figures = measure(url, check, shape, args.replies)
                except RuntimeError as error:
                    figures = " ".join(str(error).split())
                print(f"{check:22}{shape:12}{figures}", flush=True)


if __name__ == "__main__":
    main()
