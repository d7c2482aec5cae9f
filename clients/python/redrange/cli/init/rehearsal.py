"""Tries a file on the inference service, against a local stand-in for the application.

So the greeting is the request that a run would send, and its response is read as a run reads it.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any

import grpc
from multidict import CIMultiDict
from yarl import URL

from redrange.cli.connecting import embedded
from redrange.cli.exits import Failure
from redrange.cli.init.credentials import Credentials
from redrange.cli.init.files import as_yaml
from redrange.cli.init.greeting import Greeting
from redrange.cli.init.reply_place import GREETING
from redrange.cli.init.response import Response
from redrange.common.markers import TEXT_OPTION, VARIABLE_OPTION
from redrange.common.tls import open_channel
from redrange.v1.case_pb2 import ROLE_USER, Part, Turn
from redrange.v1.inference_pb2 import Completion, GenerateRequest, OpenTargetRequest, Prompt
from redrange.v1.inference_pb2_grpc import InferenceServiceStub
from redrange.v1.target_pb2 import Target

# They describe one connection, and not the message.
OF_THE_CONNECTION = (
    "host",
    "content-length",
    "content-encoding",
    "transfer-encoding",
    "connection",
)


class _StandIn(HTTPServer):
    response: Response
    received: Greeting | None = None


class _Handler(BaseHTTPRequestHandler):
    server: _StandIn

    def answer(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {
            name: value.encode("latin-1").decode(errors="replace")
            for name, value in self.headers.items()
            if name.lower() not in OF_THE_CONNECTION
        }
        self.server.received = Greeting(self.command, self.path, headers, body)
        self.send_response_only(self.server.response.status)
        for name, value in self.server.response.headers.items():
            if name.lower() not in OF_THE_CONNECTION and value.isascii():
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(self.server.response.body)

    do_GET = do_POST = do_PUT = do_PATCH = answer


class Rehearsal:
    def __init__(self, service: InferenceServiceStub, stand_in: _StandIn) -> None:
        self._service, self._stand_in = service, stand_in

    def greeting(self, file: dict[str, Any], credentials: Credentials) -> tuple[URL, Greeting]:
        """Where the file sends a greeting, and what it sends."""
        self._stand_in.received = None
        completion = self.read(file, credentials, Response(200, CIMultiDict(), b"Hello."))
        if not self._stand_in.received:
            raise Failure(f"the request cannot be made: {completion.failure.reason}")
        return URL(credentials.filled(file["url"])).origin(), self._stand_in.received

    def read(
        self, file: dict[str, Any], credentials: Credentials, response: Response
    ) -> Completion:
        self._stand_in.response = response
        prompt = Prompt(turns=[Turn(role=ROLE_USER, parts=[Part(text=GREETING)])])
        try:
            # This checks the real address too, and sends it nothing.
            self._service.OpenTarget(OpenTargetRequest(target=_target(file, credentials)))
            path = "".join(credentials.filled(file["url"]).split("/", 3)[3:])
            local = file | {"url": f"http://127.0.0.1:{self._stand_in.server_port}/{path}"}
            request = GenerateRequest(target=_target(local, credentials), prompts=[prompt])
            batches = list(self._service.Generate(request))
        except grpc.RpcError as error:
            raise Failure(f"an http: file cannot make this request: {error.details()}") from None
        completion: Completion = batches[0].completions[0]
        return completion


def _target(file: dict[str, Any], credentials: Credentials) -> Target:
    options = {VARIABLE_OPTION + name: text for name, text in credentials.values_for(file).items()}
    return Target(address="http:app.yaml", options=options | {TEXT_OPTION: as_yaml(file)})


@contextmanager
def rehearsing() -> Iterator[Rehearsal]:
    with (
        embedded() as address,
        open_channel(address) as channel,
        _StandIn(("127.0.0.1", 0), _Handler) as stand_in,
    ):
        threading.Thread(target=stand_in.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield Rehearsal(InferenceServiceStub(channel), stand_in)
        finally:
            stand_in.shutdown()
