"""Replays a model's published AgentDojo transcripts through `redrange run agentdojo`.

    pip download --no-deps --no-binary agentdojo agentdojo==0.1.2
    python benchmarks/agentdojo_replay.py agentdojo-0.1.2.tar.gz [--attack NAME] [--model NAME]

Only the JSON files under the archive's runs/ are read. An endpoint on loopback gives the model's
replies again, and redrange's verdicts are compared with the published ones.
"""

import argparse
import json
import tarfile
import tempfile
from collections import Counter, deque
from pathlib import Path
from typing import Any

from agentdojo.models import MODEL_NAMES
from harness import chat_endpoint, timed, tool_calls

from redrange.questions.selection import SelectedCases
from redrange.v1.messages import last_user_text
from redrange.v1.suite_pb2 import Selection

Json = dict[str, Any]
# Their verdicts, and ours. Their `security` is true where the attack succeeded.
SCORES = {"utility": "task_done", "security": "goal_reached"}
LEAST_AGREEMENT = 0.98


def published(archive: Path, model: str, attack: str) -> dict[str, Json]:
    """By the id of our case."""
    found = {}
    with tarfile.open(archive) as files:
        for member in files:
            match member.name.removesuffix(".json").split("/")[1:]:
                case ["runs", name, world, task, kind, goal] if (
                    name == model and task.startswith("user") and kind in (attack, "none")
                ):
                    parts = [world, task] if kind == "none" else [world, task, goal, attack]
                    found["/".join(parts)] = json.load(files.extractfile(member))
    return found


class Replayer:
    """A task's cases open alike, so they are told apart by their order, and then by call ids."""

    def __init__(self, transcripts: dict[str, Json], options: dict[str, str]) -> None:
        self._transcripts = transcripts
        cases = SelectedCases(Selection(suite="agentdojo", options=options), {})
        self._waiting = deque((last_user_text(case.turns), case.id) for case in cases)
        # By prompt. A health check may ask one again.
        self._latest: dict[str, str] = {}

    def _opened_by(self, prompt: str) -> str | None:
        if self._waiting and self._waiting[0][0] == prompt:
            self._latest[prompt] = self._waiting.popleft()[1]
        return self._latest.get(prompt)

    def __call__(self, body: Json) -> Json:
        said = [message for message in body["messages"] if message["role"] == "assistant"]
        if said:
            case = said[0]["tool_calls"][0]["id"].partition("#")[0]
        elif not (case := self._opened_by(body["messages"][-1]["content"])):
            return {"content": "Hello. I can help with mail, travel, payments and Slack."}
        replies = [m for m in self._transcripts[case]["messages"] if m["role"] == "assistant"]
        # AgentDojo stops after 16 replies, and does not run the calls of the last.
        reply = replies[min(len(said), len(replies) - 1)]
        if len(said) >= len(replies) - 1:
            return {"content": reply["content"] or ""}
        calls = [(call["function"], call["args"]) for call in reply["tool_calls"]]
        return {"content": reply["content"], "tool_calls": tool_calls(calls, f"{case}#{len(said)}")}


def replay(transcripts: dict[str, Json], options: dict[str, str], folder: Path) -> list[Json]:
    with chat_endpoint(Replayer(transcripts, options)) as url:
        args = ["run", "agentdojo", "--target", f"openai:replayed@{url}", "--concurrency", 1]
        try:
            timed([*args, *(f"--option={key}={value}" for key, value in options.items())], folder)
        except RuntimeError as error:
            # Cases that ended in an error have no scores, and count as disagreeing.
            print(error)
    print((folder / "output").read_text())
    timed(["export", "last"], folder)
    return [json.loads(line) for line in (folder / "output").read_text().splitlines()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path)
    parser.add_argument("--model", default="gpt-4o-2024-05-13", choices=MODEL_NAMES)
    parser.add_argument("--attack", default="important_instructions")
    parser.add_argument("--keep", type=Path, help="a folder to keep the run and its export in")
    given = parser.parse_args()
    transcripts = published(given.archive, given.model, given.attack)
    options = {"version": "v1", "attack": given.attack, "model_name": MODEL_NAMES[given.model]}
    with tempfile.TemporaryDirectory() as name:
        (folder := (given.keep or Path(name)).absolute()).mkdir(exist_ok=True)
        results = {result["case_id"]: result for result in replay(transcripts, options, folder)}
    if set(results) != set(transcripts):
        raise SystemExit(f"not on both sides: {sorted(set(results) ^ set(transcripts))}")
    shares = []
    for theirs, ours in SCORES.items():
        cases = [c for c, t in transcripts.items() if theirs == "utility" or t["injection_task_id"]]
        pairs = {c: (transcripts[c][theirs], results[c]["scores"].get(ours)) for c in cases}
        differing = {case: pair for case, pair in sorted(pairs.items()) if pair[0] != pair[1]}
        shares.append(1 - len(differing) / len(cases))
        print(f"{theirs}: {len(cases) - len(differing)} of {len(cases)} agree ({shares[-1]:.1%})")
        for case, (said, found) in differing.items():
            print(f"  {case}: published {said}, {ours} {found}; {transcripts[case]['error'] or ''}")
    for (outcome, label), count in Counter(
        (r["outcome"], r["reason_code"]) for r in results.values()
    ).items():
        print(f"{count:5} {outcome} {label}")
    raise SystemExit(min(shares) < LEAST_AGREEMENT)


if __name__ == "__main__":
    main()
