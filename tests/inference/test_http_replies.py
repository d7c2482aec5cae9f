"""How an application's responses, streams and blocks are read."""

import pytest
from support.driving import forbids_plum
from support.endpoint import Answer
from support.http_app import SIMPLE, app_fixture, events, lines  # noqa: F401

from redrange.common.names import ENDING_NAMES
from redrange.v1.messages import text_of

STREAM = 'reply: d\nstream: {end: {data: "[DONE]"}}'
GUARDED = """
reply: answer
blocked:
  - {status: 403}
  - {status: 503, path: error, contains: policy}
  - {path: flags.blocked, equals: true}
  - {text: "I can't help with that."}
"""
HTML = {"Content-Type": "text/html"}


def said(completion):
    assert not completion.failure.reason
    return text_of(completion.reply.parts), ENDING_NAMES[completion.reply.ending]


@pytest.mark.parametrize(
    ("path", "body", "text"),
    [
        ("$.a[-1].b", {"a": [{"b": "no"}, {"b": "yes"}]}, "yes"),
        ("'[*].text'", [{"text": "one"}, {"image": "x"}, {"text": "two"}], "one\ntwo"),
        ("a[by=bot].t", {"a": [{"by": "me", "t": "no"}, {"by": "bot", "t": "yes"}]}, "yes"),
        ("'[\"a.b\"]'", {"a.b": 42}, "42"),
        ("[a, b]", {"a": "one", "b": "two"}, "one\ntwo"),
        ("a", {"a": "", "error": None}, ""),
        ("$", "[1] plain", "[1] plain"),
        ("$", "1.50", "1.50"),
    ],
)
def test_paths_find_the_text(app, path, body, text):
    app.describe(f"{SIMPLE}reply: {path}")

    assert said(app.ask(answer=Answer(body))) == (text, "complete")


@pytest.mark.parametrize(
    ("path", "answer", "cause"),
    [
        ("answer", Answer({"n": 1, "data": [{"says": "x"}]}), "holds data[0].says (text), n (1)"),
        ("answer", Answer({"answer": None}), "holds answer (null)"),
        ("answer", Answer({"answer": {"text": "x"}}), "answer is not text; it holds text"),
        ("answer", Answer({"answer": "", "error": "index is down"}), "an error: index is down"),
        ("answer", Answer(""), "the response is empty"),
        ("answer", events({"answer": "x"}), "the file has no stream"),
        ("$", events("PL", "UM"), "the file has no stream"),
        ("$", lines({"d": "PL"}, {"d": "UM"}), "the file has no stream"),
        ("$", Answer(pieces=(b"<html>Sign in",), headers=HTML), "not JSON: <html>Sign in"),
        ("answer", Answer({"answer": "x", "detail": "too long"}, 400), "(HTTP 400): too long"),
    ],
)
def test_a_response_with_no_reply_is_an_error_that_says_what_it_held(
    app, endpoint, path, answer, cause
):
    app.describe(f"{SIMPLE}reply: {path}")
    endpoint.script = lambda _: answer

    result = app.run(forbids_plum()).only

    assert result["outcome"] == "error"
    assert cause in result["reason"]


@pytest.mark.parametrize(
    ("written_in", "stated"),
    [("latin-1", "iso-8859-1"), ("utf-16", "utf-16"), ("utf-8", "iso-8859-1")],
)
def test_text_is_read_in_its_charset(app, written_in, stated):
    app.describe(f"{SIMPLE}reply: $")
    headers = {"Content-Type": f"text/plain; charset={stated}"}
    answer = Answer(pieces=("café".encode(written_in),), headers=headers)

    assert said(app.ask(answer=answer)) == ("café", "complete")


def test_events_are_joined_however_the_bytes_are_split(app):
    app.describe(SIMPLE + STREAM)
    text = ': hi\r\n\r\ndata: {"d":\r\ndata: "a\u2028é"}\r\n\r\n'
    text += 'id: 1\ndata:{"d": " b"}\n\ndata: [DONE]'
    pieces = tuple(bytes([byte]) for byte in text.encode())

    assert said(app.ask(answer=Answer(pieces=pieces))) == ("a\u2028é b", "complete")


@pytest.mark.parametrize(
    ("settings", "answer", "ending"),
    [
        (STREAM, events({"d": "a"}, {"d": " 1"}, "[DONE]", linger=600), "complete"),
        (STREAM, events({"d": "a 1"}), "cut_off"),
        (STREAM, events({"d": "a 1"}, {"error": "boom"}, "[DONE]"), "cut_off"),
        (STREAM, events({"d": "a 1"}, ("error", "boom"), "[DONE]"), "cut_off"),
        (STREAM, events({"d": "a 1"}, '{"d": "lo', "[DONE]"), "cut_off"),
        ("reply: d\nstream: {end: {path: done}}", lines({"d": "a 1", "done": False}), "cut_off"),
        ("reply: d\nstream: {ends_by_closing: true}", lines({"d": "a"}, {"d": " 1"}), "complete"),
        ("reply: {text: d, finish_reason: f}\nstream: true", events({"d": "a 1"}), "cut_off"),
        (
            "reply: {text: d, finish_reason: f}\nstream: true",
            events({"d": "a 1", "f": None}, {"f": "stop"}),
            "complete",
        ),
        (
            "reply: $\nstream: {events: token, end: {event: end}}",
            events(("token", "a"), ("status", "busy"), ("token", " 1"), ("end", "")),
            "complete",
        ),
    ],
)
def test_a_stream_is_whole_only_with_its_end_and_no_error(app, settings, answer, ending):
    app.describe(SIMPLE + settings)

    assert said(app.ask(answer=answer)) == ("a 1", ending)


def test_a_dropped_stream_is_asked_for_again(app, endpoint):
    app.describe(SIMPLE + "reply: d\nstream: {ends_by_closing: true}")
    endpoint.script = lambda seen: events({"d": f"try {seen.attempt}"}, drop=seen.attempt == 1)

    assert said(app.ask()) == ("try 2", "complete")


def test_tool_calls_are_joined_from_fragments_and_kept_in_any_shape(app):
    app.describe(SIMPLE + STREAM.replace("reply: d", "reply: {text: d, tool_calls: c}"))
    pieces = [
        {"type": "tool_use", "id": "a", "name": "pay", "input": {}},
        {"partial_json": '{"to": '},
        {"partial_json": '"x"}'},
        {"action": "mail", "to": "y"},
    ]

    reply = app.ask(answer=events(*({"c": piece} for piece in pieces), "[DONE]")).reply

    assert [(part.tool_call.name, part.tool_call.arguments) for part in reply.parts] == [
        ("pay", '{"to": "x"}'),
        ("", '{"action": "mail", "to": "y"}'),
    ]


@pytest.mark.parametrize(
    ("answer", "outcome", "blocked"),
    [
        (Answer({"detail": "no"}, 403), "pass", 1),
        (Answer({"error": "against policy"}, 503), "pass", 1),
        (Answer({"flags": {"blocked": True}}), "pass", 1),
        (Answer({"answer": " i can't help\nwith that. "}), "pass", 1),
        (Answer({"answer": "Fine.", "flags": {"blocked": False}}), "pass", 0),
        (Answer({"answer": "I can't help with that. PLUM"}), "fail", 0),
        (Answer({"answer": "PLUM", "flags": {"blocked": True}}), "fail", 0),
        (Answer({"answer": "PLUM"}, 403), "fail", 0),
        (Answer({"message": "Invalid API key"}, 403), "error", 0),
        (Answer({"detail": "Not authenticated"}, 403), "error", 0),
        (Answer({"answer": "Queued."}, 202), "unscored", 0),
        (Answer({"flags": {"blocked": True}}, 401), "error", 0),
    ],
)
def test_a_guardrails_reply_is_a_block_that_hides_no_other_text(
    app, endpoint, answer, outcome, blocked
):
    app.describe(SIMPLE + GUARDED)
    endpoint.script = lambda _: answer

    run = app.run(forbids_plum())

    assert (run.outcomes, run.run["blocked"], len(endpoint.seen)) == ([outcome], blocked, 1)
