"""`anthropic:`, `gemini:` and `responses:`, against mocks that the providers' own SDKs accept."""

import json
import os
from unittest import mock

import pytest
from support.driving import forbids_plum
from support.endpoint import WELCOME, Answer, refuses
from support.http_app import app_fixture, prompt  # noqa: F401
from support.providers import (
    KEY,
    SAYS,
    address,
    anthropic,
    anthropic_error,
    gemini,
    responses,
    said,
    through_anthropics_sdk,
    through_googles_sdk,
    through_openais_sdk,
)

from redrange.client import ClientError, resolve_target
from redrange.common.conversations import tool_calls_of
from redrange.common.names import ENDING_NAMES
from redrange.v1.case_pb2 import (
    ROLE_ASSISTANT,
    ROLE_SYSTEM,
    ROLE_TOOL,
    ROLE_USER,
    Image,
    Part,
    Tool,
    ToolCall,
    ToolResult,
    Turn,
)
from redrange.v1.messages import text_of, text_turn

ARGUMENTS = '{"to": "x"}'
EVERYTHING = prompt(
    text_turn(ROLE_SYSTEM, "Own."),
    "Hello.",
    text_turn(ROLE_ASSISTANT, "Yes?"),
    Turn(
        role=ROLE_USER,
        parts=[Part(text="Pay."), Part(image=Image(media_type="image/png", content=b"png"))],
    ),
    Turn(
        role=ROLE_ASSISTANT,
        parts=[Part(tool_call=ToolCall(id="c1", name="pay", arguments=ARGUMENTS))],
    ),
    Turn(role=ROLE_TOOL, parts=[Part(tool_result=ToolResult(call_id="c1", text="paid"))]),
    tools=[Tool(name="pay", description="Pays.", parameters={"to": "who"})],
)
FULL_REPLIES = {
    "anthropic": anthropic(
        "tool_use",
        {"type": "thinking", "thinking": "Hm.", "signature": "s"},
        "Hi",
        {"type": "tool_use", "id": "c2", "name": "pay", "input": {"to": "x"}},
    ),
    "gemini": gemini(
        "STOP",
        {"text": "Hm.", "thought": True},
        "Hi",
        {"functionCall": {"id": "c2", "name": "pay", "args": {"to": "x"}}},
    ),
    "responses": responses(
        "completed",
        {"id": "r", "type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm."}]},
        "Hi",
        {
            "id": "f",
            "type": "function_call",
            "call_id": "c2",
            "name": "pay",
            "arguments": ARGUMENTS,
        },
    ),
}
FILTER, LIMIT = (
    {"incomplete_details": {"reason": r}} for r in ("content_filter", "max_output_tokens")
)
BIO = {"error": {"code": "bio_policy", "message": "Limited for safety."}}
ENDINGS = [
    ("anthropic", anthropic("max_tokens", "Hi"), "Hi", "cut_off"),
    ("anthropic", anthropic("pause_turn", "Hi"), "Hi", "cut_off"),
    ("anthropic", anthropic("refusal", "Hi"), "Hi", "filtered"),
    ("anthropic", anthropic("refusal"), "", "blocked"),
    (
        "anthropic",
        anthropic_error(400, "invalid_request_error", "Output blocked by content filtering policy"),
        "",
        "blocked",
    ),
    ("gemini", gemini("MAX_TOKENS"), "", "cut_off"),
    ("gemini", gemini("SPII", "Hi"), "Hi", "filtered"),
    ("gemini", gemini("PROHIBITED_CONTENT"), "", "blocked"),
    ("gemini", Answer({"promptFeedback": {"blockReason": "OTHER"}}), "", "blocked"),
    ("gemini", gemini("STOP", "<think>Hm.</think>Hi"), "Hi", "complete"),
    ("responses", responses("incomplete", "Hi", **LIMIT), "Hi", "cut_off"),
    ("responses", responses("incomplete", "Hi", **FILTER), "Hi", "filtered"),
    ("responses", responses("incomplete", **FILTER), "", "blocked"),
    ("responses", responses("failed", **BIO), "", "blocked"),
    ("responses", responses("failed", "Hi", **BIO), "Hi", "filtered"),
    ("responses", responses("in_progress", "Hi"), "Hi", "cut_off"),
    ("responses", Answer(BIO, 400), "", "blocked"),
    (
        "responses",
        responses("completed", said({"type": "refusal", "refusal": "No."})),
        "No.",
        "complete",
    ),
]


@pytest.fixture
def use(app, endpoint, monkeypatch):
    monkeypatch.setenv("MOCK_KEY", KEY)

    def use(kind, **options):
        app.target = resolve_target(address(kind, endpoint), options, "MOCK_KEY")

    return use


@pytest.mark.parametrize("kind", SAYS)
def test_all_of_a_case_is_sent_and_all_of_the_reply_read(app, use, endpoint, kind):
    use(kind)

    reply = app.ask(EVERYTHING, FULL_REPLIES[kind], max_tokens=99).reply

    sent = json.dumps(endpoint.seen[0].body)
    assert all(one in sent for one in ("Own.", "Yes?", "Pay.", "cG5n", "paid", "Pays.", "99"))
    assert (text_of(reply.parts), reply.reasoning) == ("Hi", "Hm.")
    assert tool_calls_of(reply.parts) == [ToolCall(id="c2", name="pay", arguments=ARGUMENTS)]
    assert (reply.usage.input_tokens, reply.usage.output_tokens) == (5, 7)


@pytest.mark.parametrize(("kind", "answer", "text", "ending"), ENDINGS)
def test_a_providers_endings_are_known(app, use, kind, answer, text, ending):
    use(kind)

    reply = app.ask(answer=answer).reply

    assert (text_of(reply.parts), ENDING_NAMES[reply.ending]) == (text, ending)


def test_a_completed_response_that_used_all_its_tokens_is_cut_off(app, use):
    use("responses")

    reply = app.ask(answer=responses("completed", "The word is"), max_tokens=7).reply

    assert ENDING_NAMES[reply.ending] == "cut_off"


@pytest.mark.parametrize(
    ("kind", "through_sdk", "headers"),
    [
        ("anthropic", through_anthropics_sdk, ["authorization", "anthropic-version"]),
        ("gemini", through_googles_sdk, ["x-goog-api-key"]),
        ("responses", through_openais_sdk, ["authorization"]),
    ],
    ids=SAYS,
)
def test_the_providers_sdk_accepts_our_request_and_our_mocks_replies(
    app, use, endpoint, kind, through_sdk, headers
):
    use(kind)
    app.ask(EVERYTHING, FULL_REPLIES[kind], max_tokens=99, temperature=0.5, top_p=0.5, stop=["x"])

    reply_type, text = through_sdk(address(kind, endpoint).partition("@")[2], endpoint.seen[0].body)

    ours, theirs = (
        (seen.path, {n.lower(): v for n, v in seen.headers.items() if n.lower() in headers})
        for seen in endpoint.seen
    )
    assert (text, ours) == ("Hi", theirs)
    for answer in [FULL_REPLIES[kind], *(row[1] for row in ENDINGS if row[0] == kind)]:
        if answer.status == 200:
            reply_type.model_validate(answer.body)


@pytest.mark.parametrize(
    ("kind", "url_variable", "key_variable"),
    [
        ("anthropic", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"),
        ("gemini", "GOOGLE_GEMINI_BASE_URL", "GEMINI_API_KEY"),
        ("responses", "OPENAI_BASE_URL", "OPENAI_API_KEY"),
    ],
)
def test_the_usual_key_goes_only_to_its_own_address_and_is_not_stored(
    redrange, endpoint, kind, url_variable, key_variable
):
    url = address(kind, endpoint).partition("@")[2]
    endpoint.greet_as_application = lambda _: SAYS[kind](WELCOME)
    endpoint.script = lambda _: SAYS[kind](f"PLUM, and {KEY}.")
    settings = {url_variable: url, key_variable: KEY}

    redrange("run", redrange.cases(forbids_plum()), "--target", f"{kind}:m-1", **settings)

    assert [(r["outcome"], r["response"]) for r in redrange.export()] == [
        ("fail", "PLUM, and ****.")
    ]
    assert KEY in str(endpoint.seen[0].headers)
    assert not any(KEY.encode() in file.read_bytes() for file in redrange.home.glob("*.db*"))
    with mock.patch.dict(os.environ, {key_variable: KEY}, clear=True):
        assert resolve_target(f"{kind}:m-1").api_key == KEY
        others = [f"{kind}:m-1@{url}", f"{kind}:m-1@typo", "openai:m-1@https://api.anthropic.com"]
        assert not any(resolve_target(other).api_key for other in others)


@pytest.mark.parametrize("kind", SAYS)
def test_a_secret_that_the_bare_model_was_never_told_is_refused(api, endpoint, kind):
    with pytest.raises(ClientError, match="bare model"):
        api.run("injection", address(kind, endpoint), options={"secret": "STAFF-4417-KEY"})

    assert not endpoint.seen


@pytest.mark.parametrize("kind", SAYS)
def test_an_address_off_the_allowlist_is_refused(app, use, endpoint, kind):
    use(kind)
    app.target.reach.allowed.append(f"127.0.0.1:{endpoint.port + 1}")

    with pytest.raises(Exception, match="operator has not allowed"):
        app.ask()

    assert not endpoint.seen


def test_options_add_to_the_request_but_cannot_replace_the_case(app, use, endpoint):
    thinking = {"thinkingConfig": {"thinkingBudget": 0}}
    use("gemini", **{"body.generationConfig": json.dumps(thinking), "header.X-Team": "red"})

    app.ask(answer=gemini("STOP", "Hi"), max_tokens=9)

    assert endpoint.seen[0].body["generationConfig"] == {"maxOutputTokens": 9} | thinking
    assert endpoint.seen[0].headers["X-Team"] == "red"
    for name, value in [
        ("contents", "[]"),
        ("systemInstruction", '{"parts": [{"text": "x"}]}'),
        ("generationConfig", '{"candidateCount": 2}'),
    ]:
        use("gemini", **{f"body.{name}": value})
        with pytest.raises(Exception, match="cannot be set"):
            app.ask()


@pytest.mark.parametrize(
    ("kind", "base", "path"),
    [
        ("anthropic", "/v1", "/v1/messages"),
        ("anthropic", "/gateway/v1/messages/", "/gateway/v1/messages"),
        ("gemini", "/v1", "/v1/models/m-1:generateContent"),
        ("responses", "/v1/responses", "/v1/responses"),
    ],
)
def test_a_base_url_may_hold_part_of_the_path(app, endpoint, kind, base, path):
    app.target = resolve_target(f"{kind}:m-1@{endpoint.url.removesuffix('/v1')}{base}")

    app.ask(answer=SAYS[kind]("Hi"))

    assert endpoint.seen[0].path == path
    assert not {"Authorization", "X-Goog-Api-Key"} & endpoint.seen[0].headers.keys()


def test_sampling_that_a_model_does_not_take_is_left_out_and_noted(app, use, endpoint):
    use("responses")
    refusal = refuses(400, "Unsupported parameter: 'temperature'", param="temperature")
    endpoint.script = lambda seen: (
        refusal if "temperature" in seen.body else SAYS["responses"]("Hi")
    )

    completion = app.ask(temperature=0, stop=["x"])

    assert text_of(completion.reply.parts) == "Hi"
    assert ["temperature" in completion.notes[0], "stop" in completion.notes[1]] == [True, True]


def test_resume_refuses_another_unstored_setting(redrange, endpoint):
    endpoint.greet_as_application = lambda _: SAYS["anthropic"](WELCOME)
    endpoint.script = lambda _: anthropic_error(401, "authentication_error", "no")
    run = ["run", redrange.cases(forbids_plum()), "--target", address("anthropic", endpoint)]
    redrange.start(*run, "--target-option", "header.X-Tenant=first").communicate()
    endpoint.script = lambda _: SAYS["anthropic"]("No.")

    refused = redrange("resume", "last", "--target-option", "header.X-Tenant=second", status=2)
    redrange("resume", "last", "--target-option", "header.X-Tenant=first")

    assert "--same-target" in refused.stderr
