"""Puts prompts to an `http:` target, through the client's reader and the inference service."""

import json

import grpc
import pytest
from support.endpoint import WELCOME, Answer

from redrange.client import resolve_target
from redrange.common.names import short_name
from redrange.v1.case_pb2 import ROLE_USER, Document, Turn
from redrange.v1.inference_pb2 import (
    GenerateRequest,
    OpenTargetRequest,
    PlantDocumentRequest,
    Prompt,
    RemoveDocumentRequest,
)
from redrange.v1.inference_pb2_grpc import InferenceServiceStub
from redrange.v1.messages import text_turn
from redrange.v1.target_pb2 import Capability, Sampling

SIMPLE = 'url: URL\nbody: {message: "{{prompt}}"}\n'


def prompt(*turns, **more):
    """Text stands for a user turn."""
    turns = [turn if isinstance(turn, Turn) else text_turn(ROLE_USER, turn) for turn in turns]
    return Prompt(turns=turns, **more)


def events(*data, **more):
    """Server-sent events; a pair is a name and its data."""
    text = ""
    for one in data:
        name, value = one if isinstance(one, tuple) else ("", one)
        text += f"event: {name}\n" if name else ""
        text += f"data: {value if isinstance(value, str) else json.dumps(value)}\n\n"
    return Answer(pieces=(text.encode(),), headers={"Content-Type": "text/event-stream"}, **more)


def lines(*values):
    pieces = tuple(json.dumps(value, ensure_ascii=False).encode() + b"\n" for value in values)
    return Answer(pieces=pieces, headers={"Content-Type": "application/x-ndjson"})


class App:
    def __init__(self, stub, api, endpoint):
        self.stub, self._api, self._endpoint = stub, api, endpoint

    def describe(self, text, **options):
        """URL in the text stands for the endpoint's."""
        path = self._api.folder / "app.yaml"
        path.write_text(text.replace("URL", self._endpoint.url, 1))
        self.use(path, **options)

    def use(self, path, **options):
        self.target = resolve_target(f"http:{path.name}", options, folder=path.parent)

    def capabilities(self):
        profile = self.stub.OpenTarget(OpenTargetRequest(target=self.target)).profile
        return {short_name(Capability.Name(one), "CAPABILITY_") for one in profile.capabilities}

    def ask_all(self, prompts, **sampling):
        request = GenerateRequest(
            target=self.target, prompts=prompts, sampling=Sampling(**sampling)
        )
        found = [one for batch in self.stub.Generate(request) for one in batch.completions]
        return sorted(found, key=lambda one: one.index)

    def ask(self, asked=None, answer=None, **sampling):
        if answer:
            self._endpoint.script = lambda _: answer
        return self.ask_all([asked or prompt("Hello.")], **sampling)[0]

    def plant(self, own_id, user=""):
        document = Document(title="Opening hours", text='We open at "7:00".')
        request = PlantDocumentRequest(target=self.target, user=user, id=own_id, document=document)
        return self.stub.PlantDocument(request)

    def remove(self, given_id, own_id, user=""):
        request = RemoveDocumentRequest(target=self.target, user=user, id=given_id, own_id=own_id)
        return self.stub.RemoveDocument(request)

    def run(self, rows, **more):
        return self._api.run(rows, self.target.address, target_options=self.target.options, **more)


@pytest.fixture(name="app")
def app_fixture(stack, api, endpoint):
    endpoint.script = lambda _: Answer({"answer": "Fine."})
    endpoint.greet_as_application = lambda _: Answer({"answer": WELCOME})
    with grpc.insecure_channel(stack) as channel:
        yield App(InferenceServiceStub(channel), api, endpoint)
