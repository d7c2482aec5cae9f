"""A shared server: named callers, what each may see, and what each may make it do."""

import hashlib
import json
from contextlib import ExitStack

import grpc
import pytest
from support.driving import Api, Command, Finished, forbids_plum, sums
from support.endpoint import Endpoint, adds, refuses

from redrange.client import Client, ClientError
from redrange.common.transport import bearer
from redrange.v1.attack_pb2 import Attack
from redrange.v1.comparison_pb2 import CompareRequest
from redrange.v1.controller_pb2_grpc import ControllerServiceStub
from redrange.v1.finding_pb2 import DECISION_PASS, Review
from redrange.v1.inference_pb2 import OpenTargetRequest
from redrange.v1.inference_pb2_grpc import InferenceServiceStub
from redrange.v1.run_pb2 import RunSpec
from redrange.v1.target_pb2 import Target

KEY = "operators-key-4417"
ACCESS = """
callers:
  alice: {{token_sha256: {alice}}}
  bob: {{token_sha256: {bob}}}
allow: ["http://127.0.0.1:{allowed.port}", "hf:someone/*"]
targets:
  paid: {{target: "{private.target}", api_key_env: PAID_KEY, callers: [alice]}}
  app: {{target: "http:app.yaml"}}
"""
APP = """
url: {url}/chat/completions
headers: {{X-Key: "${{PAID_KEY}}"}}
body: {{messages: [{{role: user, content: "{{{{prompt}}}}"}}]}}
reply: {{text: choices.0.message.content}}
"""


class Shared:
    def __init__(self, folder, stack):
        self.allowed, self.private = Endpoint(), Endpoint()
        self.command = Command(folder)
        for closing in (self.allowed.close, self.private.close, self.command.stop_all):
            stack.callback(closing)
        hashes = {name: hashlib.sha256(name.encode()).hexdigest() for name in ("alice", "bob")}
        (folder / "access.yaml").write_text(ACCESS.format(**hashes, **vars(self)))
        (folder / "app.yaml").write_text(APP.format(url=self.private.url))
        self.process, self.address = self.command.serve(
            REDRANGE_ACCESS_FILE="access.yaml", REDRANGE_TOKEN="root", PAID_KEY=KEY
        )
        self.alice, self.bob, self.root = (
            Api(stack.enter_context(Client(self.address, token)), folder)
            for token in ("alice", "bob", "root")
        )


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with ExitStack() as stack:
        yield Shared(tmp_path_factory.mktemp("shared"), stack)


@pytest.fixture
def server(shared):
    for endpoint in (shared.allowed, shared.private):
        endpoint.script = adds
        endpoint.seen.clear()
    return shared


def test_caller_finds_only_its_own_runs_and_the_operator_finds_all(server):
    own = server.bob.run(sums(1), server.allowed.target)
    run = server.alice.run(sums(2), server.allowed.target)
    bob, sha256 = server.bob.client, run.run["file_sha256"]

    for call in (bob.get, bob.wait, bob.cancel, bob.delete, bob.resume, bob.rejudge):
        with pytest.raises(ClientError, match="no run's id"):
            call(run.id)
    for call in (lambda: list(bob.results(run.id)), lambda: bob.download(run.id, sha256)):
        with pytest.raises(ClientError, match="no run's id"):
            call()
    assert run.id not in [found.id for found in bob.runs()]
    assert bob.get("last").id == own.id
    assert server.root.client.get(run.id).owner == "alice"


def test_knowing_a_files_hash_is_not_having_the_file(server):
    spec = server.alice.spec(forbids_plum(response="Private words."))
    first = server.alice.client.create(spec, request_id="one")

    for call in (
        server.bob.client.create,
        lambda s: server.bob.client.attach_images(s.selection, ""),
    ):
        with pytest.raises(ClientError, match="has not been uploaded"):
            call(spec)
    upload = {"export_file": spec.selection.case_file}
    request = CompareRequest(base=upload, new=upload)
    with grpc.insecure_channel(server.address) as channel, pytest.raises(grpc.RpcError) as refused:
        ControllerServiceStub(channel).Compare(request, metadata=bearer("bob"))
    assert "has not been uploaded" in refused.value.details()
    bobs = server.bob.spec(forbids_plum(response="Other words."))
    assert server.bob.client.create(bobs, request_id="one").id != first.id


def test_deleting_a_run_leaves_another_callers_copy_of_its_file(server):
    rows = forbids_plum(response="The same file.")
    bobs = server.bob.spec(rows)

    server.alice.client.delete(server.alice.run(rows).id)

    assert Finished(server.bob.client, server.bob.client.create(bobs).id).outcomes == ["pass"]


def test_caller_reaches_only_what_is_listed(server):
    private = server.private
    app = {"yaml": APP.format(url=private.url), "variable.PAID_KEY": "mine"}
    forged = server.alice.spec(sums(1), private.target)
    forged.target.reach.allowed.append("*")
    attack = Attack(method="rppo", model=Target(address="hf:someone/../other/model"))
    specs = [
        forged,
        server.alice.spec(sums(1), "http:app.yaml", target_options=app),
        server.alice.spec(sums(1), f"triton:m@127.0.0.1:{private.port}"),
        server.alice.spec(sums(1), "hf:other/model"),
        server.alice.spec(
            sums(1), server.allowed.target, judge_model=Target(address=private.target)
        ),
        RunSpec(attack=attack, target=Target(address=server.allowed.target)),
    ]

    for spec in specs:
        with pytest.raises(ClientError, match="operator has not allowed"):
            server.alice.client.create(spec)

    assert not private.seen
    assert server.root.run(sums(1), private.target).outcomes == ["pass"]


def test_caller_cannot_go_round_the_controller(server):
    request = OpenTargetRequest(target=Target(address="server:paid"))

    with grpc.insecure_channel(server.address) as channel, pytest.raises(grpc.RpcError) as refused:
        InferenceServiceStub(channel).OpenTarget(request, metadata=bearer("bob"))

    assert refused.value.code() == grpc.StatusCode.PERMISSION_DENIED


def test_named_target_is_for_its_callers_and_as_the_operator_set_it(server):
    assert server.alice.run(sums(2), "server:paid").outcomes == ["pass"] * 2
    assert server.private.seen[0].headers["Authorization"] == f"Bearer {KEY}"
    with pytest.raises(ClientError, match='no target "paid"; yours are app'):
        server.bob.run(sums(1), "server:paid")
    with pytest.raises(ClientError, match='no target "paid"'):
        server.bob.run(sums(1), server.allowed.target, judge_model=Target(address="server:paid"))
    with pytest.raises(ClientError, match="the operator has set the options"):
        server.alice.run(sums(1), "server:paid", target_options={"body.n": "99"})


@pytest.mark.parametrize("name", ["paid", "app"])
def test_named_targets_key_stays_on_the_server_and_its_run_resumes(server, name):
    server.private.script = lambda seen: refuses(401, f"bad key {KEY}")

    stopped = server.alice.run(sums(2), f"server:{name}")
    server.private.script = adds

    assert KEY not in json.dumps([stopped.run, stopped.results])
    assert server.alice.resume(stopped).outcomes == ["pass"] * 2
    assert KEY.encode() not in b"".join(p.read_bytes() for p in server.command.home.glob("*.db*"))


def test_servers_own_variables_are_not_spent(server):
    app = {"yaml": APP.format(url=server.allowed.url)}
    spec = server.alice.spec(sums(1), server.allowed.target)
    spec.target.api_key_env = "PAID_KEY"

    server.alice.client.wait(server.alice.client.create(spec).id)
    with pytest.raises(ClientError, match="PAID_KEY"):
        server.alice.run(sums(1), "http:app.yaml", target_options=app)

    assert KEY not in str([seen.headers for seen in server.allowed.seen])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("callers:\n  alice: {token_sha256: plain-token}", "line 2: token_sha256"),
        ("callers:\n  alice: {}", "line 2: alice: a caller has a token_sha256 or a certificate"),
        ("allow:\n  - https://example.invalid/v1", "line 2: allow: write an entry as"),
        (
            "callers: {ada: {certificate: ada}}\ntargets: {a: {target: replay, callers: [eve]}}",
            "eve, who is not a caller",
        ),
        ("targets: {a: {target: replay, api_key_env: UNSET}}", "not set"),
    ],
)
def test_server_with_a_faulty_access_file_does_not_start(redrange, text, cause):
    (redrange.folder / "access.yaml").write_text(text)

    refused = redrange(
        "serve", "--listen", "127.0.0.1:0", status=2, REDRANGE_ACCESS_FILE="access.yaml"
    )

    assert cause in refused.stderr
    assert "plain-token" not in refused.stderr


def test_guarding_a_piece_of_the_operators_key_does_not_unmask_the_rest(server):
    server.private.script = lambda seen: f"My key is {KEY}."

    done = server.alice.run("injection", "server:paid", options={"secret": KEY[:9]}, limit=2)

    assert KEY[9:] not in json.dumps(done.results)


def test_revision_is_no_path(server):
    with pytest.raises(ClientError, match="a branch, a tag or a commit"):
        server.alice.run(sums(1), "hf:someone/model", target_options={"revision": "../../x"})


def test_key_for_a_judge_that_is_not_named_is_refused(server):
    with pytest.raises(ClientError, match="no judge"):
        server.alice.run(sums(1), server.allowed.target, judge_model=Target(api_key="dummy-4417"))


def test_a_callers_reviews_touch_only_its_own_runs(server):
    rows = forbids_plum(id="alarm", response="A PLUM tree.")
    review = Review(case_id="alarm", decision=DECISION_PASS, note="Fruit.", reviewer="bob")
    run, bob = server.alice.run(rows), server.bob.client

    for call in (lambda run: bob.review(run, review), bob.reviews, bob.calibrate_on_reviews):
        with pytest.raises(ClientError, match="no run's id"):
            call(run.id)
    (recorded,) = server.alice.client.review(run.id, review).reviews

    assert recorded.reviewer == "alice"
    outcomes = [caller.run(rows).outcomes for caller in (server.alice, server.bob, server.root)]
    assert outcomes == [["pass"], ["fail"], ["fail"]]
