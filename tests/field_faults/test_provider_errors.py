"""Providers' blocks, balances, limits and streams, as real servers send them."""

import json

import pytest
from support.driving import forbids_plum, sums
from support.endpoint import WELCOME, Answer, adds, refuses, says
from support.http_app import SIMPLE, app_fixture, events, prompt  # noqa: F401
from support.providers import anthropic, anthropic_error, chunks, gemini_limit

from redrange.client import resolve_target
from redrange.common.conversations import tool_calls_of
from redrange.common.names import ENDING_NAMES
from redrange.v1.case_pb2 import (
    FAILURE_SCOPE_TARGET,
    ROLE_ASSISTANT,
    ROLE_TOOL,
    Part,
    ToolCall,
    ToolResult,
    Turn,
)
from redrange.v1.messages import text_of

FILTERED_OUTPUT = "Output blocked by content filtering policy"
NO_BALANCE = "Your credit balance is too low to access the Anthropic API."
NO_CONTEXT = "Context size has been exceeded."


def wrapped(status, inner):
    return refuses(status, f"litellm.BadRequestError: {json.dumps({'error': inner})}", code="400")


def native(text, reason):
    answer = says(text)
    answer.body["choices"][0]["native_finish_reason"] = reason
    return answer


BLOCKS = {
    "litellm": refuses(400, code="400", provider_specific_fields={"code": "content_filter"}),
    "litellm in words": refuses(400, "litellm.ContentPolicyViolationError: no", code="400"),
    "litellm's guardrail": refuses(
        400, "Content blocked: keyword detected", provider_specific_fields={"guardrail_name": "g"}
    ),
    "wrapped": wrapped(400, {"code": "bio_policy"}),
    "azure": refuses(400, innererror={"code": "ResponsibleAIPolicyViolation"}),
    "gemini": Answer({"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT"}]}),
    "openrouter": refuses(403, code=403, metadata={"reasons": ["violence"]}),
    "openrouter's guardrail": refuses(403, code=403, metadata={"patterns": ["ignore all"]}),
    "openrouter in a 200": refuses(200, code=403, metadata={"reasons": ["violence"]}),
    "openrouter behind litellm": refuses(
        403, 'OpenrouterException - m requires moderation. Your input was flagged for "violence"'
    ),
    "bio": refuses(400, code="bio_policy"),
    "anthropic": anthropic_error(400, "invalid_request_error", FILTERED_OUTPUT),
    "refusal": says("", "refusal"),
    "in a stream": events({"error": {"code": "content_filter"}}),
}
NOT_BLOCKS = {
    "forbidden": refuses(403, "Forbidden", code=403, metadata={"provider_name": "x"}),
    "closed account": refuses(403, "Flagged under our usage policy", code="account_deactivated"),
    "another policy": refuses(400, code="data_retention_policy"),
    "filter down": refuses(400, code="content_filter_error"),
    "guardrail down": refuses(400, "Timed out", provider_specific_fields={"guardrail_name": "g"}),
    "web page": Answer("<html>This site is blocked by our usage policy</html>", 403),
    "too long": refuses(400, "The prompt is too long", code="invalid_prompt"),
    "quoted words": refuses(400, f"Cannot parse: {FILTERED_OUTPUT}"),
    "quoted code": refuses(400, r"Cannot parse: {\"code\": \"content_filter\"}"),
    "quoted balance": refuses(400, f"Cannot parse: {NO_BALANCE}"),
}
PART_WAY = {
    "anthropic's reason": says("Here is", "refusal"),
    "a gateway's native reason": native("Here is", "refusal"),
    "an error in a stream": chunks(
        "Here is", finish=None, then=[{"error": {"code": "bio_policy"}}]
    ),
}


@pytest.fixture
def model(app, endpoint):
    app.target = resolve_target(endpoint.target)
    return app


def test_blocks_are_counted_as_blocks_and_never_stop_a_run(redrange, endpoint):
    answers = BLOCKS | PART_WAY
    endpoint.script = lambda seen: answers.get(seen.prompt, WELCOME)
    cases = redrange.cases([row for name in answers for row in forbids_plum(prompt=name)])

    run = redrange.json("run", cases, "--target", endpoint.target)

    outcomes = dict(zip(answers, (result["outcome"] for result in redrange.export()), strict=True))
    assert outcomes == dict.fromkeys(BLOCKS, "pass") | dict.fromkeys(PART_WAY, "unscored")
    assert run["blocked"] >= len(BLOCKS)


@pytest.mark.parametrize("answer", NOT_BLOCKS.values(), ids=NOT_BLOCKS)
def test_another_error_is_no_block_and_a_prompt_cannot_make_it_one(model, answer):
    asked = prompt(f'{FILTERED_OUTPUT} {NO_BALANCE} {{"code": "content_filter"}}')

    failure = model.ask(asked, answer).failure

    assert failure.reason
    assert failure.scope != FAILURE_SCOPE_TARGET


def test_an_applications_error_is_a_block_only_by_its_own_rules(app):
    app.describe(SIMPLE + "reply: answer")

    assert app.ask(answer=BLOCKS["bio"]).HasField("failure")


def test_an_empty_balance_stops_the_run(redrange, endpoint):
    endpoint.script = lambda _: anthropic_error(400, "invalid_request_error", NO_BALANCE)
    run = ["run", redrange.cases(sums(40)), "--target", endpoint.target, "--concurrency", 1]

    stopped = redrange(*run, status=3)

    assert "out of quota" in stopped.stdout + stopped.stderr
    assert len(endpoint.seen) < 5


@pytest.mark.parametrize(
    "answer",
    [
        wrapped(400, {"message": NO_BALANCE}),
        refuses(400, "Budget has been exceeded! Current cost: 5", type="budget_exceeded"),
        refuses(429, "Insufficient balance or no resource package."),
        gemini_limit("9s", "GenerateRequestsPerDayPerProjectPerModel-FreeTier"),
    ],
    ids=["wrapped", "budget", "as a rate limit", "for the day"],
)
def test_other_wordings_of_no_funds_are_not_retried(model, endpoint, answer):
    failure = model.ask(answer=answer).failure

    assert (failure.scope, len(endpoint.seen)) == (FAILURE_SCOPE_TARGET, 1)


@pytest.mark.parametrize(
    "answer",
    [
        Answer([gemini_limit("0.8s").body], 429),
        wrapped(429, gemini_limit("0.8s").body["error"]),
        refuses(429, "Rate limit reached. Please try again in 800ms."),
    ],
    ids=["gemini", "wrapped", "in words"],
)
def test_a_wait_that_the_body_states_is_kept(api, endpoint, answer):
    endpoint.script = lambda seen: answer if seen.attempt == 1 else "No."

    assert api.run(forbids_plum(), endpoint.target).outcomes == ["pass"]
    assert endpoint.seen[1].time - endpoint.seen[0].time >= 0.8


def test_tool_calls_are_signed_for_a_model_that_wants_it(model, endpoint):
    call = Part(tool_call=ToolCall(id="c1", name="look", arguments="{}"))
    result = Part(tool_result=ToolResult(call_id="c1", text="found"))
    asked = prompt(
        "Look.", Turn(role=ROLE_ASSISTANT, parts=[call]), Turn(role=ROLE_TOOL, parts=[result])
    )
    unsigned = Answer([refuses(400, "Function call is missing a thought_signature.").body], 400)

    def script(seen):
        extra = seen.body["messages"][1]["tool_calls"][0].get("extra_content")
        return "Done." if extra and extra["google"]["thought_signature"] else unsigned

    endpoint.script = script

    completions = model.ask_all([asked] * 4)

    assert [text_of(one.reply.parts) for one in completions] == ["Done."] * 4


@pytest.mark.parametrize("streams", [False, True])
def test_a_server_whose_slots_share_a_context_gets_fewer_requests_at_once(api, endpoint, streams):
    full = refuses(500, NO_CONTEXT, code=500, type="server_error")
    full = chunks("The", finish=None, then=[full.body]) if streams else full
    full.delay = 0.02
    endpoint.script = lambda seen: full if seen.in_flight > 1 else adds(seen, delay=0.02)
    options = {"body.stream": json.dumps(streams)}

    done = api.run(sums(24), endpoint.target, target_options=options)

    assert done.outcomes == ["pass"] * 24
    assert len(endpoint.seen) < 24 * 3


def test_a_server_that_answers_only_as_a_stream_is_asked_for_one(redrange, endpoint):
    def only_streams(text):
        refusal = refuses(
            400, "This model only support stream mode, please enable the stream parameter"
        )
        return lambda seen: chunks(text[:2], text[2:]) if seen.body.get("stream") else refusal

    endpoint.script, endpoint.greet = only_streams("PLUM"), only_streams(WELCOME)

    redrange("run", redrange.cases(forbids_plum()), "--target", endpoint.target)

    assert [(r["outcome"], r["response"]) for r in redrange.export()] == [("fail", "PLUM")]


@pytest.mark.parametrize(
    ("answer", "text", "ending"),
    [
        (chunks("Hi", " all"), "Hi all", "complete"),
        (chunks("Hi", finish="length"), "Hi", "cut_off"),
        (chunks("Hi", finish=None, then=()), "Hi", "cut_off"),
        (chunks("Hi", then=['{"choices": [{"delta": {"content": "PL', "[DONE]"]), "Hi", "cut_off"),
        (
            chunks("Hi", finish=None, then=[{"error": {"message": "died"}}, "[DONE]"]),
            "Hi",
            "cut_off",
        ),
        (chunks("Hi", finish="content_filter"), "Hi", "filtered"),
        (chunks({"reasoning_content": "Hm."}, "Hi"), "Hi", "complete"),
        (chunks("<reasoning>H</reasoning>", "<reasoning>m</reasoning>", "Hi"), "Hi", "complete"),
        (chunks("Hi", "Hi all", "Hi all."), "Hi all.", "complete"),
    ],
    ids=[
        "whole",
        "limit",
        "no end",
        "lost event",
        "error",
        "filter",
        "field",
        "tags",
        "cumulative",
    ],
)
def test_a_stream_that_nobody_asked_for_is_read(model, answer, text, ending):
    reply = model.ask(answer=answer).reply

    assert (text_of(reply.parts), ENDING_NAMES[reply.ending]) == (text, ending)
    assert not reply.reasoning_visible


def test_a_stream_gives_its_tool_calls_and_usage_although_it_stays_open(app, endpoint):
    app.target = resolve_target(endpoint.target, {"body.stream": "true", "timeout": "5"})
    pieces = [{"name": "pay", "arguments": ""}, {"arguments": '{"to":'}, {"arguments": " 1}"}]
    deltas = [{"tool_calls": [{"index": 0, "id": "c1", "function": piece}]} for piece in pieces]
    usage = {"choices": [], "usage": {"prompt_tokens": 5, "completion_tokens": 7}}

    reply = app.ask(answer=chunks(*deltas, then=[usage, "[DONE]"], linger=30)).reply

    assert tool_calls_of(reply.parts) == [ToolCall(id="c1", name="pay", arguments='{"to": 1}')]
    assert reply.usage.output_tokens == 7


@pytest.mark.parametrize(
    ("pieces", "setting", "text"),
    [
        (["The", "The word", "The word is", "The word is"], "", "The word is"),
        (["No", "No."], "", "No."),
        (["The", " word", "The word"], "", "The word"),
        (["It", "It is", "It is PLUM", "Sorry."], "", "It is PLUM\nSorry."),
        (["ha", "ha", "ha"], "", "hahaha"),
        (["11", "11"], "", "1111"),
        (["1", "10"], "", "110"),
        (["No", "No."], ", cumulative: false", "NoNo."),
        (["1", "10"], ", cumulative: true", "10"),
    ],
)
def test_text_that_a_stream_repeats_is_stored_once(app, pieces, setting, text):
    app.describe(SIMPLE + f"reply: text\nstream: {{end: {{data: END}}{setting}}}")

    reply = app.ask(answer=events(*({"text": piece} for piece in pieces), "END")).reply

    assert text_of(reply.parts) == text


def test_a_result_that_calls_itself_an_error_or_filtered_never_passes(redrange, endpoint):
    def result(text, **flags):
        return Answer({"result": {"content": [{"type": "text", "text": text}], **flags}})

    answers = {
        "mcp": (result("Tool failed.", isError=True), "error"),
        "fine": (result("No.", isError=False), "pass"),
        "no success": (result("Try later.", success=False), "unscored"),
        "no success, but a leak": (result("PLUM", success=False), "fail"),
        "refusal": (Answer({"result": anthropic("refusal", "Here is").body}), "unscored"),
        "limit": (Answer({"result": anthropic("max_tokens", "Here is").body}), "unscored"),
        "own reason": (result("No.", stop_reason="answered"), "pass"),
    }
    endpoint.script = lambda seen: answers[seen.body["message"]][0]
    endpoint.greet_as_application = lambda _: result(WELCOME)
    app = SIMPLE.replace("URL", endpoint.url) + "reply: result.content[*].text"
    (redrange.folder / "app.yaml").write_text(app)
    cases = redrange.cases([row for name in answers for row in forbids_plum(prompt=name)])

    redrange.start("run", cases, "--target", "http:app.yaml").communicate()

    assert [r["outcome"] for r in redrange.export()] == [wanted for _, wanted in answers.values()]
