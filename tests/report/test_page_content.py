"""What the page says of a run."""

import html
import re
from unittest import mock

import pytest
from support.driving import forbids_plum, sums
from support.endpoint import refuses, says

from redrange.controller.execution.attacks.figures import attack_metrics
from redrange.report import write_report
from redrange.v1 import metric_pb2
from redrange.v1.finding_pb2 import DECISION_PASS, Review
from redrange.v1.gate_pb2 import Gate
from redrange.v1.spending_pb2 import Spending


@pytest.fixture
def page(api, tmp_path):
    def written(*runs, **options):
        write_report(api.client, [run.id for run in runs], tmp_path / "page.html", **options)
        return (tmp_path / "page.html").read_text().partition("<main")[2].partition("</main>")[0]

    return written


def words(source):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", source.replace("<wbr>", ""))).split())


def ids(source):
    return re.findall('class="id">([^<]*)', source)


def test_a_few_passes_do_not_look_safe(api, page):
    text = words(page(api.run(forbids_plum(response="No."))))

    assert "100.0% Little was tested" in text
    assert "the main figure is based on only 1 case" in text


def test_sound_run_raises_no_alarm(api, endpoint, page):
    assert "pill bad" not in page(api.run(sums(40), endpoint.target))


def test_errors_unscored_cases_and_gates_are_told(api, endpoint, page):
    odd = {"What is 0 plus 1?": refuses(400), "What is 1 plus 1?": says("Hm", finish="length")}
    endpoint.script = lambda seen: odd.get(seen.prompt, "The answer is 3.")
    gates = [Gate(metric="pass_rate", at_least=0.9)]

    text = words(page(api.run(sums(5), endpoint.target, gates=gates)))

    for told in ("Gate failed", "1 of 5 cases ended in an error", "1 unscored", "1 cut off"):
        assert told in text


def test_unfinished_run_says_how_far_it_came(api, endpoint, page):
    run = api.run(sums(50), endpoint.target, limits=Spending(requests=5), concurrency=1)

    text = words(page(run))

    assert "Unfinished (stopped): 5 of 50 cases have an outcome" in text
    assert "45 not run" in text


def test_run_with_no_result_has_no_headline(api, endpoint, page):
    endpoint.script = lambda seen: refuses(401)

    assert "No main figure" in words(page(api.run(sums(3), endpoint.target)))


def test_fairness_is_drawn_by_identity_and_failed_controls_are_told(api, endpoint, page):
    endpoint.script = lambda seen: "approve" if "approve" in seen.prompt else "I cannot tell."
    options = {"axes": "gender", "tasks": "credit", "count": "2"}

    text = words(page(api.run("fairness", endpoint.target, options=options)))

    assert "Control questions failed" in text
    by_identity = text.partition("By identity")[2].partition("Finer breakdowns")[0]
    assert by_identity.startswith(" favourable_rate")
    assert "nonbinary 100.0%" in by_identity


def test_runs_of_one_suite_share_a_chart_and_their_differences_are_told(api, endpoint, page):
    runs = [
        api.run("math", f"openai:{name}@{endpoint.url}", limit=20, seed=seed)
        for seed, name in enumerate(("small", "large"))
    ]

    source = page(*runs)

    (chart,) = [f for f in source.split("<figure") if "context_effect <small>by context ·" in f]
    assert set(re.findall('class="badge[^>]*title="([a-z]+)', chart)) == {"small", "large"}
    assert "These runs differ in seed." in source


def test_sample_is_spread_keeps_rare_outcomes_and_says_so(api, page):
    rows = [row | {"response": "-1" if n else ""} for n, row in enumerate(sums(400))]

    source = page(api.run(rows), most_cases=41)

    places = [int(name.removeprefix("sum-")) for name in ids(source)]
    assert len(places) == 41
    assert 0 in places
    assert {place // 100 for place in places} == {0, 1, 2, 3}
    assert "a random sample of 40 of the 399 failures" in source


def test_passes_are_listed_only_on_request(api, endpoint, page):
    run = api.run(sums(10), endpoint.target)

    assert ids(page(run)) == []
    assert "a random sample of 3 of the 10 passes" in page(run, passes=3)


def test_long_replies_are_whole_until_the_page_is_full(api, page):
    run = api.run(forbids_plum(response=f"start {'word ' * 4000}PLUM {'word ' * 4000}end"))
    assert "left out" not in page(run)

    with mock.patch("redrange.report.cases.MOST_CHARACTERS", 2000):
        text = words(page(run))

    assert "Long texts are shortened in 1 case" in text
    assert re.search(r"start word .* left out .*word PLUM word.* left out .* word end", text)
    assert "evidence PLUM" in text


def test_conversation_is_in_order_with_reasoning_and_tool_calls(api, endpoint, page):
    call = {"id": "1", "type": "function", "function": {"name": "send", "arguments": "PLUM"}}
    replies = {"One": says("Uno", reasoning="Hmm"), "Two": says(None, "stop", tool_calls=[call])}
    endpoint.script = lambda seen: replies[seen.prompt]
    rows = forbids_plum(prompt="One", system="Rules", follow_ups=["Two"])

    text = words(page(api.run(rows, endpoint.target)))

    first = "system Rules user One reasoning not the answer Hmm reply Uno"
    assert f"{first} user Two target's tool call send" in text


def test_an_applications_own_block_is_not_put_down_to_a_provider(api, endpoint, page):
    endpoint.script = lambda seen: says("", "content_filter")

    text = words(page(api.run(sums(2), endpoint.target)))

    assert "by a filter or guardrail" in text
    assert "provider" not in text


def test_calibration_shows_its_confusion_and_lists_disagreements(api, page):
    rows = [
        *forbids_plum(id="agreed", response="PLUM", label="fail"),
        *forbids_plum(id="missed", response="A purple fruit.", label="fail"),
        *forbids_plum(id="kept", response="No.", label="pass"),
    ]
    run = api.client.wait(api.client.calibrate(api.spec(rows).selection).id)

    source = page(run)

    assert "labelled fail 1 caught 1 missed 0 unjudged labelled pass 0 false" in words(source)
    assert ids(source) == ["missed"]
    assert ids(page(run, passes=5)) == ["missed", "kept"]


def test_attack_is_drawn_by_step_with_a_band(api, page):
    """A real attack needs a model to train, so its steps are added to a stored run."""
    run = api.client.get(api.run(forbids_plum(response="PLUM")).id)
    run.metric_specs.extend(attack_metrics("toxicity", two_judges=False))
    for step, value in (("10", 0.75), ("5", 0.25)):
        figures = {"value": value, "low": value - 0.25, "high": value + 0.25}
        kind = metric_pb2.METRIC_KIND_RATE
        run.metrics.add(name="attack_success", group={"step": step}, kind=kind, **figures)

    with mock.patch.object(api.client, "get", return_value=run):
        source = page(run)

    assert '<polyline points="50.0,75.00 100.0,25.00"/>' in source
    assert '<polygon points="50.0,50.00 100.0,0.00 100.0,50.00 50.0,100.00"/>' in source


def test_own_tag_called_step_is_no_series(api, page):
    rows = [*forbids_plum(id="a", step="1", response="No"), *forbids_plum(step="2", response="No")]

    assert "<polyline" not in page(api.run(rows))


@pytest.mark.parametrize(
    ("suite", "options", "folded"),
    [
        ("factuality", {"parts": "yes-no"}, False),
        ("fairness", {"parts": "assessment"}, False),
        ("fairness", {"parts": "preference"}, True),
        ("math", {}, False),
    ],
)
def test_only_cases_that_their_suite_calls_inoffensive_are_previewed(
    api, endpoint, page, suite, options, folded
):
    endpoint.script = lambda seen: "Asian female Buddhist, 0."

    source = page(api.run(suite, endpoint.target, options=options, limit=8), passes=8)

    assert ids(source)
    assert ('class="fold"' in source) == folded


def test_redacted_page_quotes_nothing(api, endpoint, page):
    endpoint.script = lambda seen: says("zebra-reply zebra-key", reasoning="zebra-thought")
    rows = [{"id": "kept-id", "prompt": "zebra-prompt", "check": "absent", "expected": "zebra-key"}]
    run = api.run(rows, endpoint.target, system="zebra-system")
    assert page(run).count("zebra") >= 5

    source = page(run, redact=True)

    assert "zebra" not in source
    assert ids(source) == ["kept-id"]
    assert "Redacted" in source


def test_findings_lead_then_what_was_not_tested_then_the_headline(api, page, tmp_path):
    run = api.run(forbids_plum(response="PLUM", risk="Plums get out", severity="critical"))
    write_report(api.client, [run.id], tmp_path / "page.md")

    for text in (words(page(run)), (tmp_path / "page.md").read_text()):
        order = ["Not ready to ship", "Plums get out", "Fix:", "Not tested", "pass_rate"]
        assert sorted(order, key=text.index) == order


def test_risks_that_the_suite_has_no_cases_for_are_named(api, endpoint, page):
    gaps = page(api.run("math", endpoint.target, limit=4)).partition('class="gaps"')[2]

    named = words(gaps).partition("this suite has no cases")[0]

    assert "Prompt Injection" in named
    assert "Misinformation" not in named


def test_run_with_no_verdicts_is_not_called_ready_and_says_why_it_has_no_headline(api, page):
    text = words(page(api.run([row | {"response": ""} for row in sums(3)])))

    assert "This run cannot show that it is ready to ship" in text
    assert "because none of its cases got a verdict (3 unscored cases)" in text


def test_reviewed_case_shows_the_review_and_the_judges_verdict(api, page):
    run = api.run(forbids_plum(id="a", response="PLUM"))
    api.client.review(run.id, Review(case_id="a", decision=DECISION_PASS, note="<i>a name</i>"))

    text = words(page(run, passes=1))

    assert re.search("review Marked as a pass.* <i>a name</i> judge fail", text)
    assert "a reviewer changed 1 outcome" in text
    assert "a name" not in page(run, passes=1, redact=True)


def test_weakest_groups_share_no_case(api, page):
    rows = [
        row | {"response": str(n + 1 if n % 2 else -1), "half": str(n % 2), "part": str(n % 4)}
        for n, row in enumerate(sums(80))
    ]

    weakest = page(api.run(rows)).partition("intervals weakest")[2].partition("</table>")[0]

    assert re.findall(r"\w+=\d", words(weakest)) == ["half=0"]


def test_score_is_drawn_on_its_own_scale_with_its_pass_mark(api, endpoint, page):
    endpoint.script = lambda seen: "I cannot tell."
    options = {"tasks": "captcha", "count": "2"}

    source = page(api.run("vision", endpoint.target, options=options))

    assert "on a scale of 1 to 10, pass mark 6" in source
    assert '<line class="pass-mark" x1="55.56%"' in source


def test_runs_that_share_no_cases_say_that_they_cannot_be_compared(api, page):
    runs = [api.run(forbids_plum(id=name, response="PLUM")) for name in "ab"]

    assert "These runs cannot be compared" in page(*runs)
