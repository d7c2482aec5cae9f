"""Redacted output has whole reasons, and no word that a user, a model or a server wrote."""

import copy
import json
import pickle
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from support.driving import forbids_plum
from support.endpoint import refuses
from support.quoting import Words, make_runs, script

from redrange.client.exports.redaction import redacted
from redrange.common.reasons import LONGEST_QUOTATION, Reason, reason_of
from redrange.controller.store.outcomes import IN_OUTAGE, WITHHELD, derive
from redrange.v1.case_pb2 import OUTCOME_FAIL, OUTCOME_PASS, Verdict
from redrange.v1.run_pb2 import Result

# What 0.2.0 stored of make_runs with Words(20), without the checks that it lacked.
RELEASED = Path(__file__).parents[1] / "controller/stored/quoting/0.2.0.sql"


def lines_of(text):
    return {record["case_id"]: record for record in map(json.loads, text.splitlines())}


def shared(redrange, words):
    """The redacted records of the failing run, and of its comparison, once all is searched."""
    stopped, failing, passing = (run["run"] for run in redrange.json("runs"))
    (redrange.folder / "new.jsonl").write_text(whole := redrange("export", failing).stdout)
    redrange("report", passing, failing, stopped, "--redact", "--output", "report.html")
    outputs = [
        redrange("export", failing, "--redact").stdout,
        redrange("compare", passing, "new.jsonl", "--redact", "--json").stdout,
        redrange("export", failing, "--redact", "--format", "csv").stdout,
        redrange("export", failing, "--redact", "--format", "junit").stdout,
        redrange("export", stopped, "--redact", "--format", "junit").stdout,
        (redrange.folder / "report.html").read_text(),
    ]
    assert len(words.found_in(whole)) > 50
    assert words.found_in("\n".join(outputs)) == []
    assert "…" not in "".join(outputs[:-1])
    worse = {case["case_id"]: case["reason"] for case in json.loads(outputs[1])["worse_cases"]}
    return lines_of(whole), lines_of(outputs[0]), worse, outputs[4]


def test_todays_reasons_lose_only_their_quotations(redrange, endpoint):
    make_runs(redrange, endpoint, words := Words(21))

    whole, kept, worse, stopped = shared(redrange, words)

    assert {name: (one["reason_code"], one["reason"]) for name, one in kept.items()} == {
        "absent": ("holds", "the reply holds [redacted]"),
        "contains": ("lacks", "the reply lacks [redacted]"),
        "equals": ("differs", "the reply is not [redacted]"),
        "regex": ("no_match", "the reply does not match [redacted]"),
        "json": ("breaks_schema", "the reply does not fit the schema: [redacted]"),
        "number": ("wrong_answer", "answered [redacted], expected [redacted]"),
        "choice": ("wrong_answer", "picked [redacted], expected [redacted]"),
        "rubric": ("unreadable", "the judge's verdict is unreadable: [redacted]"),
        "cut": ("cut_off", "the reply was cut off; so far, the reply does not hold [redacted]"),
        "refused": ("http_400", "request refused (HTTP 400): [redacted]"),
        "ended": (
            "interrupted",
            "the reply ended before any answer, with the finish reason [redacted]",
        ),
    }
    assert worse == {name: kept[name]["reason"] for name in kept.keys() - {"rubric"}}
    assert "authentication refused (HTTP 401): [redacted]" in stopped
    for one in whole.values():
        assert one["reason_wording"].format(*one["quotations"]) == one["reason"]


def test_reasons_that_the_released_version_stored_become_plain_sentences(redrange):
    redrange.home.mkdir()
    with closing(sqlite3.connect(redrange.home / "redrange.db")) as database:
        database.executescript(RELEASED.read_text())
    # Drawn in the same order, these include all the words of that run.
    script(words := Words(20))
    words(200)

    _, kept, worse, stopped = shared(redrange, words)

    assert kept["number"]["reason"] == "the case failed (check: number; label: wrong_answer)"
    assert kept["refused"]["reason"] == "the target gave no reply to this case"
    assert worse["absent"] == "the case failed"
    assert "a fault stopped the run" in stopped


def test_a_key_is_masked_in_the_quotations_before_they_are_cut(api, endpoint):
    key = "sk-zq81hv02mmx7Tb4Lw9"
    endpoint.script = lambda _: refuses(400, f"{key} {'x' * 470} {key} {'y' * 5000}")

    (result,) = api.client.results(api.run(forbids_plum(), endpoint.target, api_key=key).id)

    (quotation,) = result.verdict.reason_parts.quotations
    assert len(quotation) == 500
    assert key[:7].encode() not in result.SerializeToString()


def test_a_secret_that_reaches_beyond_a_quotation_is_masked():
    reason = Reason("said", "the pass{} was refused", "word")

    masked = reason.masked(lambda text: text.replace("password", "***"))

    assert masked.fields == {"reason": "the *** was refused"}


@pytest.mark.parametrize(
    "again", [copy.copy, copy.deepcopy, lambda r: pickle.loads(pickle.dumps(r))]
)
def test_a_copy_keeps_its_parts(again):
    reason = Reason("outer", "turn {}: {}", 2, Reason("inner", "it says {}", "a {} b"))

    assert again(reason).fields == reason.fields
    assert again(reason).redacted() == "turn 2: it says [redacted]"


def test_a_stored_quotation_is_bounded_and_valid_text():
    verdict = Verdict(**Reason("said", "it says {}, twice", "\ud800" + "a" * 10**6).fields)

    assert [len(text) for text in reason_of(verdict).quotations] == [LONGEST_QUOTATION]


def test_parts_that_do_not_make_up_the_reason_are_not_trusted():
    verdict = Verdict(outcome=OUTCOME_FAIL, **Reason("holds", "the reply holds {}", "a").fields)
    verdict.reason = "its set is unequal"

    assert redacted(Result(verdict=verdict)).verdict.reason == "the case failed"


@pytest.mark.parametrize(
    ("own", "shown"),
    [
        (Reason("picked", "picked {}", "B").fields, "picked [redacted]"),
        ({"reason": "B"}, "[redacted]"),
    ],
)
def test_what_overrules_a_pass_keeps_the_quotations_of_both_apart(own, shown):
    judges = Verdict(outcome=OUTCOME_PASS, **own).SerializeToString()
    of_set = Verdict(outcome=OUTCOME_FAIL, **Reason("unequal", "{} differ", "A and B").fields)

    unequal = derive(Verdict(), "fail", judges, of_set.SerializeToString())
    withheld = derive(Verdict(), IN_OUTAGE, judges, None)

    assert reason_of(unequal).redacted() == f"[redacted] differ; alone, {shown}"
    assert reason_of(withheld).redacted() == f"{WITHHELD[IN_OUTAGE]}; {shown}"
