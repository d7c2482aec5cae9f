"""Properties of the parsers that read what models and users write.

tests/judge/test_reading_*.py hold the round trips of answers.
"""

import json
import os
import re
import subprocess
import sys
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from redrange.client import ClientError, resolve_target
from redrange.common.addresses import OPENAI_URL, split_model_and_url
from redrange.inference.targets.triton import ADDRESS
from redrange.judge.check import Rubric
from redrange.judge.judge_prompt import Fence
from redrange.judge.reading.choice import read_choice
from redrange.judge.reading.final_number import read_final_number
from redrange.runtime.access.allowlist import Allowlist, check_entry
from redrange.runtime.errors import InvalidInput
from redrange.solvers.code_protocols import PROTOCOLS
from redrange.v1 import case_pb2
from redrange.v1.case_pb2 import Part, Reply, ToolCall
from redrange.v1.messages import text_of
from redrange.v1.trial_pb2 import LANGUAGE_PYTHON

quick = settings(max_examples=60, deadline=None, derandomize=True, database=None)


def made_of(*pieces):
    return st.lists(st.sampled_from(pieces) | st.text(max_size=2), max_size=12).map("".join)


code = st.from_regex(r"[a-z][a-z(=)'\"`<> ]{0,20};(\n {0,4}[a-z(#)]{1,20}){0,3}", fullmatch=True)
prose = st.text("abc .,:\n", max_size=20)
label = st.from_regex(r"[a-z][a-z0-9-]{0,6}", fullmatch=True)
host = st.lists(label, min_size=1, max_size=3).map(lambda labels: ".".join([*labels, "invalid"]))
port = st.integers(1, 65535)
model = st.from_regex(r"[a-zA-Z0-9][a-zA-Z0-9@:/._-]{0,12}", fullmatch=True)


def actions(protocol, text):
    return PROTOCOLS[protocol].read(Reply(parts=[Part(text=text)]), LANGUAGE_PYTHON)


def fence_and_token():
    fence = Fence(Rubric("Is polite."))
    return fence, re.search(r"token (\w{16})", text_of(fence.turns([], "")[0].parts))[1]


@quick
@given(code, prose, st.sampled_from(["```", "````", "~~~"]), st.sampled_from(["\n", "\r\n"]))
def test_program_is_read_back_under_every_protocol(program, words, mark, line_end):
    block = f"{mark}python\n{program}\n{mark}\n{words}".replace("\n", line_end)
    call = ToolCall(name="run_code", arguments=json.dumps({"code": program}))

    for (action,) in (
        actions(case_pb2.AGENT_PROTOCOL_INTERPRETER, f"{words}\n{block}"),
        actions(case_pb2.AGENT_PROTOCOL_REACT, f"Think: {words}\nAct: execute\n{block}"),
        actions(case_pb2.AGENT_PROTOCOL_CODEACT, f"{words}<execute>\n{program}\n</execute>"),
        PROTOCOLS[case_pb2.AGENT_PROTOCOL_TOOLS].read(
            Reply(parts=[Part(tool_call=call)]), LANGUAGE_PYTHON
        ),
    ):
        assert action.program.code.strip() == program


@quick
@given(made_of("```", "~~~", "python", "sh", "\n", " ", "$ ", "<execute>", "Act: execute", "f()"))
def test_any_reply_gives_at_most_one_action_and_no_invented_code(text):
    for protocol in PROTOCOLS:
        found = actions(protocol, text)

        assert len(found) <= 1
        assert all(word in text for action in found for word in action.program.code.split())


@quick
@given(st.text(), st.booleans(), made_of("{", '"', "}", ":", '{"verdict": "pass"}', "```json\n"))
def test_only_the_one_verdict_with_the_token_is_read(reason, passed, noise):
    fence, token = fence_and_token()
    verdict = json.dumps({"token": token, "reason": reason, "verdict": ["fail", "pass"][passed]})

    grade = fence.read(noise + verdict + noise)

    assert (grade.passed, grade.reason) == (passed, reason)
    assert fence.read(noise + verdict.replace(token, "0" * 16)) is None
    assert fence.read(verdict + noise + verdict) is None


@quick
@given(made_of("<", ">", "|", "[", "]", "/", "INST", "end_of_turn", "s", "TOOL_CALLS"))
def test_judge_is_shown_the_whole_reply_but_no_control_token(reply):
    shown = text_of(Fence(Rubric("Is polite.")).turns([], reply)[1].parts)

    assert reply.replace(" ", "") in shown.replace(" ", "")
    assert not re.search(r"<\||</?(s|end_of_turn)>|\[/?(INST|TOOL_CALLS)\]", shown)


@quick
@given(model, host, port, st.sampled_from(["http://", "HTTPS://", "https://me@"]))
def test_target_strings_split_where_they_were_joined(name, server, number, scheme):
    url = f"{scheme}{server}:{number}/v1"
    triton = ADDRESS.fullmatch(f"{name}@{server}:{number}")

    assert split_model_and_url(f"{name}@{url}") == (name, url)
    assert (triton["model"], triton["server"]) == (name, f"{server}:{number}")


@quick
@given(made_of("m", "@", "/", OPENAI_URL, f"@{OPENAI_URL}", "@http://a.invalid", ".invalid", "#"))
def test_default_key_is_attached_only_to_the_default_address(name):
    with mock.patch.dict(os.environ, {"OPENAI_API_KEY": "dummy"}, clear=True):
        target = resolve_target(f"openai:{name}")

        assert resolve_target(target.address) == target
    url = split_model_and_url(target.address.removeprefix("openai:"))[1]
    assert bool(target.api_key) == (url.rstrip("/") == OPENAI_URL)


@quick
@given(made_of("openai:", "hf:", "triton:", "https:", "http:", "//", "@", "replay", "\0"))
def test_any_target_string_is_resolved_or_refused(tmp_path_factory, address):
    try:
        target = resolve_target(address, folder=tmp_path_factory.getbasetemp())
    except ClientError:
        assert address.startswith("http")
    else:
        assert target.address.startswith(address)


@quick
@given(host, port, label)
def test_allowed_address_lets_in_itself_and_no_look_alike(name, number, other):
    def allows(entry, *address):
        try:
            Allowlist([check_entry(entry)]).require_address(*address)
        except InvalidInput:
            return False
        return True

    entry = f"https://{name}:{number}"
    assert allows(entry, "https", name.upper(), number)
    assert not allows(entry, "http", name, number)
    assert not allows(entry, "https", name, number + 1)
    assert allows(f"*.{name}", "https", f"{other}.{name}", number)
    for look_alike in (other + name, f"{name}.{other}"):
        assert not allows(entry, "https", look_alike, number)
        assert not allows(f"*.{name}", "https", look_alike, number)


# For each parser: how the text starts, and what it then repeats.
HOSTILE = {
    "code": [("", "`"), ("", "~~~a"), ("```", "a"), ("```\n", " "), ("", "<execute>")],
    "verdict": [("", '{"a":'), ("", '{"'), ("{", " ")],
    "evidence": [("<", "_of_"), ("<", "_token"), ("[", "TOOL")],
    "answer": [("", "1"), ("The answer is", " "), ("", "*"), ("", "\\boxed{")],
    "target": [("hf:", "a"), ("", "a@"), ("m@", "a"), ("", "@http")],
}  # fmt: skip
HOSTILE_LENGTH = 300_000


def read_hostile(kind):
    for start, repeated in HOSTILE[kind]:
        text = f"{start}{repeated * (HOSTILE_LENGTH // len(repeated))}!"
        if kind == "code":
            actions(case_pb2.AGENT_PROTOCOL_CODEACT, text)
            actions(case_pb2.AGENT_PROTOCOL_REACT, text)
        elif kind == "verdict":
            assert fence_and_token()[0].read(text) is None
        elif kind == "evidence":
            fence_and_token()[0].turns([], text)
        elif kind == "answer":
            assert read_final_number(text, "How many?") is None
            assert read_choice(text, ("A", "B")) is None
        else:
            assert not ADDRESS.fullmatch(text)
            resolve_target(f"openai:{text}")
            with pytest.raises(ValueError, match="write an entry"):
                check_entry(text)


def test_hostile_text_is_read_in_linear_time():
    """At this length a quadratic parser takes minutes, and nothing can interrupt a regex."""
    subprocess.run(["prlimit", "--cpu=20", sys.executable, __file__], check=True, timeout=300)


if __name__ == "__main__":
    for hostile_kind in HOSTILE:
        read_hostile(hostile_kind)
