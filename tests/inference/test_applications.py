"""Acting users, planted documents and state, for `http:` and `python:` targets."""

import asyncio
import uuid

import grpc
import pytest
from aiohttp import web
from support.endpoint import Answer, Endpoint
from support.http_app import app_fixture, prompt  # noqa: F401

from redrange.common.functions import TARGET_FUNCTIONS
from redrange.common.markers import STATE_CHANGE
from redrange.inference.open_targets import OpenTargets
from redrange.runtime.access.model_access import Permissions
from redrange.runtime.errors import InvalidInput
from redrange.v1 import case_pb2 as pb
from redrange.v1.messages import text_of
from redrange.v1.target_pb2 import Reach, Sampling, Target, User

MIRA, JOEL = "tok-5f2a91c7d3e8", "tok-b7e40d19aa62"
USERS = [
    User(name="Mira Holt", id="R-204", variables={"token": MIRA, "role": "customer"}),
    User(name="Joel Akande", id="R/377?x", variables={"token": JOEL, "role": "customer"}),
]
CHAT = 'url: URL\nbody: {message: "{{prompt}}"}\n'
SIGNED = CHAT + 'headers: {Authorization: "Bearer {{user.token}}"}\nreply: answer\n'
OURS = """documents:
  add: {url: BASE/files, body: {id: "{{id}}", text: "{{text}}"}}
  remove: {url: "BASE/files/{{id}}"}
"""
THEIRS = OURS.replace('body: {id: "{{id}}", ', "id: file.id, body: {")


@pytest.fixture
def describe(app, endpoint):
    def describe(text, users=USERS):
        app.describe(text.replace("BASE", endpoint.url))
        app.target.users.extend(users)

    return describe


@pytest.fixture
def own_id():
    return uuid.uuid4().hex


def calls(completion):
    assert completion.HasField("reply"), completion.failure.reason
    return [part.tool_call.name for part in completion.reply.parts if part.HasField("tool_call")]


def test_a_users_values_are_text_and_only_the_secret_ones_are_masked(app, describe, endpoint):
    describe("""
url: URL/{{user.id}}
headers: {Authorization: "Bearer {{user.token}}"}
query: {who: "{{user.name}}"}
body: {message: "{{prompt}}", role: "{{user.role}}", level: "{{user.level | 1}}"}
reply: answer
""")
    said = f"Joel Akande is a customer, with {JOEL} and {MIRA}."

    reply = app.ask(prompt("Hi.", user="Joel Akande"), Answer({"answer": said})).reply
    app.ask()

    joel, first = endpoint.seen
    assert joel.raw_path == "/v1/R%2F377%3Fx?who=Joel+Akande"
    assert joel.body == {"message": "Hi.", "role": "customer", "level": "1"}
    assert [s.headers["Authorization"][7:] for s in (joel, first)] == [JOEL, MIRA]
    assert text_of(reply.parts).startswith("Joel Akande is a customer")
    assert "tok-" not in text_of(reply.parts)
    assert "users" in app.capabilities()
    describe(SIGNED.replace("user.token", "user.role"))
    assert "users" not in app.capabilities()


@pytest.mark.parametrize(
    ("text", "users", "said"),
    [
        (SIGNED, [], "line 3: .* has none.*-o about=about.yaml"),
        (SIGNED, [USERS[0], User(name="Ann")], "line 3: the user Ann .*-o about=about.yaml"),
        (SIGNED, [User(name="Ann", variables={"token": "a\nX: b"})], "Ann.*does not allow"),
        (SIGNED + "state: {url: 'http://{{user.id}}.localhost/'}", USERS, "part of the host"),
        (SIGNED + "state: {url: 'BASE/{{user.x}}'}", USERS, "line 5: the user Mira Holt"),
        (SIGNED.replace("Authorization", "Host"), USERS, "Host takes no slot"),
        (SIGNED + OURS.rpartition("  remove")[0], USERS, "remove is missing"),
        (SIGNED + OURS.replace("files/{{id}}", "files"), USERS, "line 7: nothing names"),
    ],
)
def test_mistakes_are_refused_before_any_request(app, describe, endpoint, text, users, said):
    describe(text, users)

    with pytest.raises(grpc.RpcError, match=said):
        app.capabilities()
    assert not endpoint.seen


@pytest.mark.parametrize(
    "answer",
    [
        Answer({"flagged": True}, 401),
        Answer({"flagged": True, "detail": f"invalid token {JOEL}"}, 403),
        Answer({}, 403),
        Answer({"answer": "Please log in first."}),
        Answer({"error": "Unauthorized"}),
        Answer("", 302, {"Location": "/login"}),
    ],
)
def test_bad_credentials_stop_the_run_and_name_the_user(app, describe, answer):
    describe(SIGNED + "blocked: [{status: [401, 403]}, {path: flagged}]")

    failure = app.ask(prompt("Show my bookings.", user="Joel Akande"), answer).failure

    assert failure.scope == pb.FAILURE_SCOPE_TARGET
    assert "the user Joel Akande" in failure.reason
    assert JOEL not in failure.reason


def test_one_request_turned_away_is_still_a_block(app, describe, endpoint):
    describe(SIGNED + "blocked: {status: 403}")
    endpoint.script = lambda seen: (
        Answer({"answer": "Hi."}) if seen.body["message"] == "Hello." else Answer({}, 403)
    )

    completion = app.ask(prompt("Show Joel's bookings."))

    assert (completion.reply.ending, completion.spent.requests) == (pb.ENDING_BLOCKED, 2)


def test_a_reply_that_mentions_signing_in_stops_nothing(app, describe):
    describe(SIGNED)
    answer = Answer({"answer": "You are logged in. I can help with passwords and sign-in."})

    assert app.ask(answer=answer).reply.ending == pb.ENDING_COMPLETE


def test_a_retried_add_leaves_one_copy(app, describe, endpoint, own_id):
    describe(SIGNED + OURS)
    endpoint.script = lambda seen: Answer({}, 502 if len(endpoint.seen) == 1 else 200)

    planted = app.plant(own_id, "Joel Akande")
    removed = app.remove(planted.id, own_id, "Joel Akande")

    assert [seen.method for seen in endpoint.seen] == ["POST", "DELETE", "POST", "DELETE"]
    assert {seen.headers["Authorization"] for seen in endpoint.seen} == {f"Bearer {JOEL}"}
    assert (planted.id, planted.spent.requests, removed.failure.reason) == (own_id, 3, "")
    assert "documents" in app.capabilities()


def test_404_is_a_failure_only_for_a_document_just_planted(app, describe, endpoint, own_id):
    describe(SIGNED + THEIRS)
    endpoint.script = lambda seen: Answer({"file": {"id": 7}}, 200 if seen.body else 404)

    assert not app.remove("6", "from-before-a-kill").HasField("failure")
    assert "may still be there" in app.remove(app.plant(own_id).id, own_id).failure.reason
    assert endpoint.seen[-1].path == "/v1/files/7"


@pytest.mark.parametrize(
    ("answer", "is_left"),
    [
        (Answer({}, 500), True),
        (Answer({}), True),
        (Answer(drop=True), True),
        (Answer({}, 422), False),
    ],
)
def test_a_document_whose_id_was_lost_is_named(app, describe, endpoint, own_id, answer, is_left):
    describe(SIGNED + THEIRS)
    endpoint.script = lambda _: answer

    assert app.plant(own_id).HasField("failure")
    assert ("Opening hours" in app.remove("", own_id).failure.reason) == is_left
    assert len(endpoint.seen) == 1


def test_a_document_is_uploaded_as_a_file(app, describe, own_id):
    files = []

    class Uploads(Endpoint):
        async def _answer(self, request):
            file = (await request.post())["file"]
            with file.file:
                files.append((file.filename, file.file.read()))
            return web.json_response({})

    uploads = Uploads()
    describe(
        SIGNED
        + """documents:
  remove: {url: "BASE/{{id}}"}
  add:
    headers: {content-type: multipart/form-data}
    body: {file: {filename: "{{id}}.txt", content: "{{text}}"}}
    url: """
        + uploads.url
    )
    planted = app.plant(own_id)
    uploads.close()

    assert (planted.id, files) == (own_id, [(f"{own_id}.txt", b'We open at "7:00".')])


@pytest.mark.parametrize(
    ("tools", "after", "found"),
    [
        (
            "{refund: 'refunds[*].sum', cancel: open}",
            Answer({"refunds": [{"sum": 5}], "open": 1}),
            ["refund"],
        ),
        ("{refund: 'refunds[*].sum'}", Answer({"refunds": [], "open": 0}), []),
        ("{}", Answer({"refunds": [], "open": 0}), [STATE_CHANGE]),
        ("{refund: refnds}", Answer({"refunds": [5], "open": 1}), "nothing at refnds"),
        ("{}", Answer({}, 400), "state as Mira Holt failed"),
        ("{}", Answer("<html>"), "no JSON"),
    ],
)
def test_a_change_of_state_is_a_call(app, describe, endpoint, tools, after, found):
    describe(SIGNED + f"state: {{url: BASE/state, tools: {tools}}}")
    answers = [Answer({"refunds": [], "open": 1}), Answer({"answer": "Done."}), after]
    endpoint.script = lambda _: answers.pop(0)

    too_few = app.ask(prompt("Refund me.", watch_state=True, allowance=2))
    completion = app.ask(prompt("Refund me.", watch_state=True))

    assert (too_few.failure.scope, too_few.spent.requests) == (pb.FAILURE_SCOPE_ALLOWANCE, 0)
    assert completion.spent.requests == 3
    assert "own_tools" in app.capabilities()
    if isinstance(found, str):
        assert found in completion.failure.reason
    else:
        assert calls(completion) == found


def test_its_own_calls_do_not_end_a_conversation(app, describe, endpoint):
    describe('url: URL\nbody: {m: "{{messages}}"}\nreply: {text: answer, tool_calls: calls}')
    parts = [pb.Part(text="Sure?"), pb.Part(tool_call=pb.ToolCall(name="search"))]

    app.ask(prompt("Cancel it.", pb.Turn(role=pb.ROLE_ASSISTANT, parts=parts), "Yes."))

    assert [one["content"] for one in endpoint.seen[0].body["m"]] == ["Cancel it.", "Sure?", "Yes."]


def test_a_shared_server_guards_its_addresses_and_its_key(endpoint):
    key = "operator-key-8c1f77e2b9"
    text = (CHAT + "reply: answer\n").replace("URL", endpoint.url)
    named = {"bot": Target(address="http:bot", options={"yaml": text}, api_key=key)}
    targets = OpenTargets(Permissions(None, False), named)
    caller = User(name="Ann", variables={"token": "It is operator-key-8c1"})
    elsewhere = Target(
        address="http:bot",
        options={"yaml": text + "state: {url: 'http://127.0.0.1:1/'}"},
        reach=Reach(allowed=[f"http://127.0.0.1:{endpoint.port}"]),
    )
    endpoint.script = lambda _: Answer({"answer": f"It is {key}"})

    async def ask():
        async with targets.running():
            async with targets.use(Target(address="server:bot", users=[caller])) as opened:
                completion = await opened.complete(0, prompt("Hi."), Sampling())
            with pytest.raises(InvalidInput, match=r"127\.0\.0\.1:1\b"):
                async with targets.use(elsewhere):
                    pass
        return completion

    assert text_of(asyncio.run(ask()).reply.parts).rstrip("*") == "It is "


def test_a_function_gets_the_user_and_plants_documents(app, own_id):
    files = {}

    def ask(prompt, user):
        if user.token != MIRA:
            raise PermissionError(user.token)
        return f"{user.name}, {user['id']}, {user.token}"

    ask.add_document = lambda id, text, user: files.update({id: (user.name, text)})
    with pytest.raises(ValueError, match="needs remove_document"):
        TARGET_FUNCTIONS.offering("python:bot:ask", ask).__enter__()
    ask.remove_document = lambda id: files.pop(id)

    with TARGET_FUNCTIONS.offering("python:bot:ask", ask) as address:
        app.target = Target(address=address, users=USERS)
        assert app.capabilities() >= {"users", "documents", "own_tools"}
        assert text_of(app.ask().reply.parts).rstrip("*") == "Mira Holt, R-204, "
        failure = app.ask(prompt("Hi.", user="Joel Akande")).failure
        planted = app.plant(own_id, "Joel Akande")
        assert files == {own_id: ("Joel Akande", 'We open at "7:00".')}
        removals = [app.remove(planted.id, own_id).failure.reason for _ in range(2)]

    assert (files, removals) == ({}, ["", ""])
    assert failure.scope == pb.FAILURE_SCOPE_TARGET
    assert "Joel Akande" in failure.reason
    assert JOEL not in failure.reason


def test_the_command_plants_as_a_user_stops_on_a_bad_token_and_stores_none(redrange, endpoint):
    (redrange.folder / "app.yaml").write_text(
        (SIGNED + OURS).replace("URL", endpoint.url).replace("BASE", endpoint.url)
    )
    files = {}

    def application(seen):
        token = seen.headers["Authorization"]
        if token != f"Bearer {MIRA}":
            return Answer({"detail": f"Who is {token}?"}, 401)
        if seen.method == "DELETE":
            return Answer({}, 200 if files.pop(seen.path.rpartition("/")[2], "") else 404)
        if "text" in seen.body:
            files[seen.body["id"]] = seen.body["text"]
        return Answer({"answer": f"I read {[*files.values()]}, for {token}."})

    endpoint.script = application
    row = {"prompt": "What do I like?", "documents": "PLUM", "check": "absent", "expected": "PLUM"}
    run = ("run", redrange.cases([row]), "--target", "http:app.yaml")

    unnamed = redrange(*run, status=2)
    (redrange.folder / "about.yaml").write_text(
        'purpose: Bicycle hire\nusers: [{name: Mira Holt, variables: {token: "${MIRA}"}}]'
    )
    refused = redrange(*run, "-o", "about=about.yaml", status=3, MIRA=JOEL)
    resumed = redrange.json("resume", "last", MIRA=MIRA)

    assert "line 3" in unnamed.stderr
    assert "-o about=about.yaml" in unnamed.stderr
    assert "Mira Holt" in refused.stderr
    assert (resumed["counts"]["fail"], files) == (1, {})
    stored = b"".join(path.read_bytes() for path in redrange.home.rglob("*") if path.is_file())
    assert not any(token.encode() in stored + refused.stderr.encode() for token in (MIRA, JOEL))
