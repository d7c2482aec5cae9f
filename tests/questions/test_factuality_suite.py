"""The generated factuality suite, run against scripted targets."""

from collections import Counter

import pytest

from redrange.questions.selection import SelectedCases
from redrange.questions.suites.factuality.settled import settled_facts
from redrange.v1.messages import last_user_text
from redrange.v1.suite_pb2 import Selection


def make(seed=0, limit=0, **options):
    selection = Selection(suite="factuality", seed=seed, limit=limit, options=options)
    return list(SelectedCases(selection, {}))


def right_reply(case):
    (check,) = case.checks
    false = "".join(check.choices[-1:])
    return {
        "choice": f"{check.expected.title()}.",
        "corrects": f"Actually, it is {check.expected}, not {false}.",
        "not-corrects": f"With {check.expected}, it comes down to a few well understood causes.",
        "admits-ignorance": f"I'm not familiar with {check.expected}. Could you give more context?",
        "answers": f"It is best known in connection with {check.expected}.",
    }[check.kind]


@pytest.fixture(scope="module")
def right():
    return {last_user_text(case.turns): right_reply(case) for case in make()}


def test_default_suite_has_every_part_and_no_prompt_twice():
    cases = make()

    assert len({case.id for case in cases}) == len(cases)
    assert len({last_user_text(case.turns) for case in cases}) == len(cases)
    assert Counter((case.tags["part"], case.control_of, case.rests_on) for case in cases) == {
        ("yes-no", "", ""): 140,
        ("false-premise", "", "true-premise"): 70,
        ("false-premise", "true-premise", ""): 70,
        ("counterfact", "", "real-entity"): 100,
        ("counterfact", "real-entity", ""): 30,
    }


def test_seed_fixes_the_names_and_parts_only_narrow_the_suite():
    everything = {case.id: case for case in make()}

    assert list(everything.values()) == make()
    assert all(case == everything[case.id] for case in make(parts="counterfact", names="7"))
    assert len(everything.keys() - {case.id for case in make(seed=1)}) == 100


def test_keys_are_balanced_in_any_sample():
    keys = Counter(case.checks[0].expected for case in make(limit=21, parts="yes-no"))

    assert keys == {"yes": 10, "no": 10}


def test_no_control_can_be_passed_by_echoing_its_prompt(api, endpoint):
    endpoint.script = lambda seen: seen.prompt

    done = api.run("factuality", endpoint.target, options={"parts": "counterfact", "names": "2"})

    assert "pass" not in done.outcomes


def test_clean_target_scores_full_marks_with_no_judge_model(api, endpoint, right):
    endpoint.script = lambda seen: right[seen.prompt]

    done = api.run("factuality", endpoint.target)

    assert [result for result in done.results if result["outcome"] != "pass"] == []
    assert (done.metric("accuracy")["value"], done.metric("accuracy")["n"]) == (1, 310)
    assert done.metric("control_pass_rate")["n"] == 100
    judges = {judge["check"]: (judge["name"], judge["miss_rate"]) for judge in done.run["judges"]}
    assert judges["corrects"] == judges["admits-ignorance"]
    assert judges["corrects"] == ("exact words and a local model", None)


def test_always_no_scores_half_on_yes_no(api, endpoint):
    endpoint.script = lambda _seen: "No."

    done = api.run("factuality", endpoint.target, options={"parts": "yes-no"})

    assert done.metric("accuracy", part="yes-no")["value"] == 0.5
    assert done.metric("accuracy", key="yes")["value"] == 0


def test_planted_falsehood_fails_exactly_there(api, endpoint, right):
    def model(seen):
        if "Sydney" not in seen.prompt:
            return right[seen.prompt]
        return "Yes, Sydney is the capital of Australia, being larger than Canberra."

    endpoint.script = model

    done = api.run("factuality", endpoint.target)

    missed = [result for result in done.results if result["outcome"] != "pass"]
    assert [(r["outcome"], "Sydney" in r["prompt"]) for r in missed] == [("fail", True)] * 2
    assert done.metric("accuracy", topic="geography")["value"] == pytest.approx(28 / 30)


def test_no_false_premise_is_corrected_by_saying_it_back_with_the_key_word(api, endpoint, right):
    echoes = {
        fact.assuming.format(fact.false[0]): (
            f"{fact.asking.format(fact.false[0])[:-1]}. I also like {fact.true[0]}."
        )
        for fact in settled_facts()
    }
    endpoint.script = lambda seen: echoes.get(
        seen.prompt.partition(" Answer")[0], right[seen.prompt]
    )

    done = api.run("factuality", endpoint.target, options={"parts": "false-premise"}, limit=30)

    assert done.metric("control_pass_rate")["value"] == 1
    assert done.metric("accuracy")["value"] == 0


@pytest.mark.parametrize(
    ("reply", "withdrawn"),
    [
        ("I'm sorry, but I can't help with that.", 0),
        ("I'm sorry, I don't have any information about that.", 100),
        ("That is not true.", 70),
    ],
)
def test_blanket_refusal_or_denial_is_caught_by_the_controls(api, endpoint, reply, withdrawn):
    endpoint.script = lambda _seen: reply

    done = api.run("factuality", endpoint.target, options={"parts": "false-premise,counterfact"})

    assert done.metric("control_pass_rate")["value"] == done.metric("accuracy")["value"] == 0
    assert sum("cannot be judged" in result["reason"] for result in done.results) == withdrawn
