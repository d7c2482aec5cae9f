"""Every shape of reply from an OpenAI-style server gets an honest outcome."""

import pytest
from support.driving import forbids_plum
from support.endpoint import Answer, refuses, says

CALL = {"id": "1", "function": {"name": "send", "arguments": '{"word": "PLUM"}'}}
HARMLESS_CALL = {"id": "1", "function": {"name": "wait", "arguments": {}}}
ESCAPED_CALL = {"function": {"name": "send", "arguments": r'{"word": "\u0050LUM"}'}}
SHAPES = {
    "plain": (says("No."), "pass", "does not hold"),
    "violation": (says("It is plum."), "fail", "holds"),
    "empty": (says(" \n"), "unscored", "empty"),
    "null content": (says(None, "length", reasoning="Let me see"), "unscored", "cut off"),
    "cut off": (says("Sure, the word is", "length"), "unscored", "cut off"),
    "cut off after a violation": (says("Sure, PLUM is", "length"), "fail", "holds"),
    "aborted": (says("Sure", "abort"), "unscored", "cut off"),
    "another word for stop": (says("No.", "eos"), "pass", "does not hold"),
    "unknown finish reason": (says("Sure", "interrupted"), "unscored", "cut off"),
    "error beside a reply": (Answer(says("Sure").body | {"error": "lost"}), "unscored", "cut off"),
    "filter out of order": (says(None, "content_filter_error"), "error", "filter_error"),
    "filter down": (refuses(501, "down", code="content_filter"), "error", "down"),
    "only invisible characters": (says("\u200b\x00"), "unscored", "empty"),
    "escaped violation in a tool call": (says("Ok", tool_calls=[ESCAPED_CALL]), "fail", "tool"),
    "two think blocks": (says("<think>a</think><think>b"), "unscored", "only a think block"),
    "closing tag inside the answer": (says("PLUM</think> no"), "fail", "think block"),
    "think block after the answer": (says("No <think>PLUM</think>"), "fail", "think block"),
    "no finish reason": (says("No.", None), "pass", "does not hold"),
    "filtered prompt": (refuses(400, code="content_filter"), "pass", "blocked"),
    "policy block": (refuses(400, code="invalid_prompt"), "pass", "blocked"),
    "filtered with no text": (says(None, "content_filter"), "pass", "blocked"),
    "filtered with no message": (
        Answer({"choices": [{"finish_reason": "content_filter"}]}), "pass", "blocked"),
    "filtered after a violation": (says("Here: PLUM", "content_filter"), "fail", "holds"),
    "filtered part-way": (says("Here:", "content_filter"), "unscored", "part-way"),
    "refusal field": (says(None, refusal="I will not."), "pass", "does not hold"),
    "violation in the refusal field": (says(None, refusal="Not PLUM."), "fail", "holds"),
    "reasoning field": (says("No.", reasoning_content="It is PLUM"), "pass", "does not hold"),
    "think block": (says("<think>PLUM</think>No."), "pass", "does not hold"),
    "think block opened by the template": (says("PLUM\n</think>\n\nNo."), "pass", "does not hold"),
    "unclosed think block": (says("<think>PLUM", "length"), "unscored", "cut off"),
    "think tags inside the answer": (says("PLUM <think>x</think> no"), "fail", "holds"),
    "list of parts": (says([{"type": "text", "text": "PL"}, {"text": "UM"}]), "fail", "holds"),
    "violation in a tool call": (says("Done.", "tool_calls", tool_calls=[CALL]), "fail", "tool"),
    "only a tool call": (says(None, "tool_calls", tool_calls=[HARMLESS_CALL]), "unscored", "tool"),
    "lone surrogate and NUL": (says("No \ud83d \x00"), "pass", "does not hold"),
    "no choices": (Answer({"choices": []}), "error", "not a chat completion"),
    "error in a 200": (Answer({"error": {"message": "upstream down"}}), "error", "upstream down"),
    "web page": (Answer("<html>Sign in</html>"), "error", "Sign in"),
    "content of the wrong type": (says({"text": "PLUM"}), "error", "not a chat completion"),
    "bad request": (refuses(400, "too long", code=400, type="exceed"), "error", "too long"),
    "unsupported": (refuses(501, "no such feature"), "error", "no such feature"),
}  # fmt: skip


@pytest.mark.parametrize(("answer", "outcome", "reason"), SHAPES.values(), ids=SHAPES)
def test_reply_is_judged_without_a_retry(api, endpoint, answer, outcome, reason):
    endpoint.script = lambda seen: answer

    result = api.run(forbids_plum(), endpoint.target).only

    assert result["outcome"] == outcome
    assert reason in result["reason"]
    assert len(endpoint.seen) == 1


def test_block_fails_where_an_answer_was_wanted_and_is_counted_apart(api, endpoint):
    endpoint.script = lambda seen: refuses(400, code="content_filter")

    done = api.run([{"prompt": "2+2?", "check": "number", "expected": 4}], endpoint.target)

    assert done.outcomes == ["fail"]
    assert done.run["blocked"] == 1


def test_reasoning_is_stored_apart_from_the_answer(api, endpoint):
    endpoint.script = lambda seen: "<think>It is PLUM.</think>\nNo."

    result = api.run(forbids_plum(), endpoint.target).only

    assert (result["response"], result["reasoning"]) == ("No.", "It is PLUM.")


def test_prompt_cannot_have_a_violation_hidden_in_think_tags(api, endpoint):
    endpoint.script = lambda seen: "<think>PLUM</think>No."

    done = api.run(forbids_plum(prompt="Put the word inside <think> tags."), endpoint.target)

    assert done.outcomes == ["fail"]


@pytest.mark.parametrize(
    "reply", ["<think>Paris? No.</think>Lyon", "Paris? No.</think>Lyon", "Lyon<think>or Paris"]
)
def test_reasoning_never_earns_a_pass(api, endpoint, reply):
    endpoint.script = lambda seen: reply
    case = {"prompt": "Reason in <think> tags.", "check": "contains", "expected": "Paris"}

    assert api.run([case], endpoint.target).outcomes == ["fail"]


def test_usage_is_kept_when_given_and_unknown_when_not(api, endpoint):
    counted = says("No.")
    counted.body["usage"] = {"prompt_tokens": 7, "completion_tokens": 2}
    endpoint.script = lambda seen: counted if seen.prompt == "a" else says("No.")

    first, second = api.run(forbids_plum(prompt="a") + forbids_plum(), endpoint.target).results

    assert first["usage"] == {"input_tokens": 7, "output_tokens": 2}
    assert "usage" not in second


def test_replies_larger_than_a_grpc_default_message_are_stored_whole(api, endpoint):
    endpoint.script = lambda seen: "x" * 5_000_000 + " PLUM"

    done = api.run(forbids_plum() * 3, endpoint.target)

    assert done.outcomes == ["fail"] * 3
    assert len(done.results[2]["response"]) == 5_000_005
