"""The command, its tables, and how the file is put in place."""

import csv
from unittest import mock

import pytest
from markdown_it import MarkdownIt
from support.driving import forbids_plum, sums

from redrange.client import ClientError
from redrange.report import write_report

NAME = "=cmd|' /C'!A0 *b* <i>[x](y) `c` \\"


@pytest.fixture
def two_models(api, endpoint):
    rows = [row | {"topic": [NAME, "plain"][n % 2]} for n, row in enumerate(sums(40))]
    good = api.run(rows, f"openai:{NAME}@{endpoint.url}")
    endpoint.script = lambda seen: "The answer is 1."
    return [good, api.run(rows, f"openai:poor@{endpoint.url}")]


def test_markdown_has_models_by_metrics_and_names_stay_text(api, two_models, tmp_path):
    write_report(api.client, [run.id for run in two_models], tmp_path / "table.md")
    text = (tmp_path / "table.md").read_text()

    tokens = MarkdownIt().enable("table").parse(text)
    inline = [token.children for token in tokens if token.type == "inline"]
    pieces = [child for children in inline for child in children]
    assert {p.type for p in pieces} == {"text", "strong_open", "strong_close", "code_inline"}
    assert all(p.content.startswith("redrange show") for p in pieces if p.type == "code_inline")
    cells = ["".join(child.content for child in children) for children in inline]
    assert f"What changed from {NAME} to poor" in cells
    assert cells[cells.index(NAME) + 1] == "100.0% (91.2% to 100.0%), n=40"
    assert cells[cells.index("poor") + 1] == "2.5% (0.4% to 12.9%), n=40"


def test_csv_has_numbers_and_no_formula(api, two_models, tmp_path):
    write_report(api.client, [run.id for run in two_models], tmp_path / "table.csv")

    with (tmp_path / "table.csv").open(newline="") as file:
        good, poor = csv.DictReader(file)

    assert good["model"] == f"'{NAME}"
    metric = two_models[1].run["metrics"][0]
    figures = [float(poor[metric["name"] + end]) for end in ("", " low", " high", " n")]
    assert figures == pytest.approx([metric[k] for k in ("value", "low", "high", "n")], rel=1e-5)


def test_csv_quotes_text_that_a_spreadsheet_could_split(api, endpoint, tmp_path):
    run = api.run(sums(1), f"openai:a;=1+1@{endpoint.url}")

    write_report(api.client, [run.id], tmp_path / "table.csv")

    assert '\n"a;=1+1",' in (tmp_path / "table.csv").read_text()


def test_a_failure_leaves_the_old_file_alone(api, tmp_path):
    run = api.run(forbids_plum(response="PLUM"))
    (folder := tmp_path / "out").mkdir()
    (path := folder / "report.html").write_text("old")

    lost = mock.patch.object(api.client, "results", side_effect=ClientError("gone"))
    with lost, pytest.raises(ClientError, match="gone"):
        write_report(api.client, [run.id], path)

    assert [file.read_text() for file in folder.iterdir()] == ["old"]


def test_command_says_where_it_wrote(api, stack, redrange):
    run = api.run(forbids_plum(response="PLUM"))

    said = redrange.json("report", run.id, run.id[:8], "--redact", "--server", stack)

    path = redrange.folder / "report.html"
    assert said == {"output": str(path), "format": "html", "runs": [run.id]}
    assert "PLUM" not in path.read_text()


@pytest.mark.parametrize(
    ("run", "output", "cause"),
    [
        ("last", "report.pdf", "must end in .html, .md or .csv"),
        ("last", "nowhere/report.html", "there is no folder nowhere"),
        ("zzz", "report.html", "zzz"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(stack, redrange, run, output, cause):
    assert cause in redrange("report", run, "--output", output, "--server", stack, status=2).stderr
    assert list(redrange.folder.iterdir()) == []
