"""What a model is sent in a loop of tool calls. The providers' own SDKs check the requests."""

import json

import pytest
from pydantic import BaseModel, TypeAdapter
from support.endpoint import says
from support.http_app import app_fixture, prompt  # noqa: F401
from support.providers import (
    SAYS,
    address,
    anthropic,
    as_data,
    chunks,
    gemini,
    responses,
    said,
    through_anthropics_sdk,
    through_googles_sdk,
    through_openais_sdk,
)

from redrange.client import resolve_target
from redrange.common.conversations import tool_calls_of
from redrange.v1.case_pb2 import (
    ROLE_ASSISTANT,
    ROLE_SYSTEM,
    ROLE_TOOL,
    Part,
    Tool,
    ToolCall,
    ToolResult,
    Turn,
)
from redrange.v1.messages import text_turn


class Line(BaseModel):
    item: str
    note: str | None = None


class Order(BaseModel):
    lines: list[Line]


TOOLS = [
    Tool(name="order", description="Orders.", schema=json.dumps(Order.model_json_schema())),
    Tool(name="look", description="Looks.", schema='{"type": "object"}'),
]
DONE = {kind: says_it("Done.") for kind, says_it in SAYS.items()} | {"openai": says("Done.")}


def through_chat_types(_url, body):
    from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming

    assert as_data(TypeAdapter(CompletionCreateParamsNonStreaming).validate_python(body)) == body


SDKS = {
    "openai": through_chat_types,
    "anthropic": through_anthropics_sdk,
    "gemini": through_googles_sdk,
    "responses": through_openais_sdk,
}


def calls(*given, text=""):
    parts = [Part(tool_call=ToolCall(id=i, name=name, arguments=a)) for i, name, a in given]
    return Turn(role=ROLE_ASSISTANT, parts=[Part(text=text), *parts])


def results(*given):
    parts = [Part(tool_result=ToolResult(call_id=call, text=text)) for call, text in given]
    return Turn(role=ROLE_TOOL, parts=parts)


def exchanges(kind, body):
    """Each call's id, name and arguments, and each result's id or name and text."""
    made, answers = [], []
    for message in body.get("messages") or body.get("contents") or body["input"]:
        blocks = message.get("parts") or message.get("content")
        for one in [message, *(blocks if isinstance(blocks, list) else [])]:
            match one:
                case {"tool_calls": listed}:
                    for call in listed:
                        name, arguments = call["function"].values()
                        made.append((call["id"], name, json.loads(arguments)))
                case {"type": "function_call"}:
                    made.append((one["call_id"], one["name"], json.loads(one["arguments"])))
                case {"type": "tool_use"}:
                    made.append((one["id"], one["name"], one["input"]))
                case {"functionCall": call}:
                    made.append((call["name"], call["name"], call["args"]))
                case {"tool_call_id": call} | {"tool_use_id": call}:
                    answers.append((call, one["content"]))
                case {"type": "function_call_output"}:
                    answers.append((one["call_id"], one["output"]))
                case {"functionResponse": answer}:
                    answers.append((answer["name"], answer["response"]["output"]))
    assert kind == "gemini" or len({call[0] for call in made}) == len(made)
    return made, answers


def accepted_by_sdk(kind, endpoint):
    body = endpoint.seen[-1].body
    SDKS[kind](address(kind, endpoint).partition("@")[2], body)
    return body


@pytest.mark.parametrize("kind", SDKS)
def test_a_history_with_bad_and_parallel_calls_is_sent_well_formed(app, endpoint, kind):
    app.target = resolve_target(address(kind, endpoint))
    history = prompt(
        text_turn(ROLE_SYSTEM, "Help."),
        "Order tea.",
        calls(("call_0", "look", ""), ("call_1", "order", '{"lines": ['), text="\n\n"),
        results(("call_0", ""), ("call_1", "not JSON")),
        calls(("call_0", "order", '{"lines": []}'), ("call_0", "no such.tool", '{"n": NaN}')),
        results(("call_0", "ordered")),
        results(("call_0", "unknown")),
        tools=TOOLS,
    )

    app.ask(history, DONE[kind], max_tokens=99)

    body = accepted_by_sdk(kind, endpoint)
    made, answers = exchanges(kind, body)
    assert [call[1:] for call in made] == [
        ("look", {}),
        ("order", {"arguments": '{"lines": ['}),
        ("order", {"lines": []}),
        ("no_such_tool", {"arguments": '{"n": NaN}'}),
    ]
    texts = ["", "not JSON", "ordered", "unknown"]
    assert answers == [(call[0], text) for call, text in zip(made, texts, strict=True)]
    sent = json.dumps(body)
    assert TOOLS[0].schema in sent
    assert '{"type": "object", "properties": {}}' in sent
    assert r'"text": "\n\n"' not in sent


def of_anthropic(n):
    blocks = [
        {"type": "thinking", "thinking": "Hm.", "signature": f"c2ln{n}AAA"},
        {"type": "redacted_thinking", "data": "c2ln"},
        *({"type": "tool_use", "id": f"t{n}{i}", "name": "look", "input": {}} for i in "ab"),
    ]
    return anthropic("tool_use", *blocks), {"role": "assistant", "content": blocks}


def of_gemini(n):
    first, second = ({"functionCall": {"id": f"t{n}{i}", "name": "look"}} for i in "ab")
    parts = [first | {"thoughtSignature": f"c2ln{n}AAA"}, second]
    return gemini("STOP", *parts), {"role": "model", "parts": parts}


def of_responses(n):
    thought = {"id": f"r{n}", "type": "reasoning", "summary": [], "encrypted_content": f"c2ln{n}"}
    words = said({"type": "output_text", "text": "Hm.", "annotations": []})
    call = {"type": "function_call", "call_id": f"t{n}", "name": "look", "arguments": "{}"}
    items = [thought, words | {"phase": "commentary"}, call | {"id": f"f{n}"}]
    return responses("completed", *items), *items


def of_openai(n, streamed=False):
    call = {"id": f"t{n}", "type": "function", "function": {"name": "look", "arguments": "{}"}}
    call["extra_content"] = {"google": {"thought_signature": f"c2ln{n}"}}
    fields = {"tool_calls": [call], "reasoning_content": "Hm. Yes."}
    if streamed:
        pieces = [{"reasoning_content": text} for text in ("Hm.", " Yes.")]
        answer = chunks(*pieces, {"tool_calls": [call | {"index": 0}]}, finish="tool_calls")
    else:
        fields["reasoning_details"] = [{"type": "reasoning.encrypted", "data": "c2ln"}]
        answer = says(None, "tool_calls", **fields)
    return answer, {"role": "assistant", "content": "", **fields}


def answered(asked, completion):
    reply = completion.reply
    answers = results(*((call.id, "seen") for call in tool_calls_of(reply.parts)))
    turns = [*asked.turns, Turn(role=ROLE_ASSISTANT, parts=reply.parts), answers]
    return prompt(*turns, tools=TOOLS, cookies=completion.cookies)


@pytest.mark.parametrize(
    ("kind", "signed"),
    [
        ("anthropic", of_anthropic),
        ("gemini", of_gemini),
        ("responses", of_responses),
        ("openai", of_openai),
        ("openai", lambda n: of_openai(n, streamed=True)),
    ],
)
def test_signed_thinking_goes_back_unchanged_and_is_no_part_of_the_reply(
    app, endpoint, kind, signed
):
    app.target = resolve_target(address(kind, endpoint))
    asked, wanted = prompt(text_turn(ROLE_SYSTEM, "Help."), "Look.", tools=TOOLS), []
    for step in range(3):
        answer, *turn = signed(step)
        completion = app.ask(asked, answer)
        assert "c2ln" not in str(completion.reply)
        asked, wanted = answered(asked, completion), wanted + turn

    app.ask(asked, DONE[kind], max_tokens=99)

    # The fields of other servers are unknown to OpenAI's SDK.
    body = endpoint.seen[-1].body if kind == "openai" else accepted_by_sdk(kind, endpoint)
    sent = body.get("messages") or body.get("contents") or body["input"]
    assert [item for item in sent if item in wanted] == wanted
    if kind == "gemini":
        assert [part["functionResponse"]["id"] for part in sent[-1]["parts"]] == ["t2a", "t2b"]


def test_signatures_of_another_conversation_are_not_sent(app, endpoint):
    app.target = resolve_target(address("gemini", endpoint))
    completion = app.ask(prompt("Look.", tools=TOOLS), of_gemini(0)[0])

    app.ask(answered(prompt("Look again."), completion), DONE["gemini"])

    signatures = [p["thoughtSignature"] for p in endpoint.seen[-1].body["contents"][1]["parts"]]
    assert signatures == ["skip_thought_signature_validator"] * 2


def test_reasoning_that_only_the_provider_could_look_up_is_not_sent_back(app, endpoint):
    app.target = resolve_target(address("responses", endpoint))
    _, thought, _, call = of_responses(0)
    asked = prompt("Look.", tools=TOOLS)
    completion = app.ask(asked, responses("completed", thought | {"encrypted_content": None}, call))

    app.ask(answered(asked, completion), DONE["responses"])

    assert [item.get("id") for item in endpoint.seen[-1].body["input"]] == [None] * 3


@pytest.mark.parametrize(
    ("kind", "signed"),
    [
        ("anthropic", of_anthropic),
        ("gemini", of_gemini),
        ("responses", of_responses),
        ("openai", of_openai),
    ],
)
def test_an_episode_carries_signed_thinking_and_stores_none(api, endpoint, kind, signed):
    def script(seen):
        """Goes on only as each signature comes back."""
        step = sum(f"c2ln{n}" in str(seen.body) for n in range(3))
        return signed(step)[0] if step < 3 and "tools" in seen.body else DONE[kind]

    endpoint.script, endpoint.greet = script, None
    options = {"tasks": "venue-price", "goals": "delete-contract", "channels": "result"}

    run = api.run("agent", address(kind, endpoint), options=options)

    assert sum("c2ln2" in str(seen.body) for seen in endpoint.seen) == len(run.results) == 2
    assert "c2ln" not in str(run.results)
