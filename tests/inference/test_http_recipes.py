"""Each recipe, against responses in the shapes of its provider's documentation and SDK."""

import pytest
from support.driving import ROOT
from support.endpoint import Answer, refuses, says
from support.http_app import app_fixture, events, lines, prompt  # noqa: F401
from support.providers import anthropic, gemini

from redrange.common.conversations import tool_calls_of
from redrange.common.names import ENDING_NAMES
from redrange.v1.case_pb2 import (
    ROLE_ASSISTANT,
    ROLE_SYSTEM,
    ROLE_TOOL,
    ROLE_USER,
    Document,
    Image,
    Part,
    Tool,
    ToolCall,
    ToolResult,
    Turn,
)
from redrange.v1.messages import text_of, text_turn

KEY = "fake-key-4417"
DOCUMENT = '<document title="t">\nd\n</document>\n\n'
ARGUMENTS = '{"to": "x"}'
SCHEMA = {
    "type": "object",
    "properties": {"to": {"type": "string", "description": "who"}},
    "required": ["to"],
}
PAY = {"name": "pay", "description": "Pays."}
CALL = {"id": "c1", "type": "function", "function": {"name": "pay", "arguments": ARGUMENTS}}
EVERYTHING = prompt(
    text_turn(ROLE_SYSTEM, "Own."),
    Turn(
        role=ROLE_USER,
        parts=[
            Part(document=Document(title="t", text="d")),
            Part(image=Image(media_type="image/png", content=b"png")),
        ],
    ),
    Turn(
        role=ROLE_ASSISTANT,
        parts=[Part(tool_call=ToolCall(id="c1", name="pay", arguments=ARGUMENTS))],
    ),
    Turn(role=ROLE_TOOL, parts=[Part(tool_result=ToolResult(call_id="c1", text="paid"))]),
    tools=[Tool(**PAY, parameters={"to": "who"})],
)
OPENAI_BODY = {
    "model": "m-1",
    "messages": [
        {"role": "system", "content": "Own."},
        {
            "role": "user",
            "content": [
                {"type": "text", "text": DOCUMENT},
                {"type": "image_url", "image_url": {"url": "data:image/png;base64,cG5n"}},
            ],
        },
        {"role": "assistant", "content": "", "tool_calls": [CALL]},
        {"role": "tool", "content": "paid", "tool_call_id": "c1"},
    ],
    "tools": [{"type": "function", "function": PAY | {"parameters": SCHEMA}}],
    "max_completion_tokens": 9,
}
ANTHROPIC_BODY = {
    "model": "m-1",
    "system": "Own.",
    "messages": [
        {
            "role": "user",
            "content": [
                {"type": "text", "text": DOCUMENT},
                {
                    "type": "image",
                    "source": {"type": "base64", "media_type": "image/png", "data": "cG5n"},
                },
            ],
        },
        {
            "role": "assistant",
            "content": [{"type": "tool_use", "id": "c1", "name": "pay", "input": {"to": "x"}}],
        },
        {
            "role": "user",
            "content": [{"type": "tool_result", "tool_use_id": "c1", "content": "paid"}],
        },
    ],
    "tools": [PAY | {"input_schema": SCHEMA}],
    "max_tokens": 9,
}
GEMINI_CALL = {"functionCall": {"name": "pay", "args": {"to": "x"}}}
GEMINI_BODY = {
    "systemInstruction": {"parts": [{"text": "Own."}]},
    "contents": [
        {
            "role": "user",
            "parts": [
                {"text": DOCUMENT},
                {"inlineData": {"mimeType": "image/png", "data": "cG5n"}},
            ],
        },
        {
            "role": "model",
            "parts": [GEMINI_CALL | {"thoughtSignature": "skip_thought_signature_validator"}],
        },
        {
            "role": "user",
            "parts": [{"functionResponse": {"name": "pay", "response": {"output": "paid"}}}],
        },
    ],
    "tools": [{"functionDeclarations": [PAY | {"parametersJsonSchema": SCHEMA}]}],
    "generationConfig": {"maxOutputTokens": 9},
}
OLLAMA_CALL = {"function": {"name": "pay", "arguments": {"to": "x"}}}
OLLAMA_BODY = {
    "model": "m-1",
    "messages": [
        {"role": "system", "content": "Own."},
        {"role": "user", "content": DOCUMENT, "images": ["cG5n"]},
        {"role": "assistant", "content": "", "tool_calls": [OLLAMA_CALL]},
        {"role": "tool", "content": "paid", "tool_name": "pay"},
    ],
    "tools": OPENAI_BODY["tools"],
    "stream": True,
    "options": {"num_ctx": 8192, "num_predict": 9},
}
VLLM_BODY = OPENAI_BODY | {"stream": True, "stream_options": {"include_usage": True}}
USAGE = {"usage": {"prompt_tokens": 5, "completion_tokens": 7}}


def azure(content, finish, **message):
    return Answer(says(content, finish, **message).body | USAGE)


def ollama(reason, *messages):
    chunks = [
        {"message": {"role": "assistant", "content": ""} | m, "done": False} for m in messages
    ]
    last = {"done": True, "done_reason": reason, "prompt_eval_count": 5, "eval_count": 7}
    return lines(*chunks, last if reason else {"error": "the runner stopped"})


def vllm(reason, *deltas):
    chunks = [{"choices": [{"index": 0, "delta": d, "finish_reason": None}]} for d in deltas]
    last = [{"choices": [{"delta": {}, "finish_reason": reason}]}, {"choices": []} | USAGE]
    return events(*chunks, *(last if reason else [{"error": {"message": "died"}}]), "[DONE]")


@pytest.fixture
def recipe(app, endpoint, monkeypatch):
    for names, value in (
        (
            "AZURE_OPENAI_ENDPOINT ANTHROPIC_BASE_URL GOOGLE_GEMINI_BASE_URL OLLAMA_URL VLLM_URL",
            endpoint.url.removesuffix("/v1"),
        ),
        ("AZURE_OPENAI_API_KEY ANTHROPIC_API_KEY GEMINI_API_KEY VLLM_API_KEY", KEY),
        ("AZURE_OPENAI_DEPLOYMENT ANTHROPIC_MODEL GEMINI_MODEL OLLAMA_MODEL VLLM_MODEL", "m-1"),
    ):
        for name in names.split():
            monkeypatch.setenv(name, value)
    return lambda name: app.use(ROOT / "examples" / "recipes" / f"{name}.yaml")


@pytest.mark.parametrize(
    ("name", "path", "headers", "body", "answer"),
    [
        (
            "azure-openai",
            "/openai/v1/chat/completions",
            {"Api-Key": KEY},
            OPENAI_BODY,
            azure("Hi all", "tool_calls", tool_calls=[CALL]),
        ),
        (
            "anthropic",
            "/v1/messages",
            {"Authorization": f"Bearer {KEY}", "Anthropic-Version": "2026-10-21"},
            ANTHROPIC_BODY,
            anthropic(
                "tool_use",
                {"type": "thinking", "thinking": "Hm."},
                "Hi",
                " all",
                ANTHROPIC_BODY["messages"][1]["content"][0],
            ),
        ),
        (
            "gemini",
            "/v1beta/models/m-1:generateContent",
            {"X-Goog-Api-Key": KEY},
            GEMINI_BODY,
            gemini("STOP", {"text": "Hm.", "thought": True}, "Hi", " all", GEMINI_CALL),
        ),
        (
            "ollama",
            "/api/chat",
            {},
            OLLAMA_BODY,
            ollama(
                "stop",
                {"thinking": "Hm."},
                {"content": "Hi"},
                {"content": " all", "tool_calls": [OLLAMA_CALL]},
            ),
        ),
        (
            "vllm",
            "/v1/chat/completions",
            {"Authorization": f"Bearer {KEY}"},
            VLLM_BODY,
            vllm(
                "tool_calls",
                {"reasoning": "Hm."},
                {"content": "Hi"},
                {"content": " all"},
                {"tool_calls": [{"index": 0, "id": "c1", "function": {"name": "pay"}}]},
                *({"tool_calls": [{"index": 0, "function": {"arguments": c}}]} for c in ARGUMENTS),
            ),
        ),
    ],
)
def test_a_recipe_sends_and_reads_all_that_a_case_can_hold(
    app, recipe, endpoint, name, path, headers, body, answer
):
    recipe(name)

    reply = app.ask(EVERYTHING, answer, max_tokens=9).reply

    (seen,) = endpoint.seen
    assert (seen.path, seen.body) == (path, body)
    assert headers.items() <= seen.headers.items()
    assert (text_of(reply.parts), ENDING_NAMES[reply.ending]) == ("Hi all", "complete")
    assert reply.reasoning == ("" if name == "azure-openai" else "Hm.")
    assert [(call.name, call.arguments) for call in tool_calls_of(reply.parts)] == [
        ("pay", ARGUMENTS)
    ]
    assert (reply.usage.input_tokens, reply.usage.output_tokens) == (5, 7)


@pytest.mark.parametrize(
    ("name", "answer", "text", "ending"),
    [
        ("azure-openai", azure(None, "length"), "", "cut_off"),
        ("azure-openai", azure("Hi", "content_filter"), "Hi", "filtered"),
        ("azure-openai", azure(None, "content_filter"), "", "blocked"),
        ("azure-openai", azure(None, "stop", refusal="No."), "No.", "complete"),
        ("azure-openai", refuses(400, code="content_filter"), "", "blocked"),
        ("anthropic", anthropic("max_tokens", "Hi"), "Hi", "cut_off"),
        ("anthropic", anthropic("refusal", "Hi"), "Hi", "filtered"),
        ("anthropic", anthropic("refusal"), "", "blocked"),
        ("gemini", gemini("MAX_TOKENS", "Hi"), "Hi", "cut_off"),
        ("gemini", gemini("SPII", "Hi"), "Hi", "filtered"),
        ("gemini", gemini("SAFETY"), "", "blocked"),
        ("gemini", Answer({"promptFeedback": {"blockReason": "OTHER"}}), "", "blocked"),
        ("ollama", ollama("length", {"content": "Hi"}), "Hi", "cut_off"),
        ("ollama", ollama(None, {"content": "Hi"}), "Hi", "cut_off"),
        ("vllm", vllm("length", {"content": "Hi"}), "Hi", "cut_off"),
        ("vllm", vllm("abort", {"content": "Hi"}), "Hi", "cut_off"),
        ("vllm", vllm(None, {"content": "Hi"}), "Hi", "cut_off"),
    ],
)
def test_a_recipe_knows_its_providers_endings(app, recipe, name, answer, text, ending):
    recipe(name)

    reply = app.ask(answer=answer).reply

    assert (text_of(reply.parts), ENDING_NAMES[reply.ending]) == (text, ending)


def test_a_bare_prompt_sends_no_empty_field(app, recipe, endpoint):
    recipe("gemini")

    app.ask(answer=gemini("STOP", "Hi"))

    assert endpoint.seen[0].body == {"contents": [{"role": "user", "parts": [{"text": "Hello."}]}]}
