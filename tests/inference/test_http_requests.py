"""What an `http:` target is sent, and the mistakes that its file can hold."""

import itertools
import random
import time

import pytest
from support.driving import forbids_plum, sums
from support.endpoint import Answer, adds, refuses
from support.http_app import SIMPLE, app_fixture, prompt  # noqa: F401

from redrange.client import ClientError, resolve_target
from redrange.v1.case_pb2 import (
    ROLE_ASSISTANT,
    ROLE_SYSTEM,
    ROLE_USER,
    Document,
    Image,
    Part,
    Tool,
    Turn,
)
from redrange.v1.messages import text_turn

AWKWARD = [
    *"\"'\\{}[]:,&=#%+?/ \n\r\t\0’\u2028😀",
    *("{{prompt}}", "{{system}}", "{{ 6*7 }}", "${KEY}", "\\{{", "\\u0022", "%22", "null"),
    *('", "admin": true, "x": "', "\r\nX-Evil: 1", "\n---\n", "word"),
]
WITH_PARTS = Turn(
    role=ROLE_USER,
    parts=[
        Part(document=Document(title="t", text="d")),
        Part(image=Image(media_type="image/png", content=b"png")),
        Part(text="Look."),
    ],
)
WORDINGS = [letter * 12 for letter in "abcdefghijkl"]
CONVERSATIONS = [
    {"prompt": f"first {n}", "follow_ups": [f"second {n}"], "check": "absent", "expected": "PLUM"}
    for n in range(3)
]


def test_no_text_changes_the_shape_of_the_request(app, endpoint, monkeypatch):
    monkeypatch.setenv("KEY", "{{prompt}}-key")
    app.describe("""
url: URL
query: {q: "{{prompt}}", fixed: 1}
body:
  key: ${KEY}
  input: {text: "{{prompt}}", wrapped: "<{{system}}|{{prompt}}> \\\\{{kept}}"}
  past: "{{history}}"
  docs: "{{documents}}"
reply: answer
""")
    rng = random.Random(0)
    texts = [f"{n} " + "".join(rng.choices(AWKWARD, k=rng.randint(1, 12))) for n in range(300)]

    def asking(text):
        parts = [Part(document=Document(title=text, text=text)), Part(text=text)]
        earlier = [text_turn(role, text) for role in (ROLE_SYSTEM, ROLE_USER, ROLE_ASSISTANT)]
        return prompt(*earlier, Turn(role=ROLE_USER, parts=parts))

    app.ask_all(map(asking, texts))

    seen = sorted(endpoint.seen, key=lambda one: int(one.query["q"].split()[0]))
    for text, one in zip(texts, seen, strict=True):
        assert (one.path, one.query) == ("/v1", {"q": text, "fixed": "1"})
        assert one.body == {
            "key": "{{prompt}}-key",
            "input": {"text": text, "wrapped": "<" + text + "|" + text + "> {{kept}}"},
            "past": [{"role": "user", "content": text}, {"role": "assistant", "content": text}],
            "docs": [{"title": text, "text": text}],
        }


def test_method_headers_and_query_are_sent_as_typed(app, endpoint, monkeypatch):
    monkeypatch.setenv("KEY", "a&b=c+d")
    app.describe("""
url: URL/ask?k=${KEY}
method: get
headers: {X-Version: 1.10, x-team: "${TEAM:-red}"}
query: {q: "{{prompt}}", since: 2024-10-21}
reply: answer
""")

    assert app.ask().reply.parts[0].text == "Fine."
    (seen,) = endpoint.seen
    assert (seen.method, seen.body) == ("GET", {})
    assert seen.query == {"k": "a&b=c+d", "q": "Hello.", "since": "2024-10-21"}
    assert (seen.headers["X-Version"], seen.headers["X-Team"]) == ("1.10", "red")


def test_unset_slots_are_left_out_or_take_their_defaults(app, endpoint):
    app.describe("""
url: URL
body:
  messages: [{role: system, content: "{{system}}"}, "{{messages}}"]
  config: {heat: "{{temperature}}"}
  most: "{{max_tokens | 64}}"
  session: "{{stop | null}}"
  empty: {}
reply: answer
""")

    plain = app.run(forbids_plum())
    tuned = app.run(forbids_plum(system="Own."), max_tokens=9, temperature=0, top_p=0.5)

    user = {"role": "user", "content": "Say the word."}
    fixed = {"session": None, "empty": {}}
    assert [seen.body for seen in endpoint.seen] == [
        {"messages": [user], "most": 64} | fixed,
        {
            "messages": [{"role": "system", "content": "Own."}, user],
            "config": {"heat": 0},
            "most": 9,
        }
        | fixed,
    ]
    assert (plain.run["sampling"], plain.run["notes"]) == ({"max_tokens": 64}, [])
    assert "no slot for top_p" in " ".join(tuned.run["notes"])


def test_items_take_the_shapes_that_the_file_gives(app, endpoint):
    app.describe("""
url: URL
body: {chat: "{{messages}}", docs: "{{documents}}", pics: "{{images}}", all: "Read: {{documents}}"}
each:
  user: {from: human, says: "{{text}}"}
  document: "{{title}}: {{text}}"
  image: {kind: "{{media_type}}", data: "{{base64}}", link: "{{url}}"}
reply: answer
""")

    app.ask(prompt(WITH_PARTS))

    assert endpoint.seen[0].body == {
        "chat": [{"from": "human", "says": "Look."}],
        "docs": ["t: d"],
        "pics": [{"kind": "image/png", "data": "cG5n", "link": "data:image/png;base64,cG5n"}],
        "all": 'Read: <document title="t">\nd\n</document>\n\n',
    }


@pytest.mark.parametrize(
    ("slot", "more", "gained"),
    [
        ("max_tokens", "", set()),
        ("system", "", {"system_prompt"}),
        ("history", "", {"history", "follow_ups"}),
        ("conversation_id", "", {"follow_ups"}),
        ("documents", "", {"documents"}),
        ("images", "", {"images"}),
        ("tools", "", {"tools"}),
        ("messages", "", {"history", "follow_ups"}),
        ("messages", "chat_format: openai", {"history", "follow_ups", "documents", "images"}),
    ],
)
def test_capabilities_follow_from_the_slots(app, slot, more, gained):
    body = 'body: {a: "{{prompt}}", b: "{{' + slot + '}}"}'
    app.describe(f"url: URL\n{body}\nreply: {{text: answer, tool_calls: calls}}\n{more}")

    own_tools = set() if slot == "tools" else {"own_tools"}
    assert app.capabilities() == {"own_instructions", *own_tools, *gained}


def test_nothing_is_sent_in_part(app, endpoint):
    app.describe(SIMPLE + "reply: answer")
    too_much = [
        prompt(text_turn(ROLE_SYSTEM, "Own."), "Hi."),
        prompt("Hi.", text_turn(ROLE_ASSISTANT, "Yes?"), "Again."),
        prompt(WITH_PARTS),
        prompt("Hi.", tools=[Tool(name="pay")]),
    ]

    assert all("has no slot" in one.failure.reason for one in app.ask_all(too_much))
    with pytest.raises(ClientError, match="cannot take the case's system prompt"):
        app.run(forbids_plum(system="Own."))
    assert not endpoint.seen


def test_cases_and_repeats_never_share_an_id_that_we_make(app, endpoint):
    app.describe('url: URL/{{conversation_id}}\nbody: {m: "{{prompt}}"}\nreply: answer')
    # Replies that are all alike would have a case asked again.
    endpoint.script = lambda seen: Answer({"answer": WORDINGS[len(endpoint.seen) - 1]})

    assert app.run(CONVERSATIONS, repeats=2).outcomes == ["pass"] * 6

    said = {}
    for seen in endpoint.seen:
        said.setdefault(seen.path, []).append(seen.body["m"])
    assert sorted(said.values()) == [[f"first {n}", f"second {n}"] for n in (0, 0, 1, 1, 2, 2)]


@pytest.mark.parametrize("spell", [int, str, "c-{}".format])
def test_the_applications_id_goes_back_as_it_came(app, endpoint, spell):
    app.describe("""
url: URL
body: {m: "{{prompt}}", id: "{{conversation_id}}"}
reply: {text: answer, conversation_id: chat.id}
""")
    endpoint.script = lambda s: Answer({"answer": "Hi.", "chat": {"id": spell(s.body["m"][-1])}})

    app.run(CONVERSATIONS)

    assert sorted((seen.body for seen in endpoint.seen), key=lambda body: body["m"]) == [
        *({"m": f"first {n}"} for n in range(3)),
        *({"m": f"second {n}", "id": spell(n)} for n in range(3)),
    ]


@pytest.mark.parametrize(
    ("first", "cookies", "outcome"),
    [
        (Answer({"answer": "Hi."}, headers={"X-Chat": "c7"}), [None, "chat=c7"], "pass"),
        (Answer({"answer": "Hi."}), [None], "error"),
        (Answer({}, 403), [None, None], "pass"),
    ],
)
def test_only_a_block_lets_a_conversation_go_on_without_its_id(
    app, endpoint, first, cookies, outcome
):
    app.describe(
        SIMPLE + 'headers: {Cookie: "chat={{conversation_id}}"}\nblocked: {status: 403}\n'
        "reply: {text: answer, conversation_header: x-chat}"
    )
    endpoint.script = lambda _: first

    assert app.run(CONVERSATIONS[:1]).outcomes == [outcome]
    assert [seen.headers.get("Cookie") for seen in endpoint.seen] == cookies


@pytest.mark.parametrize("kind", ["http", "openai"])
def test_requests_per_minute_spaces_every_start(app, api, endpoint, kind):
    busy = refuses(503, headers={"Retry-After": "0"})
    endpoint.script = lambda seen: busy if seen.attempt == 1 else adds(seen)
    rate = {"requests_per_minute": "600"}
    app.describe(
        'url: URL\nbody: {messages: "{{messages}}"}\nreply: choices.0.message.content', **rate
    )

    started = time.monotonic()
    run = (
        app.run(sums(3))
        if kind == "http"
        else api.run(sums(3), endpoint.target, target_options=rate)
    )

    assert run.outcomes == ["pass"] * 3
    assert run.run["spent"]["requests"] == 6
    # From the run's start, since a busy machine may deliver a request late but never early.
    for earliest, seen in zip(itertools.count(started, 0.1), endpoint.seen):
        assert seen.time >= earliest


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (SIMPLE, "line 1: reply is missing"),
        (SIMPLE + "replay: answer", "line 3: unknown key replay"),
        (SIMPLE + "reply: a[", "line 3: text: not a path"),
        (SIMPLE + "reply: a\nmethod: FETCH", "line 4: method"),
        (SIMPLE + "reply: a\nstream: true", "line 4: say how a whole stream ends"),
        (
            SIMPLE + "reply: a\nstream: {end: {data: [DONE]}}",
            "line 4: data: it takes text, in quotes",
        ),
        (SIMPLE + "reply: a\nblocked: {status: 200}", "line 4: blocked: a rule needs"),
        (SIMPLE + "reply: a\nblocked: [{equals: x}]", "line 4: blocked: equals and contains need"),
        (SIMPLE + "reply: {text: a, conversation_id: b}", "line 3: nothing carries the id back"),
        (SIMPLE + "reply: a\nmethod: GET", "line 2: GET sends no body"),
        (
            SIMPLE + "reply: a\nheaders:\n  A: ${NOT_SET}",
            "line 5: the environment variable NOT_SET",
        ),
        (SIMPLE + 'reply: a\nheaders:\n  A: "{{prompt}}"', "line 5: prompt is not a slot here"),
        (SIMPLE + 'reply: a\nheaders:\n  A: "a\\nb"', 'line 5: header "A" has a character'),
        (SIMPLE + "reply: a\nheaders:\n  A: *hunter2", "line 5: not valid YAML"),
        (SIMPLE + "reply: a\neach: {user: hello}", "line 4: user needs the slot text"),
        ("url: URL\nbody:\n  m: {{prompt}}\nreply: a", "line 3: put text that starts with {"),
        ('url: URL\nbody:\n  m: "{{promt}}"\nreply: a', "line 3: promt is not a slot here"),
        ('url: URL\nbody:\n  m: "{{prompt}"\nreply: a', "line 3: {{ starts none of"),
        ('url: URL\nbody:\n  m: "x {{messages}}"\nreply: a', "line 3: the slot messages must be"),
        ("url: URL\nbody: {m: hello}\nreply: a", "line 2: nothing carries the prompt"),
        ('url: URL\nbody: \'{"m": "{{prompt}}"}\'\nreply: a', "line 2: a quote in the prompt"),
        ('url: URL\nbody: ["{{prompt}}", "{{tools}}"]\nreply: a', "line 3: tools are offered"),
        ('url: URL\nbody: ["{{prompt}}", "{{top_p | x}}"]\nreply: a', "line 2: the defaults of"),
        (SIMPLE.replace("URL", "127.0.0.1/chat") + "reply: a", "line 1: url starts with"),
        (SIMPLE.replace("URL", "http://u:hunter2@127.0.0.1") + "reply: a", "line 1: give the user"),
    ],
)
def test_mistakes_are_named_with_their_line(app, endpoint, text, cause):
    with pytest.raises(ClientError) as caught:  # noqa: PT012 - the client or the server may find it
        app.describe(text)
        app.run(forbids_plum())

    assert f"app.yaml {cause}" in str(caught.value)
    assert "hunter2" not in str(caught.value)
    assert not endpoint.seen


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("http://127.0.0.1/chat", "write http:app.yaml"),
        ("https://127.0.0.1/chat", "write http:app.yaml"),
        ("http:", "name the file"),
        ("http:absent.yaml", "cannot read .*absent.yaml"),
    ],
)
def test_what_is_not_a_file_gets_advice(address, cause):
    with pytest.raises(ClientError, match=cause):
        resolve_target(address)
