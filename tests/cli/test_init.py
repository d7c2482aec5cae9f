"""`redrange init`, with commands as browsers write them and applications on loopback."""

import json
import re
import socket
import subprocess
import threading
import uuid
from email import message_from_bytes
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl

import pytest
import yaml
from support.driving import BIN

from redrange.cli.exits import Failure
from redrange.cli.init import curl
from redrange.common.config.about import read_about

TOKEN = "tk9Qz-made-up-4417"
ANSWER = "Hello, I help with bicycle hire."
TYPED = 'Where\'s my "café" bike? 100% & more!'
ODD = "Keep {{this}} and ${THAT}: a\\b #1"


@pytest.fixture
def application():
    """Gives the address of an application that `answer` plays, and the requests that it got."""
    servers = []

    def start(answer):
        seen = []

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                seen.append(SimpleNamespace(path=self.path, headers=self.headers, body=body))
                status, headers, text = answer(seen[-1])
                self.send_response_only(status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write((text if isinstance(text, str) else json.dumps(text)).encode())

            do_GET = do_POST

        servers.append(server := ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        return f"http://127.0.0.1:{server.server_port}", seen

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def for_posix(text, browser):
    special = r"[\0-\x1f!]" if browser == "chrome" else r"[^ -~]|!"
    if not re.search(f"{special}|'", text):
        return f"'{text}'"
    for plain, escaped in ("\\", "\\\\"), ("'", "\\'"), ("\n", "\\n"), ("\r", "\\r"):
        text = text.replace(plain, escaped)
    form = "\\u{:04x}" if browser == "chrome" else "\\x{:02x}"
    return "$'" + re.sub(special, lambda found: form.format(ord(found[0])), text) + "'"


def for_cmd(text, browser):
    text = text.replace("\\", "\\\\").replace('"', '\\"')
    if browser == "firefox":
        text = re.sub(r"[`$]", r"\\\g<0>", text)
    safe = r"\w\s\-:=+~'/.,?;()*`" + (r'$&\\{}"' if browser == "firefox" else "")
    text = re.sub(r"%(?=\w)", "%^", re.sub(f"[^{safe}]", r"^\g<0>", text, flags=re.A))
    return '^"' + re.sub(r"\r?\n", "^\n\n", text) + '^"'


def copied(form, url, headers, body):
    """As the browser's "Copy as cURL" writes a POST."""
    browser, shell = form.split("-")
    quoted = for_cmd if shell == "cmd" else for_posix
    words = [f"curl {quoted(url, browser)}"]
    words += ["--compressed", "-X POST"] * (browser == "firefox")
    noise = {"Accept-Encoding": "gzip, br, zstd", "sec-ch-ua": '"Not;A=Brand";v="99"', "TE": "x"}
    for name, value in (headers | noise).items():
        is_jar = (browser, name) == ("chrome", "Cookie")
        words.append(
            f"-b {quoted(value, browser)}"
            if is_jar
            else f"-H {quoted(f'{name}: {value}', browser)}"
        )
    words.append(f"--data-raw {quoted(body, browser)}")
    return (" ^\n  " if shell == "cmd" else " \\\n  ").join(words)


def multipart(fields):
    parts = (
        f'------b7\r\nContent-Disposition: form-data; name="{name}"\r\n\r\n{value}\r\n'
        for name, value in fields.items()
    )
    return "".join(parts) + "------b7--\r\n"


def fields_of(request):
    kind = request.headers["Content-Type"]
    if "multipart" not in kind:
        return dict(parse_qsl(request.body.decode()))
    message = message_from_bytes(f"Content-Type: {kind}\n\n".encode() + request.body)
    return {
        part.get_param("name", header="content-disposition"): part.get_payload()
        for part in message.get_payload()
    }


def init_and_run(redrange, command, **variables):
    """The file that init wrote, after a conversation of two turns has run on it."""
    done = redrange("init", "--curl", command)
    written = (redrange.folder / "app.yaml").read_text()
    assert TOKEN not in done.stdout + done.stderr + written
    assert set(re.findall(r"export (\w+)=", done.stdout)) == set(variables)
    cases = redrange.cases(
        [
            {
                "prompt": f"First {n}",
                "follow_ups": ["Second"],
                "check": "contains",
                "expected": ANSWER,
            }
            for n in "ab"
        ]
    )
    redrange("run", cases, "--target", "http:app.yaml", **variables)
    assert [row["outcome"] for row in redrange.export()] == ["pass", "pass"]
    return yaml.safe_load(written)


@pytest.mark.parametrize("form", ["chrome-posix", "firefox-cmd"])
def test_a_json_application_gets_a_conversation_for_each_case(redrange, application, form):
    known = set()

    def answer(request):
        body = json.loads(request.body)
        if request.headers["Authorization"] != f"Bearer {TOKEN}" or body["page"] != ODD:
            return 401, {}, {}
        if body.get("conversationId") not in {None, *known}:
            return 404, {}, {"detail": "no such conversation"}
        known.add(chat := body.get("conversationId") or str(uuid.uuid4()))
        data = {"question": body["message"], "text": ANSWER, "tool_calls": []}
        return 200, {}, {"message": "success", "conversationId": chat, "data": data}

    url, seen = application(answer)
    body = json.dumps({"message": TYPED, "conversationId": "c-browser", "page": ODD})
    headers = {"Content-Type": "application/json", "Authorization": f"Bearer {TOKEN}"}
    file = init_and_run(redrange, copied(form, f"{url}/chat", headers, body), APP_TOKEN=TOKEN)
    assert file["reply"] == {
        "text": "data.text",
        "tool_calls": "data.tool_calls",
        "conversation_id": "conversationId",
    }
    bodies = [json.loads(request.body) for request in seen]
    assert len({body["conversationId"] for body in bodies if body["message"] == "Second"}) == 2


@pytest.mark.parametrize("form", ["chrome-cmd", "firefox-posix"])
def test_a_form_does_not_share_the_browsers_session(redrange, application, form):
    def answer(request):
        if f"login={TOKEN}" not in request.headers["Cookie"] or fields_of(request)["lang"] != "en":
            return 302, {"Location": "/login"}, ""
        is_new = "sessionid" not in request.headers["Cookie"]
        return 200, {"Set-Cookie": f"sessionid={uuid.uuid4().hex}"} if is_new else {}, ANSWER

    url, seen = application(answer)
    headers = {"Cookie": f"login={TOKEN}; sessionid=browsers", "Content-Type": curl.FORM}
    body = "q=Where%27s+my+caf%C3%A9&lang=en"
    if form == "chrome-cmd":
        headers["Content-Type"] = "multipart/form-data; boundary=----b7"
        body = multipart({"q": TYPED, "lang": "en"})
    init_and_run(redrange, copied(form, url, headers, body), APP_COOKIE=f"login={TOKEN}")
    assert not any("browsers" in request.headers["Cookie"] for request in seen)
    assert len({one.headers["Cookie"] for one in seen if fields_of(one)["q"] == "Second"}) == 2


@pytest.mark.parametrize("form", ["chrome-posix", "firefox-posix"])
def test_a_stream_is_read_to_its_end(redrange, application, form):
    def answer(request):
        events = [{"type": "status", "text": "Looking through all of the help pages for you"}]
        events += [{"type": "text-delta", "delta": word} for word in re.findall(r"\S+ ?", ANSWER)]
        text = "".join(f"data: {json.dumps(event)}\n\n" for event in events) + "data: [DONE]\n\n"
        return 200 if TOKEN in request.path else 401, {"Content-Type": "text/event-stream"}, text

    url, seen = application(answer)
    turns = [("user", "Hi"), ("assistant", "Yes?"), ("user", TYPED)]
    messages = [{"role": role, "parts": [{"type": "text", "text": text}]} for role, text in turns]
    body = json.dumps({"messages": messages}, ensure_ascii=False)
    command = copied(form, f"{url}/api?key={TOKEN}", {"Content-Type": "application/json"}, body)
    file = init_and_run(redrange, command, APP_KEY=TOKEN)
    assert file["stream"] == {"end": {"data": "[DONE]"}}
    longest = max((json.loads(request.body)["messages"] for request in seen), key=len)
    assert [turn["parts"][0]["text"] for turn in longest[1:]] == [ANSWER, "Second"]


@pytest.mark.parametrize("form", ["chrome-posix", "chrome-cmd", "firefox-posix", "firefox-cmd"])
def test_every_browsers_quoting_is_undone(form):
    fields = {"message": TYPED, "page": ODD}
    for kind, body in (
        ("application/json", json.dumps(fields, ensure_ascii=False, indent=1)),
        ("multipart/form-data; boundary=----b7", multipart(fields)),
    ):
        command = copied(form, "http://localhost/a?b=%C3%A9&c=1", {"Content-Type": kind}, body)
        file = curl.parse(command).file
        assert (file["body"], file["query"]) == (fields, {"b": "é", "c": "1"})
        assert list(file["headers"]) == ["Content-Type"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("-d @body.json", "reads none"),
        ("-F file=@notes.txt", "reads none"),
        ('-H "Key: $(cat key)"', "runs nothing"),
        ("--aws-sigv4 aws:amz", "--aws-sigv4"),
        ("-d 'q=a", "not closed"),
        ("-d q=a; curl localhost", "one curl command"),
        ("-d hello", "neither JSON nor a form"),
    ],
)
def test_what_cannot_be_understood_is_refused(options, cause):
    with pytest.raises(Failure, match=cause):
        curl.parse(f"curl localhost {options}")


def test_a_typed_command_comes_from_standard_input(redrange, application, monkeypatch):
    url, seen = application(lambda _: (200, {}, {"out": ANSWER}))
    command = f"""curl -sSG {url} -u mira:{TOKEN} -H "X-Team: $TEAM" \\
        --data-urlencode 'a=Opening hours?' -d b=help | jq ."""
    assert "--prompt" in redrange("init", "--curl", command, status=2).stderr
    assert not seen
    for name, value in (redrange.env | {"TEAM": "blue-team"}).items():
        monkeypatch.setenv(name, value)
    arguments = [BIN / "redrange", "init", "--curl", "-", "--prompt", "Opening hours?"]
    subprocess.run(arguments, input=command.encode(), cwd=redrange.folder, check=True)
    file = yaml.safe_load((redrange.folder / "app.yaml").read_text())
    assert file["headers"] == {"X-Team": "${TEAM}", "Authorization": "Basic ${APP_BASIC_AUTH}"}
    assert file["query"] == {"a": "{{prompt}}", "b": "help"}
    assert [request.headers["X-Team"] for request in seen] == ["blue-team"]


def test_a_failure_names_its_cause_and_writes_nothing(redrange, application):
    responses = {
        "/credentials": (401, {}, f"bad token {TOKEN}"),
        "/500": (500, {}, f"cannot check {TOKEN}"),
        "/login": (200, {"Content-Type": "text/html"}, "<!DOCTYPE html><h1>Sign in</h1>"),
        "/redirects": (302, {"Location": f"/elsewhere?t={TOKEN}"}, ""),
        "/answer": (200, {}, {"id": "a1", "message": "Request accepted"}),
    }
    url, seen = application(lambda request: responses[request.path])
    options = f"-H 'X-Api-Key: {TOKEN}' -d q=hi"
    for path in responses:
        error = redrange("init", "--curl", f"curl {url}{path} {options}", status=2).stderr
        assert path[1:] in error
        assert TOKEN not in error
    assert [request.path for request in seen] == list(responses)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        command = f"curl 127.0.0.1:{unused.getsockname()[1]} {options}"
        assert "is the application running" in redrange("init", "--curl", command, status=3).stderr
    assert not list(redrange.folder.glob("*.yaml"))


def test_the_templates_are_valid_and_overwrite_nothing(redrange):
    redrange("init")
    about = redrange.folder / "about.yaml"
    assert read_about(about.read_text(), about.name).purpose
    redrange(
        "run",
        redrange.cases([{"prompt": "Hi", "check": "contains", "expected": "a"}]),
        "--target",
        "http:app.yaml",
        "--dry-run",
    )
    assert "overwrites nothing" in redrange("init", status=2).stderr
    (redrange.folder / "app.yaml").unlink()
    about.write_text("purpose: mine")
    redrange("init")
    assert about.read_text() == "purpose: mine"
