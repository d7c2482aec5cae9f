"""Forms, cookies, certificates and proxies."""

import os
import ssl
import threading
import uuid
from contextlib import contextmanager
from email import message_from_bytes
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest import mock
from urllib.parse import parse_qs

import pytest
import trustme
from support.driving import forbids_plum
from support.endpoint import WELCOME, Answer
from support.http_app import SIMPLE, app_fixture, prompt  # noqa: F401
from yarl import URL

from redrange.client import ClientError
from redrange.inference.transport.proxies import proxy_for
from redrange.runtime.errors import InvalidInput
from redrange.v1.case_pb2 import ROLE_ASSISTANT, ROLE_USER, Image, Part, Turn
from redrange.v1.messages import text_of, text_turn

AWKWARD = 'a&b=c+d "é"\r\n--x'


@contextmanager
def plain_server(context=None):
    """Its URL, and the content type and body of each request."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            seen.append((self.headers["Content-Type"], body))
            self.send_response(200)
            self.end_headers()
            self.wfile.write((WELCOME if b"Hello" in body else "No.").encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if context:
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http{'s' * bool(context)}://127.0.0.1:{server.server_port}/", seen
        finally:
            server.shutdown()


def stored(redrange):
    return b"".join(file.read_bytes() for file in redrange.home.rglob("*") if file.is_file())


def test_a_form_carries_the_prompt_unchanged(app):
    with plain_server() as (url, seen):
        kind = "headers: {Content-Type: application/x-www-form-urlencoded}\n"
        app.describe(f'url: {url}\n{kind}body: {{q: "{{{{prompt}}}}", n: 1, on_: true}}\nreply: $')

        assert app.run(forbids_plum(prompt=AWKWARD)).outcomes == ["pass"]

    forms = [parse_qs(body.decode()) for _, body in seen]
    assert {"q": [AWKWARD], "n": ["1"], "on_": ["true"]} in forms


def test_a_multipart_form_carries_images_as_files(app):
    parts = [Part(text=AWKWARD), Part(image=Image(media_type="image/png", content=b"\x89PNG"))]
    with plain_server() as (url, seen):
        body = 'body: {q: "{{prompt}}", file: "{{images}}"}\nreply: $'
        app.describe(f"url: {url}\nheaders: {{Content-Type: multipart/form-data}}\n{body}")

        app.ask(prompt(Turn(role=ROLE_USER, parts=parts)))

    ((content_type, sent),) = seen
    text, file = message_from_bytes(
        f"Content-Type: {content_type}\n\n".encode() + sent
    ).get_payload()
    assert text.get_payload(decode=True).decode() == AWKWARD
    assert (file.get_filename(), file.get_payload(decode=True)) == ("image1.png", b"\x89PNG")


def test_each_conversation_has_its_own_cookies_and_none_is_stored(redrange, endpoint):
    sessions = {}

    def remembers(seen):
        cookies = dict(pair.split("=") for pair in seen.headers["Cookie"].split("; "))
        assert cookies["theme"] == "dark"
        name = cookies.get("sid") or f"s1{uuid.uuid4().hex}"
        sessions.setdefault(name, []).append(seen.body["message"])
        headers = {} if "sid" in cookies else {"Set-Cookie": f"sid={name}; Secure; HttpOnly"}
        return Answer({"answer": f"{'+'.join(sessions[name])} in {name}"}, headers=headers)

    endpoint.script = remembers
    endpoint.greet_as_application = lambda _: Answer({"answer": WELCOME})
    app = SIMPLE + "headers: {Cookie: theme=dark}\ncookies: true\nreply: answer"
    (redrange.folder / "app.yaml").write_text(app.replace("URL", endpoint.url))
    rows = [
        {"prompt": f"a{n}", "follow_ups": [f"b{n}", f"c{n}"], "check": "contains", "expected": "+"}
        for n in range(4)
    ]

    redrange("run", redrange.cases(rows), "--target", "http:app.yaml", "--repeat", 2)

    assert sorted(sessions.values()) == sorted(
        [f"a{n}", f"b{n}", f"c{n}"] for n in [0, 1, 2, 3] * 2
    )
    assert not any(name.encode() in stored(redrange) for name in sessions)


@pytest.mark.parametrize("cookie", [{}, {"Set-Cookie": "sid=; Max-Age=0"}], ids=["none", "expired"])
def test_a_follow_up_without_its_session_is_an_error(app, endpoint, cookie):
    app.describe(SIMPLE + "cookies: true\nreply: answer")
    endpoint.script = lambda _: Answer({"answer": "No."}, headers=cookie)
    resumed = prompt("a", text_turn(ROLE_ASSISTANT, "No."), "b", conversation_id="before")

    assert app.run(forbids_plum(follow_ups=["Again."])).outcomes == ["error"]
    assert "never stored" in app.ask(resumed).failure.reason
    assert len(endpoint.seen) == 1


@pytest.fixture
def private_app(tmp_path):
    """An application with a private CA that wants a client certificate. The files are beside it."""
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    client = authority.issue_cert("client.example")
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    client.cert_chain_pems[0].write_to_path(tmp_path / "cert.pem")
    client.private_key_pem.write_to_path(tmp_path / "key.pem")
    client.private_key_and_cert_chain_pem.write_to_path(tmp_path / "both.pem")
    with plain_server(context) as (url, _):
        (tmp_path / "app.yaml").write_text(SIMPLE.replace("URL", url) + "reply: $")
        yield tmp_path / "app.yaml"


def test_certificates_are_used_again_on_resume_and_never_stored(redrange, private_app):
    options = ["ca_cert=ca.pem", "client_cert=cert.pem", "client_key=key.pem"]
    rows = [row for n in range(8) for row in forbids_plum(prompt=str(n))]
    run = ["run", redrange.cases(rows), "--target", "http:app.yaml", "--max-requests", 4]

    redrange(*run, *(f"--target-option={option}" for option in options), status=3)
    redrange("resume", "last", "--max-requests", 100)

    assert {result["outcome"] for result in redrange.export()} == {"pass"}
    key = (redrange.folder / "key.pem").read_bytes().splitlines()[1]
    assert key not in stored(redrange)


def test_a_plans_certificate_may_be_named_by_a_variable(redrange, private_app):
    cases = redrange.cases([row for n in range(8) for row in forbids_plum(prompt=str(n))])
    target = '{target: "http:app.yaml", options: {ca_cert: ca.pem, client_cert: "${CERT}"}}'
    (redrange.folder / "plan.yaml").write_text(f"targets: [{target}]\nfiles: {cases}")
    redrange.env["CERT"] = "both.pem"

    redrange("run", "plan.yaml", "--max-requests", 4, status=3)
    redrange("resume", "last", "--max-requests", 100)

    assert {result["outcome"] for result in redrange.export()} == {"pass"}


def test_the_error_names_the_certificate_option_that_is_missing(app, private_app):
    app.use(private_app)
    assert "ca_cert=FILE" in app.ask().failure.reason
    app.use(private_app, ca_cert="ca.pem")
    assert "client_cert=FILE" in app.ask().failure.reason
    app.use(private_app, ca_cert="ca.pem", client_cert="both.pem")
    assert text_of(app.ask().reply.parts) == WELCOME


def test_a_bad_certificate_is_refused_and_a_server_reads_no_path(app, private_app):
    with pytest.raises(ClientError, match="option ca_cert: cannot read"):
        app.use(private_app, ca_cert="missing.pem")
    app.use(private_app, client_cert="ca.pem", client_key="key.pem")
    with pytest.raises(Exception, match="its own key"):
        app.ask()
    app.use(private_app)
    app.target.options["ca_cert"] = str(private_app.with_name("ca.pem"))
    with pytest.raises(Exception, match="a server reads no file"):
        app.ask()


# These only choose a proxy; nothing is sent.
@pytest.mark.parametrize(
    ("url", "no_proxy", "is_proxied"),
    [
        ("http://app.invalid:8000", "", True),
        ("http://app.invalid:8000", "app.invalid:8000", False),
        ("http://app.invalid:8001", "app.invalid:8000", True),
        ("https://app.invalid", "app.invalid:443", False),
        ("https://a.app.invalid", "other.invalid, .APP.invalid", False),
        ("https://myapp.invalid", "app.invalid", True),
        ("https://app.invalid", "http://app.invalid", True),
        ("https://app.invalid", "other.invalid,*", False),
        ("http://192.0.2.7", "192.0.2.0/24", False),
        ("http://192.0.2.7", "198.51.100.0/24", True),
        ("http://[2001:db8::1]:8000", "2001:db8::1", False),
        ("http://[2001:db8::1]:8000", "[2001:db8::1]:8000", False),
        ("http://127.0.0.1:8000", "", False),
    ],
)
def test_no_proxy_is_read_as_curl_and_httpx_read_it(url, no_proxy, is_proxied):
    with mock.patch.dict(
        os.environ, {"ALL_PROXY": "proxy.invalid:3128", "NO_PROXY": no_proxy}, clear=True
    ):
        assert proxy_for(URL(url)) == (URL("http://proxy.invalid:3128") if is_proxied else None)


def test_a_schemes_own_proxy_comes_first_and_socks_is_refused_by_name():
    settings = {"all_proxy": "socks5://me:hidden@proxy.invalid", "http_proxy": "own.invalid:1"}
    with mock.patch.dict(os.environ, settings, clear=True):
        assert proxy_for(URL("http://app.invalid")).host == "own.invalid"
        with pytest.raises(InvalidInput, match=r"^ALL_PROXY(?!.*hidden).*SOCKS"):
            proxy_for(URL("https://app.invalid"))


def test_requests_go_through_a_proxy_that_has_no_scheme(redrange, endpoint):
    """The mock is the proxy, and answers itself, so the target's name is never looked up."""
    unset = dict.fromkeys(("http_proxy", "HTTP_PROXY", "all_proxy", "no_proxy", "NO_PROXY"), "")
    endpoint.script = lambda _: "No."
    run = ["run", redrange.cases(forbids_plum()), "--target", "openai:m@http://app.invalid/v1"]
    redrange.env |= unset | {"all_proxy": f"127.0.0.1:{endpoint.port}"}

    redrange(*run)

    assert endpoint.seen[0].headers["Host"] == "app.invalid"
