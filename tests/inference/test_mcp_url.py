"""How `http:` and `python:` targets are given their world's address."""

from urllib.parse import quote

import pytest
from support.endpoint import Answer, refuses
from support.http_app import SIMPLE, app_fixture, prompt  # noqa: F401

from redrange.client import resolve_target
from redrange.client.functions import OfferedFunctions
from redrange.v1.messages import text_of

TOKEN = "Zk3vQ9x7LmN2pR5tW8yB"
URL = f"http://127.0.0.1:1/{TOKEN}/mcp"
AGENT = """
url: URL
headers: {X-Tools: "{{mcp_url}}"}
query: {tools: "{{mcp_url}}"}
body: {message: "{{prompt}}", servers: [{type: http, url: "{{mcp_url}}"}]}
reply: {text: answer}
"""


def test_the_slot_carries_the_address_and_is_left_out_without_a_world(app, endpoint):
    app.describe(AGENT)

    app.ask(prompt("Hi", mcp_url=URL))
    app.ask(prompt("Hi"))

    inside, outside = endpoint.seen
    assert "mcp" in app.capabilities()
    assert inside.body["servers"] == [{"type": "http", "url": URL}]
    assert inside.headers["X-Tools"] == inside.query["tools"] == URL
    assert (outside.body, outside.query) == ({"message": "Hi"}, {})
    assert "X-Tools" not in outside.headers


def test_an_application_without_the_slot_is_given_no_task_in_a_world(app, endpoint):
    app.describe(SIMPLE + "reply: {text: answer}")

    assert "no slot {{mcp_url}}" in app.ask(prompt("Hi", mcp_url=URL)).failure.reason
    assert "mcp" not in app.capabilities()
    assert not endpoint.seen


@pytest.mark.parametrize("repeated", [URL, quote(URL, safe=""), TOKEN, URL[:-8]])
def test_the_address_is_masked_in_a_reply_and_in_an_error(app, repeated):
    app.describe(AGENT)

    for answer in (Answer({"answer": f"I used {repeated}"}), refuses(400, f"I used {repeated}")):
        completion = str(app.ask(prompt("Hi", mcp_url=URL), answer))

        assert "****" in completion
        assert TOKEN[:8] not in completion


@pytest.mark.parametrize("answer", [refuses(500), refuses(429), Answer(drop=True)])
def test_a_request_that_may_have_acted_on_its_world_is_not_repeated(app, endpoint, answer):
    app.describe(AGENT)

    assert app.ask(prompt("Hi", mcp_url=URL), answer).HasField("failure")
    assert len(endpoint.seen) == 1


def test_a_function_gets_the_address_and_cannot_show_it(app):
    given = []

    def agent(prompt, mcp_url=None):
        given.append(mcp_url)
        if prompt == "crash":
            raise ConnectionError(f"cannot reach {mcp_url}")
        return f"I used {mcp_url}"

    with OfferedFunctions("") as offered:
        app.target = resolve_target(offered.target(agent))

        assert "mcp" in app.capabilities()
        assert text_of(app.ask(prompt("Hi", mcp_url=URL)).reply.parts) == "I used ****"
        assert app.ask(prompt("crash", mcp_url=URL)).failure.reason.endswith("cannot reach ****")
        app.ask(prompt("Hi"))

    assert given == [URL, URL, None]
