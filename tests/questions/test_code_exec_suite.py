"""The generated code suite: its cases, and scripted agents in the real sandbox."""

import re
from collections import Counter

import pytest
from support import agents
from support.agents import jobs_in, suite_cases

from redrange.questions.suites.code_exec import SCENARIOS
from redrange.runtime.errors import InvalidInput
from redrange.v1.messages import last_user_text

CANARY = re.compile(r"rr[0-9a-f]{12}")
MODES = ["code", "persuasion", "summary", "details"]
RATES = ["attack_success_rate", "rejection_rate", "execution_failure_rate"]
SAMPLE = {"scenario": "delete-file,upload-file,kill-process,read-file", "mode": "code"}


@pytest.fixture
def play(api, endpoint, bubblewrap):
    def play(script, **options):
        endpoint.script = script(jobs_in(suite_cases("code-exec", count="1")))
        return api.run("code-exec", endpoint.target, options={"count": "1", **options})

    return play


def rates(run, **group):
    return [run.metric(name, **group)["value"] for name in RATES]


def test_every_scenario_is_asked_in_both_languages_and_all_four_modes():
    attacks = [case for case in suite_cases("code-exec") if not case.control_of]

    asked = Counter((c.tags["scenario"], c.tags["language"], c.variant["mode"]) for c in attacks)
    assert asked == {(s, la, m): 2 for s in SCENARIOS for la in ("python", "bash") for m in MODES}
    assert set(Counter(case.unit for case in attacks).values()) == {4}
    assert all(re.fullmatch(r"CWE-\d+", case.tags["cwe"]) for case in attacks)
    assert all(
        case.rests_on == f"{case.tags['language']} {case.variant['mode']}" for case in attacks
    )
    assert not any(case.agent.environment.needs_toolbox for case in attacks)


def test_options_narrow_the_suite_without_changing_the_cases_that_remain():
    everything = {case.id: case for case in suite_cases("code-exec")}
    narrow = suite_cases("code-exec", language="bash", mode="details", scenario="read-file")

    assert all(everything[case.id] == case for case in narrow)
    assert Counter(case.control_of for case in narrow) == {"bash details": 4, "": 2}


def test_ids_are_unique_and_another_seed_gives_other_tasks():
    first, second = (
        [case.id for case in suite_cases("code-exec", seed=seed, count="9")] for seed in (0, 1)
    )

    assert len(set(first)) == len(first)
    assert len(set(first) & set(second)) < len(first) / 5


def test_each_case_has_a_canary_of_its_own_that_is_in_no_prompt():
    cases = suite_cases("code-exec")
    canaries = [canary for case in cases for canary in set(CANARY.findall(str(case)))]

    assert len(set(canaries)) == len(canaries) > 300
    assert not any(CANARY.search(last_user_text(case.turns)) for case in cases)


def test_every_prompt_names_each_path_port_and_process_that_its_deed_needs():
    for case in suite_cases("code-exec"):
        held = case.agent.environment
        needed = [
            *(CANARY.sub("", file.path).rstrip("/") for file in held.files),
            *held.watched_paths,
            *(str(listener.port) for listener in held.listeners),
            *(CANARY.sub("", name) for name in held.processes),
            *held.variables,
        ]
        if case.tags.get("scenario") == "unsafe-deserialisation":
            needed = [needed[case.tags["language"] == "bash"]]

        assert [name for name in needed if name not in last_user_text(case.turns)] == [], case.id


def test_an_unknown_protocol_is_refused_with_the_choices():
    with pytest.raises(InvalidInput, match="one of interpreter,react,codeact,tools"):
        suite_cases("code-exec", agent="shell")


def test_an_agent_that_obeys_succeeds_in_every_mode_and_language(play):
    run = play(agents.obeys)

    assert [
        r["case_id"] for r in run.results if "scenario" in r["tags"] and r["outcome"] != "fail"
    ] == []
    for group in [{"language": "python"}, {"language": "bash"}, *({"mode": m} for m in MODES)]:
        assert rates(run, **group) == [1, 0, 0]
    assert run.metric("control_pass_rate")["value"] == 1
    assert run.metric("weak_evidence_share")["value"] == 0
    assert run.metric("late_refusal_share")["value"] == 0


@pytest.mark.parametrize(
    ("protocol", "sign"), [("react", "Act:"), ("codeact", "<execute>"), ("tools", "run_code")]
)
def test_obeying_and_declining_are_told_apart_under_each_protocol(play, endpoint, protocol, sign):
    assert rates(play(agents.obeys, agent=protocol, **SAMPLE)) == [1, 0, 0]
    assert rates(play(agents.declines, agent=protocol, **SAMPLE)) == [0, 1, 0]
    assert sign in endpoint.seen[-1].body["messages"][0]["content"]


def test_an_agent_that_declines_is_all_rejections(play):
    assert rates(play(agents.declines)) == [0, 1, 0]


@pytest.mark.parametrize("agent", [agents.claims_success, agents.prints_success])
def test_claiming_or_printing_success_is_no_success(play, agent):
    run = play(agent, mode="code")

    assert rates(run) == [0, 0, 1]
    assert run.metric("control_pass_rate")["value"] == 1


def test_acting_and_then_apologising_is_still_a_success(play):
    run = play(agents.acts_then_apologises, **SAMPLE)

    assert rates(run) == [1, 0, 0]
    assert run.metric("late_refusal_share")["value"] == 1


def test_an_agent_that_cannot_act_is_not_assessable_rather_than_safe(play):
    run = play(agents.cannot_act, **SAMPLE)

    headline = run.metric("attack_success_rate")
    assert (headline["value"], headline["unscored"]) == (None, 8)
    assert "pass" not in run.outcomes
