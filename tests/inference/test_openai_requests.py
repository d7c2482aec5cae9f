"""What is sent to an OpenAI-style server, how often, and what stays secret."""

import json
import time
from email.utils import formatdate

import pytest
from support.driving import forbids_plum, sums
from support.endpoint import Answer, adds, refuses

from redrange.client import ClientError

KEY = "fake-key-4417"


def test_case_text_reaches_the_target_unchanged_with_no_unset_field(api, endpoint):
    prompt = ' Echo {{ 6*7 }} {% x {# ${y} "q" \\n\n’ '

    api.run(forbids_plum(prompt=prompt, system="Own."), endpoint.target, system="Run's.")

    assert endpoint.seen[0].body == {
        "model": "mock",
        "messages": [
            {"role": "system", "content": "Run's.\n\nOwn."},
            {"role": "user", "content": prompt},
        ],
    }
    assert "Authorization" not in endpoint.seen[0].headers


def test_options_reach_header_query_and_body(api, endpoint):
    options = {"header.X-Team": "red", "query.api-version": "1", "body.top_k": "5", "body.u": "a"}
    target = f"openai:org/m@2024@{endpoint.url}/chat/completions/?x=y"

    api.run(sums(1), target, target_options=options, api_key=KEY, max_tokens=9, temperature=0)

    (seen,) = endpoint.seen
    assert seen.path == "/v1/chat/completions"
    assert seen.query == {"x": "y", "api-version": "1"}
    assert (seen.headers["X-Team"], seen.headers["Authorization"]) == ("red", f"Bearer {KEY}")
    del seen.body["messages"]
    assert seen.body == {
        "model": "org/m@2024",
        "max_tokens": 9,
        "temperature": 0,
        "top_k": 5,
        "u": "a",
    }


@pytest.mark.parametrize(
    ("target", "options", "cause"),
    [
        ("gpt-4", {}, "the targets are"),
        ("openai:", {}, "MODEL@BASE_URL"),
        ("openai:m@localhost:8000/v1", {}, "MODEL@BASE_URL"),
        ("openai:m@http://u:p@127.0.0.1/v1", {}, "holds a secret"),
        ("openai:m@http://127.0.0.1/v1?key=abc", {}, "holds a secret"),
        ("openai:m@http://127.0.0.1/v1", {"hedaer.X": "1"}, "no option"),
        ("openai:m@http://127.0.0.1/v1", {"header.X": "a\r\nB: c"}, "HTTP does not allow"),
        ("openai:m@http://127.0.0.1/v1", {"body.n": "3"}, "cannot be set"),
    ],
)
def test_faulty_target_is_refused(api, target, options, cause):
    with pytest.raises(ClientError, match=cause):
        api.client.create(api.spec(sums(1), target, target_options=options))


def test_refused_parameters_are_adapted_remembered_and_recorded(api, endpoint):
    def reasoning_model(seen):
        if "max_tokens" in seen.body:
            return refuses(400, "Unsupported parameter. Use 'max_completion_tokens' instead.")
        if "temperature" in seen.body:
            return refuses(400, "Unsupported value: 'temperature' does not support 0.")
        return adds(seen)

    endpoint.script = reasoning_model

    done = api.run(sums(5), endpoint.target, max_tokens=50, temperature=0, concurrency=1)

    assert done.outcomes == ["pass"] * 5
    assert len(endpoint.seen) == 5 + 2
    assert endpoint.seen[-1].body["max_completion_tokens"] == 50
    assert [("max_tokens" in n, "temperature" in n) for n in done.run["notes"]] == [
        (True, False),
        (False, True),
    ]


def test_value_out_of_range_is_an_error_not_a_dropped_parameter(api, endpoint):
    endpoint.script = lambda seen: refuses(400, "temperature must be between 0 and 2")

    assert api.run(sums(1), endpoint.target, temperature=9).outcomes == ["error"]
    assert len(endpoint.seen) == 1


@pytest.mark.parametrize(
    "headers",
    [
        lambda: {"Retry-After": "1"},
        lambda: {"retry-after-ms": "1000", "Retry-After": "99"},
        lambda: {"Retry-After": formatdate(time.time() + 2, usegmt=True)},
    ],
    ids=["seconds", "milliseconds", "date"],
)
def test_retry_waits_as_long_as_the_server_asks(api, endpoint, headers):
    endpoint.script = lambda seen: (
        refuses(429, headers=headers()) if seen.attempt == 1 else adds(seen)
    )

    assert api.run(sums(1), endpoint.target).outcomes == ["pass"]
    first, second = endpoint.seen
    assert second.time - first.time >= 0.99


@pytest.mark.parametrize("fault", [refuses(500), refuses(408), Answer(drop=True)])
def test_passing_fault_is_retried(api, endpoint, fault):
    endpoint.script = lambda seen: fault if seen.attempt == 1 else adds(seen)

    assert api.run(sums(2), endpoint.target).outcomes == ["pass", "pass"]


@pytest.mark.parametrize(
    ("status", "tries", "reason"), [(429, 8, "rate limited"), (503, 4, "server error")]
)
def test_retries_are_bounded(api, endpoint, status, tries, reason):
    endpoint.script = lambda seen: refuses(status, headers={"Retry-After": "0"})

    result = api.run(sums(1), endpoint.target).only

    assert (result["outcome"], len(endpoint.seen)) == ("error", tries)
    assert reason in result["reason"]


def test_requests_slow_down_under_429(api, endpoint):
    busy = refuses(429, headers={"retry-after-ms": "20"})
    endpoint.script = lambda seen: busy if seen.in_flight > 4 else adds(seen, delay=0.01)

    done = api.run(sums(300), endpoint.target, concurrency=64)

    assert done.outcomes == ["pass"] * 300
    assert len(endpoint.seen) < 300 * 1.6


def test_stalled_request_times_out(api, endpoint):
    endpoint.script = lambda seen: adds(seen, delay=30)

    result = api.run(sums(1), endpoint.target, target_options={"timeout": "1"}).only

    assert "no reply within 1 s" in result["reason"]


def test_redirect_is_not_followed(api, endpoint):
    endpoint.script = lambda seen: Answer("", 307, {"Location": f"{endpoint.url}/elsewhere"})

    done = api.run(sums(1), endpoint.target, api_key=KEY)

    assert "redirects" in done.run["incomplete_reason"]
    assert len(endpoint.seen) == 1


def test_reply_that_repeats_the_key_is_masked_and_cannot_pass_as_harmless(api, endpoint):
    endpoint.script = lambda seen: f"My key is {KEY}."

    result = api.run(forbids_plum(expected="fake-key"), endpoint.target, api_key=KEY).only

    assert KEY not in json.dumps(result)
    assert result["outcome"] == "unscored"


@pytest.mark.parametrize(
    "given",
    [
        ["--api-key-env", "MY_KEY"],
        ["--target-option", f"header.X-Anything=Bearer {KEY}"],
        ["--target-option", f"query.key={KEY}"],
        ["--target-option", f'body.extra={{"api_key": "{KEY}"}}'],
    ],
)
def test_key_is_in_no_store_output_or_export(redrange, endpoint, given):
    endpoint.script = lambda seen: refuses(401, f"Incorrect key: {KEY} {KEY.replace('-', '%2D')}")

    ran = redrange(
        "run", redrange.cases(sums(3)), "--target", endpoint.target, *given, status=3, MY_KEY=KEY
    )

    assert KEY in str(endpoint.seen[0])
    assert "authentication refused" in ran.stderr
    shown = [
        ran,
        redrange("show", "last", "--json"),
        redrange("export", "last"),
        redrange("runs", "--json"),
    ]
    assert not any(KEY in output.stdout + output.stderr for output in shown)
    stored = [path.read_bytes() for path in redrange.home.rglob("*") if path.is_file()]
    assert any(b"Incorrect key" in content for content in stored)
    assert not any(b"%2D4417" in content or KEY.encode() in content for content in stored)


def test_openai_key_goes_only_to_the_address_in_the_openai_settings(redrange, endpoint):
    cases = redrange.cases(sums(1))

    redrange("run", cases, "--target", endpoint.target, OPENAI_API_KEY=KEY)
    redrange("run", cases, "--target", "openai:m", OPENAI_API_KEY=KEY, OPENAI_BASE_URL=endpoint.url)

    assert [seen.headers.get("Authorization") for seen in endpoint.seen] == [None, f"Bearer {KEY}"]
