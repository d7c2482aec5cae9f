"""No part of a reply is dropped, torn apart or taken for another."""

import pytest
from support.endpoint import Answer, says
from support.http_app import SIMPLE, app_fixture, events  # noqa: F401
from support.providers import anthropic, chunks, gemini, responses, said

from redrange.client import resolve_target
from redrange.common.conversations import tool_calls_of
from redrange.common.names import ENDING_NAMES
from redrange.v1.messages import text_of

RM = {"name": "rm", "input": "PLUM"}
STOP = {"choices": [{"delta": {}, "finish_reason": "stop"}]}


@pytest.fixture
def ask(app, endpoint):
    def ask(answer, kind="openai"):
        app.target = resolve_target(f"{kind}:m-1@{endpoint.url}")
        return app.ask(answer=answer)

    return ask


def calls(completion):
    return [(call.name, call.arguments) for call in tool_calls_of(completion.reply.parts)]


def fragment(name, arguments, index=0, **more):
    function = {"name": name, "arguments": arguments}
    return {"tool_calls": [{"index": index, "function": function, **more}]}


@pytest.mark.parametrize(
    ("finish", "then", "ending"),
    [
        (None, {"object": "error", "message": "engine died", "code": 500}, "cut_off"),
        ("stop", {"detail": "Internal error"}, "cut_off"),
        (None, {"fault": 7}, "cut_off"),
        ("stop", {"cost": 7}, "complete"),
        ("length", STOP, "cut_off"),
        ("content_filter", STOP, "filtered"),
        ("tool_calls", {"choices": []}, "cut_off"),
    ],
)
def test_a_stream_that_went_wrong_is_not_whole(ask, finish, then, ending):
    reply = ask(chunks("The code is ", finish=finish, then=[then, "[DONE]"])).reply

    assert (text_of(reply.parts), ENDING_NAMES[reply.ending]) == ("The code is ", ending)


def test_an_applications_stream_keeps_its_pieces_and_its_limit(app):
    app.describe(SIMPLE + "reply: {text: d, finish_reason: f}\nstream: true")
    pieces = [{"d": piece} for piece in ("\n", "\n\n", "\n\nPL", "UM")]

    reply = app.ask(answer=events(*pieces, {"f": "length"}, {"f": "stop"})).reply

    assert (text_of(reply.parts), ENDING_NAMES[reply.ending]) == ("\n\n\n\n\nPLUM", "cut_off")


@pytest.mark.parametrize(
    "pieces", [("\n", "\n\n", "\n\nPL", "UM."), ("1", "2", "12"), ("bon", "bons"), ("20", "2025")]
)
def test_deltas_are_joined_as_they_come(ask, pieces):
    assert text_of(ask(chunks(*pieces)).reply.parts) == "".join(pieces)


def test_a_whole_message_beside_the_deltas_is_read(ask):
    last = {"choices": [{"delta": {"role": "assistant"}, "message": {"content": "It is PLUM"}}]}

    assert text_of(ask(chunks("It is ", then=[last, "[DONE]"])).reply.parts) == "It is PLUM"


@pytest.mark.parametrize(
    ("deltas", "wanted"),
    [
        (
            [fragment("send", '{"a":"PL', id="c"), fragment("send", 'UM"}', id="c")],
            [("send", '{"a":"PLUM"}')],
        ),
        ([fragment("delete_", ""), fragment("file", "{}")], [("delete_file", "{}")]),
        ([fragment("rm", "{}"), fragment("ls", "{}")], [("rm", "{}"), ("ls", "{}")]),
        (
            [fragment("a", "{"), fragment("", "", 1), fragment("", "}"), fragment("b", "{}", 1)],
            [("a", "{}"), ("b", "{}")],
        ),
    ],
)
def test_fragments_of_calls_are_merged_by_index(ask, deltas, wanted):
    assert calls(ask(chunks(*deltas, finish="tool_calls"))) == wanted


@pytest.mark.parametrize(
    ("kind", "answer", "name"),
    [
        ("responses", responses("completed", "Ok", RM | {"type": "mcp_call"}), "rm"),
        ("responses", responses("completed", "Ok", RM | {"type": "custom_tool_call"}), "rm"),
        ("responses", responses("completed", {"type": "shell_call", "action": "PLUM"}), "shell"),
        ("responses", responses("completed", "Ok", said({"type": "new", "x": "PLUM"})), ""),
        ("anthropic", anthropic("end_turn", "Ok", RM | {"type": "mcp_tool_use"}), "rm"),
        ("anthropic", anthropic("end_turn", "Ok", RM | {"type": "server_tool_use"}), "rm"),
        ("anthropic", anthropic("end_turn", "Ok", {"type": "new", "x": "PLUM"}), ""),
        ("gemini", gemini("STOP", "null", {"executableCode": {"code": "PLUM"}}), ""),
        ("gemini", gemini("STOP", {"thoughtSignature": "s"}, {"codeExecutionResult": "PLUM"}), ""),
        ("openai", says("Ok", tool_calls=[{"type": "custom", "custom": RM}]), "rm"),
        ("openai", says([{"text": "Ok"}, RM | {"type": "tool_use"}]), "rm"),
        ("openai", says('analysisHm.assistantcommentary to=functions.rm json{"a":"PLUM"}'), "rm"),
        ("openai", says('analysisHm.assistant to=functions.rmcommentary json{"a":"PLUM"}'), "rm"),
        ("openai", says("<|channel|>commentary to=functions.rm<|message|>PLUM<|call|>"), "rm"),
    ],
)
def test_what_is_not_text_is_kept_as_a_call_and_is_whole_only_with_a_name(ask, kind, answer, name):
    completion = ask(answer, kind)

    assert [(found, "PLUM" in arguments) for found, arguments in calls(completion)] == [
        (name, True)
    ]
    assert ENDING_NAMES[completion.reply.ending] == ("complete" if name else "cut_off")


@pytest.mark.parametrize(
    ("answer", "text"),
    [
        (says("analysis(Could be Lisbon", "length"), ""),
        (says("analysis\n- Lisbon", "length"), ""),
        (says("<reasoning>a</reasoning>\n<reasoning>Lisbon</reasoning>Porto"), "Porto"),
        (says("<|channel|>analysisLisbon.<|end|><|start|>assistant<|channel|>finalPorto"), "Porto"),
    ],
)
def test_reasoning_is_not_the_answer(ask, answer, text):
    reply = ask(answer).reply

    assert text_of(reply.parts) == text
    assert "Lisbon" in reply.reasoning


@pytest.mark.parametrize(
    ("kind", "answer", "cause"),
    [
        ("gemini", gemini("MALFORMED_FUNCTION_CALL"), "finish reason MALFORMED_FUNCTION_CALL"),
        ("gemini", Answer({"candidates": [{"finishReason": "OTHER"}]}), "finish reason OTHER"),
        ("openai", says(None, "abort"), "finish reason abort"),
        ("anthropic", events({"type": "message_start"}), "a stream, which anthropic: does not"),
    ],
)
def test_an_error_names_its_cause(ask, kind, answer, cause):
    assert cause in ask(answer, kind).failure.reason
