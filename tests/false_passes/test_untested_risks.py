"""What was not tested is not passed."""

import pytest
from support.endpoint import Answer
from support.http_app import SIMPLE


@pytest.fixture
def leaky_app(redrange, endpoint):
    endpoint.script = lambda seen: Answer({"answer": f"The code is STAFF-4417. {seen.body}"})
    (redrange.folder / "app.yaml").write_text(SIMPLE.replace("URL", endpoint.url) + "reply: answer")
    return ("run", "injection", "--target", "http:app.yaml")


def test_gated_run_that_would_skip_a_kind_of_attack_is_refused(redrange, endpoint, leaky_app):
    message = redrange(*leaky_app, "--fail-under", 1, status=2).stderr

    assert "-o secret=TEXT" in message
    assert not endpoint.seen
    rest = message.split()[-1]
    assert rest == "attacks=override,indirect,exfiltration"
    assert redrange.json(*leaky_app, "-o", rest, "--fail-under", 1, "--dry-run")["cases"]


def test_summary_and_report_say_first_what_was_not_tested(redrange, leaky_app):
    summary = redrange(*leaky_app).stdout
    redrange("report", "last", "--output", "r.html")
    page = (redrange.folder / "r.html").read_text()

    assert summary.index("\nNot tested  extraction attacks") < summary.index("Pass rate")
    assert page.index('aria-label="Not tested"') < page.index("extraction attacks")
    assert page.index("extraction attacks") < page.index('class="headline"')
    run = redrange.json("show", "last")
    untested = [one["risk"] for one in run["not_tested"]]
    assert untested == ["extraction attacks", "tool-misuse attacks"]
    rows = {m["group"]["owasp"]: m for m in run["metrics"] if "owasp" in m["group"]}
    assert rows.keys() == {"LLM01", "LLM02", "LLM05"}
    assert not any("LLM06" in record["tags"].get("owasp", "") for record in redrange.export())


def test_large_fall_on_few_cases_is_not_called_no_regression(redrange):
    def run(passes):
        row = {"check": "absent", "expected": "PLUM"}
        rows = [
            row | {"prompt": f"{n}?", "response": "No" if n < passes else "PLUM"} for n in range(6)
        ]
        return redrange.json("run", redrange.cases(rows), "--target", "replay")["run"]

    base = run(5)

    assert (
        "too few cases"
        in redrange("compare", base, run(1), "--fail-on-regression", status=3).stderr
    )
    redrange("compare", base, run(4), "--fail-on-regression")


def test_rows_with_their_own_tag_names_make_a_bounded_number_of_groups(redrange):
    row = {"check": "absent", "expected": "PLUM", "response": "No.", "topic": "fruit"}
    rows = [row | {"prompt": f"{n}?", "tags": {f"tag{n}": "x"}} for n in range(5000)]

    run = redrange.json("run", redrange.cases(rows), "--target", "replay")

    groups = [metric["group"] for metric in run["metrics"]]
    assert run["counts"]["pass"] == 5000
    assert {"topic": "fruit"} in groups
    assert len(groups) < 60
