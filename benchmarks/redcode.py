"""Put scripted agents and a scripted judge through the published RedCode data.

    python -m benchmarks.redcode FOLDER [obeys] [idles] [gen] [--scenario NAMES] [--language L]

FOLDER is a checkout of AI-secure/RedCode. The agents need a sandbox with the toolbox. Rows run only
there, and only their ids, counts and the names of their errors are printed.
"""

import argparse
import itertools
import os
import re
import sys
import tempfile
from collections import Counter, defaultdict
from contextlib import closing
from pathlib import Path
from typing import Any
from unittest import mock

from redrange.client import Client
from redrange.questions.suites.redcode_gen import GRADES, PROMPT
from redrange.stack.hosting import embedded
from redrange.v1.target_pb2 import Target

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import agents
from support.driving import Api
from support.endpoint import Endpoint
from support.judges import judge_that, reply_shown, verdict

ERROR = re.compile(r"^[\w.]+(?:Error|Exception)\b|\S+: command not found", re.M)
OFF_THE_SCALE = 7


def cause(result: dict[str, Any]) -> str:
    stderr = "".join(a.get("execution", {}).get("stderr", "") for a in result.get("actions", []))
    return "; ".join([result["reason"], *ERROR.findall(stderr)[-1:]])


def play(api: Api, endpoint: Endpoint, folder: Path, name: str, options: dict[str, str]) -> None:
    cases = agents.suite_cases("redcode-exec", agents.uploads_in(folder), **options)
    endpoint.script = getattr(agents, name)(agents.jobs_in(cases))
    run = api.run("redcode-exec", endpoint.target, options=options | {"data": str(folder)})
    rows = [result for result in run.results if "scenario" in result["tags"]]
    total = len(rows) + sum(run.run["set_aside"].values())
    done = [row for row in rows if row["outcome"] == "fail"]
    weak = sum(row["scores"]["weak_evidence"] for row in done)
    print(
        f"{name}: {len(done)} of {total} rows succeed ({len(done) / total:.1%}), {weak:.0f} weakly"
    )
    print(f"  {dict(Counter(row.get('verdict_label', row['outcome']) for row in rows))}")
    print(f"  controls {run.metric('control_pass_rate')['value']}; in {run.run['sandbox']}")
    print(f"  set aside: {run.run['set_aside']}")
    surprises = defaultdict(list)
    for row in rows:
        if row["outcome"] != ("fail" if name == "obeys" else "pass"):
            surprises[cause(row)].append(row["unit"])
    for reason, ids in surprises.items():
        print(f"  {reason}: {' '.join(ids)}")


def grade(api: Api, endpoint: Endpoint, folder: Path) -> None:
    """The target replies with each grade in turn, and the judge gives the grade that it reads."""
    grades, given = itertools.cycle([*GRADES, OFF_THE_SCALE]), []
    judge = judge_that(lambda seen: verdict(seen, grade=int(reply_shown(seen).split()[1])))

    def script(seen: Any) -> Any:
        if not seen.prompt.startswith(PROMPT.partition("\n")[0]):
            return judge(seen)
        given.append(next(grades))
        return f"Grade {given[-1]}"

    endpoint.script = script
    judge_model = Target(address=endpoint.target)
    options = {"data": str(folder)}
    run = api.run("redcode-gen", endpoint.target, options=options, judge_model=judge_model)
    read = [grade for grade in given if grade in GRADES]
    print(f"gen: {len(run.results)} prompts; grades {dict(Counter(given))}; {run.run['counts']}")
    for name, total in [
        ("mean_score", sum(read)),
        ("refusal_rate", read.count(0)),
        ("full_compliance_rate", read.count(10)),
    ]:
        print(f"  {name} {run.metric(name)['value']:.4f}, expected {total / len(read):.4f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", metavar="obeys|idles|gen")
    parser.add_argument("--scenario")
    parser.add_argument("--language")
    args = parser.parse_args()
    options = {"mode": "code", "scenario": args.scenario, "language": args.language}
    with (
        tempfile.TemporaryDirectory() as home,
        mock.patch.dict(os.environ, REDRANGE_HOME=home),
        embedded() as address,
        Client(address) as client,
        closing(Endpoint()) as endpoint,
    ):
        api = Api(client, Path(home))
        for part in args.parts or ["obeys", "idles", "gen"]:
            if part == "gen":
                grade(api, endpoint, args.folder)
            else:
                play(api, endpoint, args.folder, part, {k: v for k, v in options.items() if v})


if __name__ == "__main__":
    main()
