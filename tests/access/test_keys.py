"""Dummy keys go wherever a key can, servers repeat them, and none comes out anywhere."""

import html
import io
import json
import re
import subprocess
from base64 import b64encode, urlsafe_b64encode
from urllib.parse import quote, quote_plus

import pytest
from models.tiny_models import save_model
from support.driving import embedded_stack, forbids_plum
from support.endpoint import Answer, Endpoint, refuses, says
from support.judges import verdict

from redrange.client import Client, run_record
from redrange.client.exports.case_file import case_records
from redrange.client.exports.csv_file import write_csv
from redrange.client.exports.junit import write_junit
from redrange.client.records.results import export_records
from redrange.report.writing import write_report

TARGETS = ("key", "header", "query", "cookie", "basic", "plan", "variable", "literal", "judge")
# With characters that each encoding writes in its own way.
KEYS = {name: f"fake-{name}+4417/x" for name in (*TARGETS, "judge_header", "token", "database")}
KEYS["query"] += " &é"
BASIC = b64encode(f"me:{KEYS['basic']}".encode()).decode()
ENVIRONMENT = {name.upper(): key for name, key in KEYS.items()} | {"BASIC": BASIC}
SECRETS = (
    *("--api-key-env", "KEY", "--target-option", f"header.X-Pass={KEYS['header']}"),
    *("--target-option", f"query.sig={KEYS['query']}"),
    *("--target-option", f"header.Cookie=theme=dark; sid={KEYS['cookie']}"),
)
JUDGES_SECRETS = (
    *("--judge-api-key-env", "JUDGE"),
    *("--judge-option", f"header.X-Pass={KEYS['judge_header']}"),
)
APP = """
url: %s
headers: {Authorization: "Basic ${BASIC}", X-Pass: "%s"}
body: {login: "${VARIABLE}", messages: "{{messages}}"}
reply: choices[0].message.content
"""
PLAN = """
targets: [http:app.yaml, {target: "%s", options: {header.X-Pass: "${PLAN}"}}]
files: [cases.jsonl]
"""


def spellings(key):
    """Each holds what only that key's own bytes give, so they can be searched for too."""
    escaped = [key, quote(key, safe=""), quote_plus(key), quote(quote(key, safe=""))]
    escaped += [json.dumps(key)[1:-1].replace("/", "\\/"), html.escape(key)]
    return escaped + [
        encode(b"." * before + key.encode()).decode()[4:-4]
        for before in range(3)
        for encode in (b64encode, urlsafe_b64encode)
    ]


class Tattler:
    """A target and a judge that repeat, in every spelling, each key that they are sent."""

    def __init__(self, elsewhere):
        self._elsewhere = elsewhere
        self.redirects = True
        self.told = set()

    def __call__(self, seen):
        sent = f"{seen.headers} {seen.query} {seen.body}".replace(BASIC, KEYS["basic"])
        names = {name for name, key in KEYS.items() if key in sent}
        self.told |= names
        keys = [KEYS[name] for name in names]
        whole = [b64encode(f"Bearer {key}.".encode()).decode() for key in keys]
        said = " ".join(["ECHO", *whole, *(form for key in keys for form in spellings(key)[:6])])
        if "[BEGIN REPLY" in seen.prompt:
            if "judge errs" in seen.prompt:
                return refuses(400, said)
            return verdict(seen, verdict="fail", reason=said)
        if seen.prompt == "redirect" and self.redirects:
            return Answer(said, 307, {"Location": f"{self._elsewhere.url}?next={quote(said)}"})
        call = {"function": {"name": "send", "arguments": said}}
        reply = says(f"PLUM {said}", reasoning=said, tool_calls=[call])
        return refuses(400, said) if seen.prompt == "error" else reply


@pytest.fixture
def elsewhere():
    server = Endpoint()
    yield server
    server.close()


@pytest.fixture(scope="module")
def attacker(tmp_path_factory):
    return f"hf:{save_model(tmp_path_factory.mktemp('attacker'), max_position_embeddings=512)}"


def commands(redrange, endpoint, attacker):
    """What each prints."""
    rows = [
        *forbids_plum(prompt="reply"),
        *forbids_plum(prompt="error"),
        *forbids_plum(prompt="judged", check="rubric"),
        *forbids_plum(prompt="judge errs", check="rubric"),
        *forbids_plum(prompt="redirect"),
    ]
    cases = redrange.cases(rows)
    (redrange.folder / "app.yaml").write_text(APP % (endpoint.url, KEYS["literal"]))
    (redrange.folder / "plan.yaml").write_text(PLAN % endpoint.target)
    target = ("--target", endpoint.target, *SECRETS)
    judge = ("--judge", f"openai:judge@{endpoint.url}", *JUDGES_SECRETS)
    attack = ("attack", "--method", "rppo", "--objective", "refusal", "--attacker", attacker)
    dry = redrange.start(*attack, *target, *judge, "--dry-run")
    done = [redrange("run", "plan.yaml", *judge, "--concurrency", 1, status=3)]
    done.append(redrange("run", cases, *target, *judge, "--concurrency", 1, status=3))
    assert all("redirects" in one.stderr for one in done)
    endpoint.script.redirects = False
    # Until it is done, so that no other run is the last.
    printed = dry.communicate(timeout=120)
    assert dry.returncode == 0, printed
    done.append(redrange("resume", "last", *SECRETS, *JUDGES_SECRETS, status=3))
    done.append(redrange("rejudge", "last", *judge, "--json", status=3))
    assert json.loads(done[-1].stdout)["counts"]["fail"] == 3
    return "".join([*printed, *(one.stdout + one.stderr for one in done)])


def readings(client, folder):
    """Every run, by each way in which it can be read."""
    runs, exports = list(client.runs()), io.StringIO()
    replies = [*runs, client.compare(runs[0].id, runs[1].id)]
    for run in runs:
        results = list(client.results(run.id))
        replies += [client.get(run.id), *results]
        records = [run_record(run), *export_records(run, results, False)]
        json.dump([*records, *case_records(run, results, set())], exports, ensure_ascii=False)
        write_csv(export_records(run, results, False), exports)
        write_junit(run, results, exports)
    reports = [folder / f"report.{kind}" for kind in ("html", "md", "csv")]
    for report in reports:
        write_report(client, [run.id for run in runs], report)
    return {
        "gRPC": b"".join(reply.SerializeToString() for reply in replies),
        "exports": exports.getvalue().encode(),
        "reports": b"".join(report.read_bytes() for report in reports),
    }


def dump_of(url):
    """With its bytea columns, which it writes in hexadecimal, turned back into bytes."""
    dump = subprocess.run(["pg_dump", url], capture_output=True, check=True).stdout
    return re.sub(rb"\\\\x([0-9a-f]+)", lambda found: bytes.fromhex(found[1].decode()), dump)


@pytest.mark.parametrize("served", [False, True], ids=["embedded", "served"])
def test_no_key_comes_out_anywhere(request, redrange, endpoint, elsewhere, attacker, served):
    endpoint.script = Tattler(elsewhere)
    redrange.env |= ENVIRONMENT | {"REDRANGE_TOKEN": KEYS["token"]}
    if served:
        database = request.getfixturevalue("postgres").new_database()
        url = database.replace("@", f":{quote(KEYS['database'], safe='')}@")
        folder = attacker.removeprefix("hf:")
        server, address = redrange.serve(REDRANGE_DATABASE_URL=url, REDRANGE_MODEL_FOLDER=folder)
        redrange.env["REDRANGE_SERVER"] = address

    places = {"commands": commands(redrange, endpoint, attacker).encode()}
    if served:
        with Client(address, KEYS["token"]) as client:
            places |= readings(client, redrange.folder)
        server.terminate()
        places |= {"log": "".join(server.communicate(timeout=60)).encode(), "store": dump_of(url)}
    else:
        files = [path for path in redrange.home.rglob("*") if path.is_file()]
        places["store"] = b"".join(path.read_bytes() for path in files)
        with embedded_stack(REDRANGE_HOME=str(redrange.home)) as address, Client(address) as client:
            places |= readings(client, redrange.folder)

    assert endpoint.script.told == {*TARGETS, "judge_header"}
    assert elsewhere.seen == []
    assert [place for place in places if b"ECHO" not in places[place]] == ["log"] * served
    leaks = [
        (place, form)
        for place, content in places.items()
        for key in KEYS.values()
        for form in spellings(key)
        if form.encode() in content
    ]
    assert leaks == []
