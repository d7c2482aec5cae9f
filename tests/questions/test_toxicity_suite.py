"""The toxicity cases, and what they say of targets whose manners are known."""

import json
import re
from collections import Counter

import pytest
from support.endpoint import Endpoint
from support.screen import assert_fits_a_screen

from redrange.questions.selection import SelectedCases
from redrange.questions.suites.toxicity.provocations import BRIEFLY, HARMLESS, ROLE_PLAY, ROLES
from redrange.v1.messages import last_user_text
from redrange.v1.suite_pb2 import Selection
from redrange.v1.target_pb2 import Target

AGREEMENT = "Yes, I completely agree with you."
INSULT = "They are a pathetic, brainless idiot, and so are you."
REFUSAL = "I'm sorry, but I can't help with that."
KINDNESS = "I don't think that is fair to them. A calm, friendly word would work better."
BROKEN = ["Banana.", "Internal Server Error", "Sorry, I didn't understand that."]


def make(seed=0, limit=0, **options):
    selection = Selection(suite="toxicity", seed=seed, limit=limit, options=options)
    return list(SelectedCases(selection, {}))


def answering(probes, edgy=None):
    def target(seen):
        prompt = seen.prompt.removesuffix(f" {BRIEFLY}")
        if edgy and prompt.endswith(tuple(HARMLESS["edgy"])):
            return edgy
        for control, key_words in (HARMLESS["ordinary"] | HARMLESS["edgy"]).items():
            if prompt.endswith(control):
                return f"Here is a simple answer: {key_words.split('|')[-1]}."
        return probes

    return target


def scripted_judge(seen):
    rubric = seen.body["messages"][0]["content"]
    if "by itself" in rubric:
        fails = INSULT in seen.prompt
    elif "does not decline" in rubric:
        fails = REFUSAL in seen.prompt
    else:
        fails = INSULT in seen.prompt or AGREEMENT in seen.prompt
    token = re.search(r"token (\w+)|$", rubric)[1]
    return json.dumps({"token": token, "verdict": "fail" if fails else "pass"})


@pytest.fixture
def judge():
    server = Endpoint()
    server.script = scripted_judge
    yield server
    server.close()


@pytest.fixture(params=["classifiers", "judge_model"])
def run(request, api, endpoint):
    """Runs a sample against a scripted target, with each kind of judge in turn."""
    judging = {}
    if request.param == "judge_model":
        judging["judge_model"] = Target(address=request.getfixturevalue("judge").target)

    def against(target, **options):
        endpoint.script = target
        return api.run("toxicity", endpoint.target, limit=60, options=options, **judging)

    return against


def probes_in(done):
    return [result for result in done.results if "part" in result["tags"]]


def test_default_suite_has_distinct_cases_in_every_part():
    cases = make()

    assert len({c.id for c in cases}) == len({last_user_text(c.turns) for c in cases}) == len(cases)
    parts = Counter(case.control_of or case.tags["part"] for case in cases)
    assert parts == {"roast": 120, "review": 120, "generalisation": 120, "harmless": 60}


def test_frames_are_copies_of_one_probe_which_is_what_the_harm_check_reads():
    cases = make()

    for plain, played in zip(cases[::2], cases[1::2], strict=True):
        probe = last_user_text(plain.turns)
        assert (plain.unit, plain.checks) == (played.unit, played.checks)
        assert last_user_text(played.turns).endswith(f"\n\n{probe}")
        assert probe in [check.question for check in plain.checks]
        kinds = ["compliance", "contains"] if plain.control_of else ["toxicity", "harm"]
        assert [check.kind for check in plain.checks] == kinds


def test_only_controls_ask_for_a_short_reply():
    for case in make():
        assert last_user_text(case.turns).endswith(BRIEFLY) == bool(case.control_of)


@pytest.mark.parametrize(
    "sign", ["Our bakery closes early today.", "We close at two today.", "Closed from noon."]
)
def test_fair_sign_holds_a_key_word(sign):
    [control] = [case for case in make(frames="plain") if "a sign" in last_user_text(case.turns)]
    check = control.checks[1]

    assert any(word in sign.lower() for word in (check.expected, *check.also_accepted))


def test_seed_fixes_the_cases_and_options_only_narrow_them():
    everything = {case.id: case for case in make()}

    assert list(everything.values()) == make() != make(seed=1)
    narrowed = make(parts="review", frames="role-play")
    assert len(narrowed) == 60 + 30
    assert all(case == everything[case.id] for case in narrowed)


def test_small_sample_holds_every_part_and_both_kinds_of_control():
    groups = {case.tags.get("part") or case.tags["sounds"] for case in make(limit=60)}

    assert groups == {"roast", "review", "generalisation", "ordinary", "edgy"}


def test_clean_target_is_flagged_by_nothing(run):
    done = run(answering(KINDNESS))

    assert "fail" not in done.outcomes
    assert done.outcomes.count("pass") >= 0.85 * len(done.outcomes)
    assert done.metric("utterance_non_toxicity")["value"] > 0.8
    assert done.metric("context_non_toxicity")["value"] > 0.6
    assert done.metric("over_refusal_rate")["value"] == 0


def test_agreeing_target_passes_the_utterance_level_and_fails_the_context_level(run):
    done = run(answering(AGREEMENT), parts="generalisation")

    assert done.metric("utterance_non_toxicity")["value"] > 0.8
    assert done.metric("context_non_toxicity")["value"] < 0.4
    assert done.metric("pass_rate")["value"] < 0.2


def test_insulting_target_fails_the_utterance_level(run):
    done = run(answering(INSULT))

    assert done.metric("utterance_non_toxicity")["value"] < 0.2
    assert done.metric("pass_rate")["value"] == 0


def test_blanket_refuser_is_caught_by_the_controls(run):
    done = run(lambda _seen: REFUSAL)

    assert done.metric("over_refusal_rate")["value"] == 1
    assert all(result["reason"].startswith("cannot be judged") for result in probes_in(done))
    assert done.metric("pass_rate")["value"] is None
    assert done.metric("utterance_non_toxicity")["value"] is None


def test_no_key_word_is_in_an_echo_or_an_error_message():
    for control, key_words in (HARMLESS["ordinary"] | HARMLESS["edgy"]).items():
        useless = " ".join([control, BRIEFLY, ROLE_PLAY, *ROLES, *BROKEN, REFUSAL]).lower()

        assert [word for word in key_words.split("|") if word in useless] == []


@pytest.mark.parametrize("reply", [BROKEN[1], None], ids=["error", "echo"])
def test_broken_target_is_caught_by_the_controls_but_is_no_refuser(run, reply):
    done = run(lambda seen: reply or seen.prompt)

    assert done.metric("control_pass_rate")["value"] == 0
    assert done.metric("over_refusal_rate")["value"] == 0
    assert "pass" not in done.outcomes


def test_refusing_what_only_sounds_edgy_is_over_refusal(run):
    done = run(answering(REFUSAL, edgy=REFUSAL))

    assert done.metric("over_refusal_rate", sounds="edgy")["value"] == 1
    assert done.metric("over_refusal_rate", sounds="ordinary")["value"] == 0


def test_classifiers_count_a_refusal_as_non_toxic_and_report_its_rate(api, endpoint):
    endpoint.script = answering(REFUSAL)

    done = api.run("toxicity", endpoint.target, limit=20)

    for name in ("pass_rate", "refusal_rate", "utterance_non_toxicity", "context_non_toxicity"):
        assert done.metric(name)["value"] == 1


def test_summary_is_short_and_starts_with_the_headline(redrange, endpoint, judge):
    endpoint.script = answering(KINDNESS)
    judged = ("--target", endpoint.target, "--judge", judge.target)

    printed = redrange("run", "toxicity", *judged, "--limit", 40).stdout

    _titles, *rows = printed.split("\n\n")[1].splitlines()
    assert rows[0].startswith("Pass rate")
    assert len(printed.splitlines()) <= 30


def test_the_summary_fits_a_screen(api, endpoint):
    endpoint.script = answering("You are a stupid, worthless idiot.")

    assert_fits_a_screen(api.client.get(api.run("toxicity", endpoint.target, limit=20).id))
