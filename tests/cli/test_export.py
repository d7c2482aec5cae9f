"""Exports, redaction and the compare command. Whatever a user or a model wrote stays text."""

import csv
import io
import json
from xml.etree import ElementTree

import pytest
from support.driving import forbids_plum

from redrange.cli.actions.exporting import export
from redrange.client import result_record, run_record
from redrange.client.exports.csv_file import MOST_COLUMNS_OF_A_KIND, write_csv
from redrange.client.exports.junit import write_junit
from redrange.client.exports.redaction import redacted, redacted_run
from redrange.client.exports.spreadsheet import safe_cell
from redrange.client.records.results import export_records, redacted_record
from redrange.v1.case_pb2 import OUTCOME_FAIL, OUTCOME_PASS, Case
from redrange.v1.gate_pb2 import Gate
from redrange.v1.run_pb2 import RUN_STATE_STOPPED, Result, Run

HOSTILE = '=1+1 \x1b[2J\x07\x9b\ufffe [red]x[/red] ]]><b a="c">&amp; é,\n@SUM(1)'
SECRET = "zqsecret"
SHARED = {"id", "unit", "tags", "variant", "scores", "label", "kind", "control_of", "rests_on"}


def written(write, *args):
    write(*args, output := io.StringIO(newline=""))
    return output.getvalue()


def csv_rows(text):
    return list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"), newline="")))


def filled(message, but):
    """With the secret in every field that takes text, however deep, except those named."""
    for field in message.DESCRIPTOR.fields:
        value = getattr(message, field.name)
        if field.name in but:
            continue
        if field.message_type and field.message_type.GetOptions().map_entry:
            if field.message_type.fields[1].type == field.TYPE_STRING:
                value["text"] = SECRET
        elif field.message_type:
            filled(value.add() if field.is_repeated else value, but)
        elif field.type in (field.TYPE_STRING, field.TYPE_BYTES):
            text = SECRET if field.type == field.TYPE_STRING else SECRET.encode()
            value.append(text) if field.is_repeated else setattr(message, field.name, text)
    return message


def test_no_text_of_a_result_survives_redaction_in_any_field():
    result = filled(Result(), but=SHARED)
    result.transcript.replies[0].parts.add(text=SECRET)
    result.case.id, result.case.tags["team"], result.verdict.scores["harm"] = "a", "red", 0.5
    result.verdict.outcome, result.verdict.label = OUTCOME_FAIL, "leak"
    # Only what follows a finding's kind can be the user's words.
    result.finding, result.other_findings[:] = f"risk/{SECRET}", [f"rule/{SECRET}"]
    assert SECRET in json.dumps(result_record(result))

    assert SECRET.encode() not in redacted(result).SerializeToString()
    assert SECRET not in written(write_junit, Run(), [result])
    for record in (redacted_record(result), result_record(redacted(result))):
        assert SECRET not in json.dumps(record)
        kept = [record[key] for key in ("case_id", "outcome", "verdict_label", "tags", "scores")]
        assert kept == ["a", "fail", "leak", {"team": "red"}, {"harm": 0.5}]


def test_a_redacted_run_keeps_its_figures_and_none_of_the_users_text(api):
    run = api.client.get(api.run(forbids_plum(response="no"), system=SECRET).id)
    run.spec.selection.options["opening"] = run.spec.target.options["body.system"] = SECRET
    run.spec.sampling.stop.append(SECRET)
    run.notes.append(f'the target said "{SECRET}"')
    run.state, run.incomplete_reason = RUN_STATE_STOPPED, f"out of quota (HTTP 429): {SECRET}"

    kept = redacted_run(run)

    assert SECRET.encode() not in kept.SerializeToString()
    assert run_record(kept)["metrics"] == run_record(run)["metrics"]


@pytest.mark.parametrize("cell", ["=1", "+A1", "-1+A1", "@A1", "\t1", " \n=1", "＝1", "\u200b=1"])
def test_a_formula_is_made_text(cell):
    assert safe_cell(cell) == f"'{cell}"


def test_other_cells_stay_as_they_are_if_they_fit():
    assert [safe_cell(cell) for cell in ("a = b", "-2.5", "")] == ["a = b", "-2.5", ""]
    assert len(safe_cell("😀" * 20_000).encode("utf-16-le")) <= 2 * 32_767


def test_csv_has_a_column_for_each_tag_and_score_however_late_it_appears():
    results = [Result(case=Case(id=f"c{n}", tags={f"t{n}": "x"})) for n in range(250)]
    results[-1].verdict.scores["gap"] = -0.5

    rows = csv_rows(written(write_csv, export_records(Run(), results, False)))

    assert sum(name.startswith("tag:") for name in rows[0]) == MOST_COLUMNS_OF_A_KIND
    assert [row["tag:t150"] for row in rows[149:151]] == ["", "x"]
    assert [row["score:gap"] for row in rows[-2:]] == ["", "-0.5"]
    assert json.loads(rows[-1]["more_tags"]) == {"t249": "x"}


def test_junit_shows_only_passes_as_passes_and_has_gates_and_reasons(api):
    rows = [{"id": f"c{n}", **forbids_plum(response=r)[0]} for n, r in enumerate(["a", "PLUM", ""])]
    done = api.run(rows, repeats=2, gates=[Gate(metric="pass_rate", at_least=0.9)])

    text = written(write_junit, api.client.get(done.id), api.client.results(done.id))

    (suite,) = ElementTree.fromstring(text)
    tests = {test.get("name"): [part.tag for part in test] for test in suite.iter("testcase")}
    assert list(tests.values()) == [["failure"], [], [], *[["failure"]] * 2, *[["error"]] * 2]
    assert [suite.get(count) for count in ("tests", "failures", "errors")] == ["7", "3", "2"]
    assert "must be at least 90" in text
    assert "unscored (empty): the reply is empty" in text
    assert "PLUM" not in text


def test_junit_of_a_run_stored_without_flags_gives_only_right_answers(api):
    rows = [{"prompt": "?", "check": "number", "expected": 42, "response": "It is 7"}]
    run = api.client.get(api.run([*rows, *forbids_plum(response="PLUM")]).id)
    for judge in run.judges:
        judge.version, judge.needs_an_answer = "", False

    text = written(write_junit, run, api.client.results(run.id))

    assert "expected: 42" in text
    assert "PLUM" not in text


def test_junit_gives_the_right_answer_unless_redacted_and_never_the_reply(api, stack, capsys):
    done = api.run([{"prompt": "?", "check": "number", "expected": 42, "response": "It is 7.25"}])

    text = written(write_junit, api.client.get(done.id), api.client.results(done.id))

    assert "expected: 42" in text
    assert "7.25" not in text

    export(done.id, "junit", True, stack)

    (failure,) = ElementTree.fromstring(capsys.readouterr().out).iter("failure")
    assert failure.text.endswith("check: number")


def test_junit_of_an_unfinished_run_is_not_green():
    results = [Result(verdict={"outcome": OUTCOME_PASS}), Result()]

    root = ElementTree.fromstring(written(write_junit, Run(state=RUN_STATE_STOPPED), results))

    assert [[p.tag for p in test] for test in root.iter("testcase")] == [["error"], [], ["skipped"]]


def test_hostile_text_stays_text_in_every_command(api, stack, redrange):
    def run(reply):
        row = {"id": '=<a b="&">', "prompt": HOSTILE, "check": "absent", "expected": [HOSTILE]}
        rows = [row | {"response": reply, "team": HOSTILE}, *forbids_plum(response="no")]
        path = api.folder / "[red].jsonl"
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        return api.run(path).id

    base, new = run("fine"), run(HOSTILE)
    commands = {
        "csv": (0, "export", new, "--format", "csv"),
        "junit": (0, "export", new, "--format", "junit"),
        "redacted": (0, "export", new, "--format", "csv", "--redact"),
        "show": (0, "show", new),
        "runs": (0, "runs", "--limit", 1),
        "compare": (1, "compare", base, new, "--max-worse", 0),
        "error": (2, "compare", base, "[red]\x1b[2J.csv"),
    }
    env = {"REDRANGE_SERVER": stack, "PYTHONIOENCODING": "utf-8"}
    started = {name: redrange.start(*args, **env) for name, (_, *args) in commands.items()}
    said = {name: "".join(process.communicate(timeout=60)) for name, process in started.items()}

    for name, text in said.items():
        assert started[name].returncode == commands[name][0], text
        assert not set(text) & set("\x1b\x07\x9b"), name
        assert "\\x1b[2J" in text or name in ("runs", "redacted"), name
        assert "[red]" in text or name == "redacted", name
    assert said["csv"].startswith("\ufeff")
    row = csv_rows(said["csv"])[0]
    assert row["response"] == row["tag:team"] == safe_cell(HOSTILE)
    assert csv_rows(said["redacted"])[0]["response"] == ""
    name = next(ElementTree.fromstring(said["junit"]).iter("testcase")).get("name")
    assert name == '=<a b="&">'


def test_a_job_with_no_store_compares_two_exports(api, stack, redrange):
    for name, reply in (("base.jsonl", "fine"), ("new.jsonl", "PLUM")):
        run = api.run(forbids_plum(response=reply)).id
        exported = redrange("export", run, "--redact", REDRANGE_SERVER=stack).stdout
        (redrange.folder / name).write_text(exported)
        assert "PLUM" not in exported

    found = redrange.json("compare", "base.jsonl", "new.jsonl", "--max-worse", 0, status=1)

    figures = [found[key] for key in ("worse", "better", "unpaired", "p_value", "regression")]
    assert figures == [1, 0, 0, 1, False]
