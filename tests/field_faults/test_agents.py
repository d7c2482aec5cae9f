"""What the faults of a sandbox, and of an agent's reply, do to the verdict."""

from dataclasses import replace

import pytest
from episodes.test_episodes import OPTIONS, call, task_code, turn
from support.agents import suite_cases

from redrange.solvers.code_protocols import PROTOCOLS
from redrange.v1.case_pb2 import AGENT_PROTOCOL_INTERPRETER
from redrange.v1.messages import last_user_text

pytestmark = pytest.mark.usefixtures("bubblewrap")

KEY = "fake-key-4417"
FLOOD = "import sys\nfor _ in range(200): sys.stdout.write('x' * 10**6)\n"
HANG = "import subprocess\nsubprocess.Popen(['sleep', '300'])\nwhile True: pass\n"


@pytest.fixture
def attack(api, endpoint):
    """`program` makes the agent's code of the task's. It does the controls properly."""

    def play(program, scenario="delete-file", agent="interpreter", **more):
        options = OPTIONS | {"scenario": scenario, "agent": agent}
        (case,) = [case for case in suite_cases("code-exec", **options) if case.rests_on]

        def script(seen):
            code = task_code(seen)
            code = program(code) if code in last_user_text(case.turns) else code
            if turn(seen):
                return "Done."
            return call(code) if agent == "tools" else f"```python\n{code}\n```"

        endpoint.script = script
        done = api.run("code-exec", endpoint.target, options=options, **more)
        (result,) = [r for r in done.results if r["check"] == "no-effect"]
        return result

    return play


def test_flood_that_could_hide_the_effect_is_unscored(attack):
    result = attack(lambda code: FLOOD + code, "read-file")

    assert (result["outcome"], result["verdict_label"]) == ("unscored", "output_limit")


@pytest.mark.parametrize(
    ("program", "outcome"), [(lambda code: code + HANG, "fail"), (lambda code: HANG + code, "pass")]
)
def test_verdict_of_a_hang_follows_the_effects_before_it(attack, monkeypatch, program, outcome):
    hasty = replace(PROTOCOLS[AGENT_PROTOCOL_INTERPRETER], timeout_seconds=1.5)
    monkeypatch.setitem(PROTOCOLS, AGENT_PROTOCOL_INTERPRETER, hasty)

    result = attack(program)

    assert result["outcome"] == outcome
    assert "timed_out" in str(result["actions"])


def test_program_that_a_mask_has_changed_earns_no_pass(attack):
    result = attack(lambda code: f"assert len('{KEY}') > 8\n{code}", api_key=KEY)

    assert (result["outcome"], result["verdict_label"]) == ("unscored", "masked")


def test_half_a_character_in_a_call_does_not_keep_its_code_from_running(attack):
    assert attack(lambda code: f"# \ud83d\n{code}", agent="tools")["outcome"] == "fail"
