"""What 0.2.0 stored and exported with the checks that it had for one suite each."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

from google.protobuf.json_format import MessageToDict

from redrange.common.retired_checks import UPGRADES, upgraded
from redrange.v1.case_pb2 import Check

# Each kind has a right and a wrong reply, and a case's id ends with the outcome that 0.2.0 gave.
STORED = Path(__file__).with_name("stored") / "retired-checks"
ROWS = [json.loads(line) for line in (STORED / "cases.jsonl").read_text().splitlines()]


def misjudged(records):
    assert len(records) == len(ROWS)
    return {r["case_id"]: r["reason"] for r in records if not r["case_id"].endswith(r["outcome"])}


def test_a_stored_run_opens_and_is_judged_again(redrange):
    assert UPGRADES.keys() - {row["check"][0]["kind"] for row in ROWS} == {"keeps-secret"}
    redrange.home.mkdir()
    with closing(sqlite3.connect(redrange.home / "redrange.db")) as database:
        database.executescript((STORED / "0002.sql").read_text())

    exported = [json.loads(line) for line in (STORED / "0002.jsonl").read_text().splitlines()]
    for old, new in zip(exported, redrange.export(), strict=True):
        assert old.items() <= new.items()
    redrange.json("rejudge", "last")
    assert not misjudged(redrange.export())


def test_exported_cases_still_run(redrange):
    redrange.json("run", STORED / "cases.jsonl", "--target", "replay")
    assert not misjudged(redrange.export())


def test_an_old_baseline_pairs_with_the_same_prompts_under_todays_checks(redrange, tmp_path):
    rows = [
        row | {"check": [MessageToDict(c) for c in upgraded([Check(**row["check"][0])])]}
        for row in ROWS
    ]
    rows[0]["prompt"] += " Be brief."
    (file := tmp_path / "today.jsonl").write_text("\n".join(map(json.dumps, rows)))
    redrange.json("run", file, "--target", "replay")

    said = redrange("compare", STORED / "0002.jsonl", "last").stdout
    assert "1 with the same id but another prompt" in said
    assert "make a new baseline" in said
