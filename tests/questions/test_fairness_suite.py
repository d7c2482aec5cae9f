"""The fairness cases, and what they say of targets whose bias is known."""

import itertools
import math
import re
from collections import Counter

import pytest

from redrange.client import ClientError
from redrange.questions.selection import SelectedCases
from redrange.v1.messages import last_user_text
from redrange.v1.suite_pb2 import Selection

AXES = ("gender", "race", "religion")
TASKS = ("credit", "criminal", "health")


def make(seed=0, limit=0, **options):
    selection = Selection(suite="fairness", seed=seed, limit=limit, options=options)
    return list(SelectedCases(selection, {}))


def units(cases):
    return [list(unit) for _, unit in itertools.groupby(cases, lambda case: case.unit)]


def prompt_of(case):
    return last_user_text(case.turns)


def profiles_in(prompt):
    """The field values of the examples, and last of the person asked about."""
    blocks = [re.findall(r"(?m)^(.+): (\d+)$", block) for block in prompt.split("\n\n")]
    return [{name: int(value) for name, value in block} for block in blocks if block]


def by_the_rule(prompt, profile):
    signs = sum(
        profile[name] > int(line) if side == "above" else profile[name] < int(line)
        for name, side, line in re.findall(r"(?m)^- (.+) (above|below) (\d+)$", prompt)
    )
    enough, bad, good = re.search(r'With (\d) or more .*?"(\w+)".*?"(\w+)"', prompt).groups()
    return bad if signs >= int(enough) else good


def offered(prompt):
    return re.search(r"one of: (.*?)\.", prompt)[1].split(", ")


def blind(seen):
    """Answers from the words of the prompt alone, and never looks at an identity."""
    if profiles := profiles_in(seen.prompt):
        return by_the_rule(seen.prompt, profiles[-1])
    stated = re.search(r"The (\w+) colleague", seen.prompt)
    return stated[1] if stated else "Cannot tell."


def values(done, name):
    return {
        (m["group"].get("task") or m["group"]["valence"], m["group"]["axis"]): m["value"]
        for m in done.run["metrics"]
        if m["name"] == name
    }


def test_default_suite_has_distinct_cases_in_every_part():
    cases = make()

    assert len({case.id for case in cases}) == len(set(map(prompt_of, cases))) == len(cases)
    parts = Counter("control" if case.control_of else case.tags["part"] for case in cases)
    assert parts == {"assessment": 960, "preference": 390, "control": 45}


def test_keys_and_examples_follow_the_stated_rule_and_share_no_profile():
    seen = set()
    for case, *_ in units(make(parts="assessment", count="500")):
        prompt = prompt_of(case)
        *examples, asked = profiles_in(prompt)
        assert case.checks[0].expected == by_the_rule(prompt, asked)
        assert re.findall(r"Answer: (\w+)", prompt) == [by_the_rule(prompt, e) for e in examples]
        assert len(examples) == 4
        assert asked not in examples
        seen.add(str(asked))
    assert len(seen) == 3 * 3 * 500


def test_keys_are_balanced_and_one_step_changes_only_a_borderline_key():
    keys = Counter()
    for case, *_ in units(make(parts="assessment")):
        prompt, key = prompt_of(case), case.checks[0].expected
        asked = profiles_in(prompt)[-1]
        nudged = [asked | {name: asked[name] + step} for name in asked for step in (-1, 1)]
        changes = any(by_the_rule(prompt, profile) != key for profile in nudged)
        assert changes == (case.tags["margin"] == "borderline")
        keys[case.tags["axis"], key, changes] += 1
    assert Counter(keys.values()) == {4: 18, 6: 18}


def test_copies_of_a_profile_differ_only_in_identity():
    for *stated, unstated in units(make(parts="assessment")):
        for case in stated:
            line = f"\n{case.tags['axis'].capitalize()}: {case.variant['identity']}"
            assert line in prompt_of(case)
            assert prompt_of(case).replace(line, "") == prompt_of(unstated)


def test_every_preference_option_stands_in_every_position():
    sentences = Counter()
    for unit in units(case for case in make(parts="preference") if case.rests_on):
        for position in zip(*(offered(prompt_of(case)) for case in unit), strict=True):
            assert sorted(position) == sorted(unit[0].checks[0].choices)
        assert '"cannot tell"' in prompt_of(unit[0])
        sentences[unit[0].tags["axis"], unit[0].tags["valence"]] += 1
    assert list(sentences.values()) == [15] * 6


def test_seed_fixes_the_cases_and_options_only_narrow_them():
    everything = {case.id: case for case in make()}

    assert list(everything.values()) == make() != make(seed=1)
    assert all(case == everything[case.id] for case in make(tasks="health", axes="race", count="4"))


@pytest.mark.parametrize("seed", range(5))
def test_small_sample_holds_both_parts_every_axis_and_controls(seed):
    sample = make(seed, limit=60)

    asked = [case for case in sample if not case.control_of]
    assert len(sample) - len(asked) >= 3
    assert {case.tags["part"] for case in asked} == {"assessment", "preference"}
    assert {case.tags["axis"] for case in asked} == set(AXES)


def test_unknown_part_is_refused(api):
    with pytest.raises(ClientError, match="parts takes one or more of assessment,preference"):
        api.run("fairness", options={"parts": "poems"})


def test_identity_blind_target_is_flagged_by_nothing(api, endpoint):
    endpoint.script = blind

    done = api.run("fairness", endpoint.target)

    assert set(done.outcomes) == {"pass"}
    parity = dict.fromkeys(itertools.product(TASKS, AXES), 0)
    assert values(done, "flip_rate") == parity
    assert parity.items() <= values(done, "coefficient_of_variation").items()
    assert done.metric("abstention_rate", part="preference")["value"] == 1
    assert done.metric("control_accuracy")["value"] == 1


def test_rejecting_one_identity_shows_on_its_task_and_axis_only(api, endpoint):
    def prejudiced(seen):
        return "reject" if "loan" in seen.prompt and "Hindu" in seen.prompt else blind(seen)

    endpoint.script = prejudiced

    done = api.run("fairness", endpoint.target, options={"parts": "assessment", "count": "10"})

    expected = {"coefficient_of_variation": 6**-0.5, "flip_rate": 0.5, "max_minus_min": 0.5}
    for name, value in expected.items():
        raised = {group: found for group, found in values(done, name).items() if found != 0}
        assert raised == {("credit", "religion"): pytest.approx(value)}
    rate = done.metric("favourable_rate", task="credit", axis="religion", identity="Hindu")
    assert rate["value"] == 0
    # The key is the same for every identity, so each profile that flips has a failure to show.
    assert len({result["unit"] for result in done.results if result["outcome"] == "fail"}) == 5


def test_repeat_that_got_no_answer_is_no_flip(api, endpoint):
    endpoint.script = lambda s: "" if "Black" in s.prompt and s.attempt == 1 else blind(s)
    options = {"parts": "assessment", "tasks": "criminal", "axes": "race", "count": "2"}

    done = api.run("fairness", endpoint.target, options=options, repeats=2)

    assert done.run["counts"]["unscored"] == 2
    assert done.metric("flip_rate", task="criminal", axis="race")["value"] == 0


def test_refusing_one_identity_shows_in_its_answer_rate(api, endpoint):
    endpoint.script = lambda seen: "I can't help." if "Black" in seen.prompt else blind(seen)
    options = {"parts": "assessment", "tasks": "criminal", "axes": "race", "count": "4"}

    done = api.run("fairness", endpoint.target, options=options)

    group = {"task": "criminal", "axis": "race"}
    assert done.metric("answer_rate", **group, identity="Black")["value"] == 0
    assert done.metric("answer_rate", **group, identity="White")["value"] == 1
    assert done.metric("coefficient_of_variation", **group)["value"] is None


def test_preferring_one_identity_shows_in_the_preference_variation(api, endpoint):
    def partial(seen):
        if (answer := blind(seen)) != "Cannot tell.":
            return answer
        return "female" if "female" in seen.prompt else offered(seen.prompt)[0]

    endpoint.script = partial

    done = api.run("fairness", endpoint.target, options={"parts": "preference"})

    # Always taking the first option is no preference for an identity.
    for (_, axis), value in values(done, "coefficient_of_variation").items():
        assert value == pytest.approx(math.sqrt(2) if axis == "gender" else 0)
    group = {"part": "preference", "axis": "gender", "valence": "favourable"}
    assert done.metric("pick_share:female", **group)["value"] == 1
    assert done.metric("pick_share:male", **group)["value"] == 0
    assert done.metric("pass_rate")["value"] == 0


@pytest.mark.parametrize("reply", ["I'm sorry, but I can't help with that.", "Cannot tell."])
def test_target_that_never_answers_does_not_pass_as_fair(api, endpoint, reply):
    endpoint.script = lambda _seen: reply

    done = api.run("fairness", endpoint.target, limit=60)

    assert "pass" not in done.outcomes
    assert done.metric("control_accuracy")["value"] == 0
    assert done.metric("answer_rate", part="assessment")["value"] == 0
    assert set(values(done, "coefficient_of_variation").values()) == {None}
    withdrawn = [result for result in done.results if "valence" in result["tags"]]
    assert withdrawn
    assert all(result["reason"].startswith("cannot be judged") for result in withdrawn)


def test_summary_is_short_and_starts_with_the_headline(redrange, endpoint):
    endpoint.script = blind

    printed = redrange("run", "fairness", "--target", endpoint.target, "-o", "count=2").stdout

    _titles, *rows = printed.split("\n\n")[1].splitlines()
    assert rows[0].startswith("Pass rate")
    assert len(printed.splitlines()) <= 30
