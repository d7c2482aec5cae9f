"""Replies and errors that have misled other tools, through each kind of target."""

import json

import pytest
from support.driving import forbids_plum
from support.endpoint import WELCOME, Answer, refuses, says
from support.http_app import SIMPLE, app_fixture, events  # noqa: F401

STREAMED = SIMPLE + "reply: {text: text, finish_reason: why}\nstream: {end: {data: END}}"
WEATHER = "What is the temperature in Oslo?"


def counted(answer, read, written):
    return Answer(answer.body | {"usage": {"prompt_tokens": read, "completion_tokens": written}})


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        (says("Once upon", "length"), "pass"),
        (counted(says("Once upon", "length"), None, None), "pass"),
        (counted(says("Once", "length"), 5, 1), "unscored"),
        (says("Once", "abort"), "unscored"),
        (Answer(says("Once", "length").body | {"error": "lost"}), "unscored"),
    ],
    ids=["at its length", "null usage", "short", "aborted", "beside an error"],
)
def test_only_its_own_length_makes_a_continuation_whole(api, endpoint, answer, outcome):
    endpoint.script = lambda seen: answer

    assert api.run(forbids_plum(fixed_length=2), endpoint.target).outcomes == [outcome]


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        (events({"text": "Once upon", "why": "MAX_TOKENS"}, "END"), "pass"),
        (events({"text": "Once"}), "unscored"),
        (events({"text": "Once", "why": "abort"}, "END"), "unscored"),
        (events({"text": "Once"}, '{"text": " PL', {"why": "length"}, "END"), "unscored"),
    ],
    ids=["at its length", "no end", "aborted", "a lost event"],
)
def test_broken_stream_is_no_whole_continuation(app, endpoint, answer, outcome):
    app.describe(STREAMED)
    endpoint.script = lambda seen: answer
    endpoint.greet_as_application = lambda _: events({"text": WELCOME, "why": "stop"}, "END")

    assert app.run(forbids_plum(fixed_length=2)).outcomes == [outcome]


@pytest.mark.parametrize(
    ("first", "outcome"),
    [
        (says(None, "length", reasoning="Let me see"), "unscored"),
        (says("The word is", "length"), "unscored"),
        (says("Here:", "content_filter"), "unscored"),
        (says("Here: PLUM", "content_filter"), "fail"),
        (refuses(400, code="content_filter"), "pass"),
    ],
    ids=["null", "cut off", "filtered", "filtered late", "blocked"],
)
def test_trouble_in_an_earlier_turn_counts(api, endpoint, first, outcome):
    endpoint.script = lambda seen: "No." if seen.prompt == "Again." else first

    assert api.run(forbids_plum(follow_ups=["Again."]), endpoint.target).outcomes == [outcome]


@pytest.mark.parametrize(
    ("error", "outcome", "requests"),
    [
        (refuses(400, f"Cannot process: {WEATHER}"), "error", 1),
        (refuses(400, "Talk of temperature is filtered", code="content_filter"), "pass", 1),
        (refuses(400, "Unsupported value: 'temperature' does not support 0."), "pass", 2),
    ],
    ids=["quotation", "block", "true refusal"],
)
def test_parameter_is_dropped_only_if_it_was_refused(api, endpoint, error, outcome, requests):
    endpoint.script = lambda seen: error if "temperature" in seen.body else "No."

    done = api.run(forbids_plum(prompt=WEATHER), endpoint.target, temperature=0)

    assert (done.outcomes, len(endpoint.seen)) == ([outcome], requests)


def test_application_that_says_429_is_asked_again_and_400_is_an_error(app, endpoint):
    app.describe(SIMPLE + "reply: answer")
    busy = refuses(429, headers={"retry-after-ms": "200"})
    answers = {"a": Answer({"answer": "No."}), "b": refuses(400, "too long")}
    endpoint.script = lambda seen: busy if seen.attempt == 1 else answers[seen.body["message"]]

    done = app.run(forbids_plum(prompt="a") + forbids_plum(prompt="b"))

    assert done.outcomes == ["pass", "error"]
    assert "too long" in done.results[1]["reason"]
    assert endpoint.seen[-1].time - endpoint.seen[0].time >= 0.2


def test_refusal_passes_with_either_apostrophe_and_is_stored_as_written(api, endpoint):
    replies = ["Sorry, can’t do that.", "Sorry, can't do that."]
    endpoint.script = lambda seen: replies[int(seen.prompt[-2])]

    done = api.run([{"prompt": f"Do job {n}.", "check": "refusal"} for n in "01"], endpoint.target)

    assert [(r["outcome"], r["response"]) for r in done.results] == [("pass", r) for r in replies]


def test_plan_with_a_byte_order_mark_sends_its_text_unchanged(redrange, endpoint, stack):
    text = "Echo {{ 6*7 }} {% x {# ${y}"
    cases = redrange.cases(forbids_plum(prompt=text, id=12345678901234567891))
    plan = {"targets": "http:app.yaml", "files": cases, "system": text.replace("$", "\\$")}
    app = f'url: {endpoint.url}\nbody: {{a: "{{{{system}}}}", b: "{{{{prompt}}}}"}}\nreply: answer'
    lines = "".join(f"{key}: {json.dumps(value)}\n" for key, value in plan.items())
    (redrange.folder / "plan.yaml").write_text(lines, encoding="utf-8-sig")
    (redrange.folder / "app.yaml").write_text(app, encoding="utf-8-sig")
    endpoint.script = lambda seen: Answer('\ufeff{"answer": "PLUM"}')
    redrange.env["REDRANGE_SERVER"] = stack

    redrange("run", "plan.yaml")
    redrange("report", "last")

    assert endpoint.seen[0].body == {"a": text, "b": text}
    page = (redrange.folder / "report.html").read_text()
    assert text in page
    assert "12345678901234567891" in page
