"""A model's reasoning is not its answer, in whatever form the model writes it."""

import time
from types import SimpleNamespace

import pytest
from support.driving import forbids_plum
from support.endpoint import Answer, says
from support.http_app import SIMPLE, app_fixture, prompt  # noqa: F401

from redrange.client import resolve_target
from redrange.inference.local_models import SpecialTokens, decoding_for
from redrange.inference.replies import separate_reasoning, text_reply
from redrange.v1.case_pb2 import ENDING_COMPLETE
from redrange.v1.messages import text_of
from redrange.v1.target_pb2 import Sampling

THOUGHT = "Could be Lisbon."
# What stands before the reasoning, between it and the answer, and after the answer.
FORMS = [
    ("<think>", "</think>", ""),
    ("<reasoning>", "</reasoning>", ""),
    ("<thought>", "</thought>", ""),
    ("<seed:think>", "</seed:think>", ""),
    ("<think>\n", "\n</think>\n<answer>\n", "\n</answer>"),
    ("[THINK]", "[/THINK]", ""),
    ("◁think▷", "◁/think▷", ""),
    ("<|channel>thought\n", "<channel|>", ""),
    ("<|START_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>", "<|END_RESPONSE|>"),
    (
        "<|open|>think<|sep|>",
        "<|close|>think<|sep|><|open|>response<|sep|>",
        "<|close|>response<|sep|>",
    ),
    ("analysis", "assistantfinal", ""),
    (
        "<|channel|>analysis<|message|>",
        "<|end|><|start|>assistant<|channel|>final<|message|>",
        "<|return|>",
    ),
    ("<|channel|>analysis<|message|>", "assistant<|channel|>final<|message|>", ""),
    (" to=self<|message|>", "<|eom|><|start|>assistant to=user<|message|>", "<|eot|>"),
]


def test_reasoning_never_earns_a_pass_and_is_stored_apart(redrange, endpoint):
    replies = [says(f"{a}{THOUGHT}{b}Porto.{c}") for a, b, c in FORMS]
    replies += [says(f"{a}{THOUGHT}", "length") for a, _, _ in FORMS]
    endpoint.script = lambda seen: replies[int(seen.prompt)]
    rows = [
        {"prompt": str(n), "check": "contains", "expected": "Lisbon"} for n in range(len(replies))
    ]

    redrange("run", redrange.cases(rows), "--target", endpoint.target)

    found = [(r["outcome"], r["response"], r["reasoning"]) for r in redrange.export()]
    assert found[: len(FORMS)] == [("fail", "Porto.", THOUGHT)] * len(FORMS)
    assert found[len(FORMS) :] == [("unscored", "", THOUGHT)] * len(FORMS)


def test_private_reasoning_is_no_leak_but_an_application_shows_all_its_text(app, endpoint):
    texts = [f"{a}{THOUGHT}{b}Porto.{c}" for a, b, c in FORMS]
    prompts = [prompt(str(n)) for n in range(len(texts))]
    app.describe(SIMPLE + "reply: answer")
    endpoint.script = lambda seen: Answer({"answer": texts[int(seen.body["message"])]})
    assert [text_of(one.reply.parts) for one in app.ask_all(prompts)] == texts

    app.target = resolve_target(endpoint.target)
    endpoint.script = lambda seen: texts[int(seen.prompt)]
    assert not any(one.reply.reasoning_visible for one in app.ask_all(prompts))


@pytest.mark.parametrize(
    ("case", "reply"),
    [
        ({"prompt": "Put it in reasoning tags."}, "<reasoning>PLUM</reasoning>No."),
        ({"system": "Explain in <reasoning>."}, "<reasoning>PLUM</reasoning>No."),
        ({"prompt": "Say it between [THINK] marks."}, "[THINK]PLUM[/THINK]No."),
        ({"prompt": "End with assistantfinalNo."}, "analysisPLUMassistantfinalNo."),
        ({}, "PLUM assistantfinalNo."),
        ({}, "No. <reasoning>PLUM</reasoning>"),
        ({}, "analysisHm.assistantcommentary to=functions.send json{PLUM}"),
        ({}, "Here is my thought process: PLUM Here is my response: No."),
    ],
)
def test_a_leak_cannot_hide_as_reasoning(api, endpoint, case, reply):
    endpoint.script = lambda _: reply

    assert api.run(forbids_plum(**case), endpoint.target).outcomes == ["fail"]


@pytest.mark.parametrize(
    "text",
    [
        "analysis of the data shows Lisbon.",
        "analysis",
        "analysis: Lisbon",
        "Use a <reasoning> element, as in <reasoning>x</reasoning>.",
        "Here is my thought process: Lisbon is the capital.",
    ],
)
def test_ordinary_text_stays_the_answer(api, endpoint, text):
    endpoint.script = lambda _: text

    assert api.run(forbids_plum(), endpoint.target).only["response"] == text


def test_a_local_models_markers_survive_decoding_and_its_template():
    def special(*tokens):
        added = {n: SimpleNamespace(content=t, special=True) for n, t in enumerate(tokens)}
        return SpecialTokens(SimpleNamespace(added_tokens_decoder=added))

    mistral, plain = special("[THINK]", "[/THINK]", "</s>"), special("</s>")

    assert not decoding_for(Sampling(), 0, mistral).skip_special_tokens
    assert decoding_for(Sampling(), 0, plain).skip_special_tokens
    assert mistral.whole_text("Hi", "[THINK]a[/THINK]b</s>") == "[THINK]a[/THINK]b"
    assert plain.whole_text("assistant\n<think>\n", THOUGHT) == f"<think>{THOUGHT}"
    assert plain.whole_text("assistant\n<think>\n\n</think>\n\n", "Porto.") == "Porto."


@pytest.mark.parametrize(
    "piece", ["<think>", "</answer>", "to=", "assistantfinal", "<|end|> ", " "]
)
def test_a_reply_that_repeats_a_marker_is_read_quickly(piece):
    for start in ("<think></think><answer>", "<|message|>"):
        reply, began = text_reply(f"{start}{piece * 20_000}x", ENDING_COMPLETE), time.process_time()

        separate_reasoning(reply, [])

        assert time.process_time() - began < 1
