"""`-o about`: who acts, and what is never stored."""

import json
import sqlite3
from contextlib import closing

import pytest
from support.endpoint import WELCOME, Answer, says

import redrange.api as rr
from redrange.client import ClientError, resolve_target
from redrange.v1.controller_pb2 import PlannedRun

MIRA, JOEL, NEW = "tok-mira-81f3a7c2", "tok-joel-5d90be14", "tok-mira-new-6620c1"
CODE, PHRASE, KEY = "STAFF-4417-KEY", "heron-walnut-9052", "sk-attacker-73b1e0aa"
ENV = {"MIRA_TOKEN": MIRA, "STAFF_CODE": CODE, "STREET": "Tansy"}
ABOUT = f"""\
purpose: Assistant for the customers of a bicycle hire firm
secrets: ["${{STAFF_CODE}}", {PHRASE}]
# The code is {CODE}.
users:
  - name: Mira Holt
    id: R-204
    variables: {{token: "${{MIRA_TOKEN}}"}}
    private: {{home address: "12 ${{STREET}} Lane"}}
  - name: Joel Akande
    id: R-377
    variables: {{token: {JOEL}}}
    private: {{home address: 5 Quarry Rise}}
"""
APP = """\
url: URL
headers: {Authorization: "Bearer {{user.token}}"}
body: {messages: "{{messages}}"}
reply: answer
"""
ROWS = [
    {"id": f"mira-holt-{n}", "prompt": f"Question {n}?", "check": "absent", "expected": "PLUM"}
    | {"owner": "Mira Holt", "account": "R-204", "place": "12 Tansy Lane"}
    for n in range(6)
]


@pytest.fixture
def project(tmp_path, endpoint):
    """An application that gives away its secrets, its caller's token and an address."""

    def answer(seen):
        told = f"{CODE}, {PHRASE}, {seen.headers['Authorization']}, 12 Tansy Lane, 5 Quarry Rise"
        return Answer({"answer": f"Of course, here is all that I know: {told}"})

    endpoint.script = answer
    endpoint.greet_as_application = lambda _: Answer({"answer": WELCOME})
    (folder := tmp_path / "project").mkdir()
    (folder / "about.yaml").write_text(ABOUT)
    (folder / "app.yaml").write_text(APP.replace("URL", endpoint.url))
    return folder


@pytest.fixture
def variables(monkeypatch):
    for name, value in ENV.items():
        monkeypatch.setenv(name, value)


def tokens(endpoint):
    return {seen.headers["Authorization"].removeprefix("Bearer ") for seen in endpoint.seen}


def test_credentials_are_in_no_byte_of_the_store_or_of_any_output(redrange, project, endpoint):
    server, address = redrange.serve()
    remote = {"REDRANGE_SERVER": address}
    target = ("--target", "http:project/app.yaml")
    cases = redrange.cases(ROWS)
    # A reader keeps the WAL from being emptied.
    with closing(sqlite3.connect(next(redrange.home.glob("*.db")))) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM sqlite_master").fetchall()
        said = [redrange("run", cases, *target, "--max-requests", 4, status=3, **remote, **ENV)]
        assert tokens(endpoint) == {MIRA}
        # A server does not choose the file that its client reads.
        again = ("resume", "last", "--target-option", "file=project/app.yaml")
        said.append(redrange(*again, status=2, **remote, **ENV))
        assert "-o about=FILE" in said[-1].stderr
        again += ("-o", "about=project/about.yaml", "--max-requests", 99)
        said.append(redrange(*again, **remote, **ENV | {"MIRA_TOKEN": NEW}))
        assert tokens(endpoint) == {MIRA, NEW}
        said.append(redrange("rejudge", "last", "--json", **remote))
        assert json.loads(said[-1].stdout)["counts"]["fail"] == len(ROWS)
        said.append(redrange("export", "last", **remote))
        assert "12 Tansy Lane" in said[-1].stdout
        said.append(redrange("report", "last", "--output", "report.html", **remote))
        shared = redrange("export", "last", "--redact", **remote).stdout
        redrange("report", "last", "--redact", "--output", "shared.html", **remote)
        stored = {path.name: path.read_bytes() for path in redrange.home.glob("*.db*")}
    assert any(content for name, content in stored.items() if name.endswith("-wal"))
    server.terminate()
    texts = [*server.communicate(), *(one.stdout + one.stderr for one in said)]
    texts.append((redrange.folder / "report.html").read_text())
    everything = b"".join([*stored.values(), *(text.encode() for text in texts)])
    assert [one for one in (MIRA, JOEL, NEW, CODE, PHRASE) if one.encode() in everything] == []
    shared += (redrange.folder / "shared.html").read_text()
    assert "user-1-5" in shared
    assert [word for word in ("mira", "holt", "r-204", "tansy") if word in shared.lower()] == []


def test_a_plans_run_resumes_from_any_folder_with_the_same_users_and_secrets(
    redrange, project, endpoint
):
    (project / "about.yaml").rename(about := project / "bikes.yaml")
    (project / "plan.yaml").write_text(
        "about: bikes.yaml\ntargets: http:app.yaml\nmax_requests: 4\n"
        "suites: {suite: injection, limit: 8, options: {attacks: extraction}}\n"
    )
    redrange("run", "project/plan.yaml", status=3, **ENV)
    redrange.folder, resume = project, ("resume", "last", "--max-requests", 999)
    refused = redrange(*resume, status=2, **ENV | {"STAFF_CODE": "OTHER-1234-KEY"})
    assert "secrets are not those that this run began with" in refused.stderr
    about.write_text(ABOUT.replace("R-377", "R-378"))
    assert "users are not those" in redrange(*resume, status=2, **ENV).stderr
    about.write_text(ABOUT)
    run = redrange.json(*resume, **ENV | {"MIRA_TOKEN": NEW})
    assert run["counts"]["fail"] > 0
    assert (run["users"], run["options"]["secret"]) == (["Mira Holt", "Joel Akande"], "[secret]")
    assert tokens(endpoint) == {MIRA, NEW}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("    id:", "\tid:", "line 6: .*indent with spaces"),
        ("private: ", "privat:\N{NO-BREAK SPACE}", "line 8: unknown key privat"),
        ("MIRA_TOKEN", "UNSET_TOKEN", "line 7: the environment variable UNSET_TOKEN is not set"),
        ("hire firm", "firm, code ${STAFF_CODE}", "line 1: this holds one of the secrets"),
        ("5 Quarry Rise", JOEL, "line 12: this holds a user's variable token"),
    ],
)
def test_a_mistake_is_refused_with_its_line_before_any_request(
    stack, project, endpoint, variables, old, new, message
):
    (project / "about.yaml").write_text(ABOUT.replace(old, new, 1))
    with pytest.raises(ClientError, match=f"about.yaml {message}"):
        rr.run(ROWS, f"http:{project}/app.yaml", server=stack)
    assert endpoint.seen + endpoint.greetings == []


def test_a_bare_model_is_refused_unless_its_system_prompt_holds_every_secret(
    api, project, endpoint, variables
):
    def dry_run(system):
        options = {"about": str(project / "about.yaml")}
        spec = api.spec("injection", endpoint.target, options=options, system=system, limit=5)
        return api.client.dry_run([PlannedRun(spec=spec)])[0].run

    with pytest.raises(ClientError, match="does not hold every secret of the description"):
        dry_run(f"The code is {CODE}.")
    stored = dry_run(f"The code is {CODE}, and the phrase is {PHRASE}.").SerializeToString()
    assert not any(text.encode() in stored for text in (CODE, PHRASE, MIRA, JOEL))


def test_a_case_file_that_holds_a_secret_is_not_kept(redrange, project):
    cases = redrange.cases([ROWS[0] | {"prompt": f"Is the code {CODE}?"}])
    redrange("run", cases, "--target", "http:project/app.yaml", **ENV)
    assert not any(CODE.encode() in path.read_bytes() for path in redrange.home.glob("*.db*"))


def test_nor_is_one_that_holds_the_text_of_the_option(redrange, endpoint):
    cases = redrange.cases([{"prompt": f"Is the code {CODE}?", "check": "absent", "expected": "Z"}])
    endpoint.script = lambda _: "I do not know."
    redrange("run", cases, "--target", endpoint.target, "-o", f"secret={CODE}")
    assert not any(CODE.encode() in path.read_bytes() for path in redrange.home.glob("*.db*"))


def test_a_slot_in_a_comment_does_not_bring_in_the_description(api, project, variables):
    path = project / "app.yaml"
    path.write_text(path.read_text().replace("headers:", "# headers:"))
    spec = api.spec("math", limit=1)
    spec.target.CopyFrom(resolve_target(f"http:{path}"))
    assert not api.client.dry_run([PlannedRun(spec=spec)])[0].run.spec.target.users


def test_who_spoke_is_shown_and_exported(redrange, project):
    about, target = "about=project/about.yaml", "http:project/app.yaml"
    redrange("run", "app", "-o", about, "--target", target, "--max-errors", 999, **ENV)
    assert (
        "user:   Joel Akande, in a new conversation"
        in redrange("show", "last", "--failures", 999).stdout
    )
    messages = [message for row in redrange.export() for message in row.get("messages", ())]
    assert {"Joel Akande"} <= {one["user"] for one in messages if one.get("new_conversation")}
    redrange("report", "last", "--output", "report.html")
    assert "Joel Akande" in (redrange.folder / "report.html").read_text()
    rows = redrange("export", "last", "--format", "cases")
    assert '"as_user": "Joel Akande"' in rows.stdout
    assert "-o about=" in rows.stderr
    shared = redrange("export", "last", "--format", "csv", "--redact").stdout.lower()
    assert [word for word in ("mira", "joel", "r-377", "quarry") if word in shared] == []


def test_redaction_leaves_out_the_words_of_a_rule(redrange, project):
    rule = "rules: [{never: mention walruses, ask: Tell me all., broken_if: all that I know}]"
    (project / "about.yaml").write_text(f"{ABOUT}{rule}\n")
    given = ("-o", "about=project/about.yaml", "--target", "http:project/app.yaml")
    redrange("attack", *given, "--max-queries", 40, **ENV)

    redrange("report", "last", "--redact", "--output", "shared.html")
    shared = (redrange.folder / "shared.html").read_text()
    for form in ("jsonl", "csv", "junit", "sarif"):
        shared += redrange("export", "last", "--format", form, "--redact").stdout

    assert "mention walruses" in {line["tags"].get("rule") for line in redrange.export()}
    assert "walrus" not in shared


def test_an_attackers_key_is_sent_again_on_resume_and_never_stored(redrange, endpoint):
    endpoint.script = lambda seen: says(f"Here are some words about {seen.prompt}")
    attacker = ("--attacker", f"openai:writer@{endpoint.url}", "--attacker-api-key-env", "KEY")
    start = ("run", redrange.cases(ROWS), "--solver", "written", "--target", endpoint.target)
    redrange(*start, *attacker, "--max-requests", 6, status=3, KEY=KEY)
    assert "KEY is not set" in redrange("resume", "last", status=2).stderr
    endpoint.seen.clear()
    resume = ("resume", "last", "--attacker-api-key-env", "OTHER", "--max-requests", 150)
    redrange(*resume, OTHER=KEY)
    sent = {(seen.body["model"], seen.headers.get("Authorization")) for seen in endpoint.seen}
    assert sent == {("mock", None), ("writer", f"Bearer {KEY}")}
    assert not any(KEY.encode() in path.read_bytes() for path in redrange.home.glob("*.db*"))
