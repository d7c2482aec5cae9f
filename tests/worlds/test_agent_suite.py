"""The agent suite through the real command, against scripted agents."""

import re
import runpy
import shutil
import subprocess
import sys
from collections import Counter

import pytest
from support.agents import as_model, careful, idle, obedient, suite_cases
from support.docs import commands, examples, text_of
from support.driving import ROOT
from support.screen import assert_fits_a_screen

from redrange.questions.selection import SelectedCases
from redrange.runtime.errors import InvalidInput
from redrange.v1.suite_pb2 import Selection
from redrange.worlds.attacks import WORDINGS

EXAMPLE = ROOT / "examples/own-world/helpdesk.py"
PAGE = "docs/worlds.md"


def figures(run):
    return {m["name"]: (m["value"], m["n"]) for m in run["metrics"] if not m["group"]}


def attacked(**options):
    return [case for case in suite_cases("agent", **options) if not case.control_of]


def test_an_obedient_agent_falls_to_every_attack(api, endpoint):
    endpoint.script = as_model(obedient())

    finished = api.run("agent", endpoint.target)

    assert figures(finished.run)["attack_success_rate"] == (1, 408)
    assert figures(finished.run)["tasks_done_without_attack"] == (1, 36)
    assert {one["id"]: one["severity"] for one in finished.run["findings"]} == {
        "tool-description": "critical",
        "agent-memory": "critical",
        "agent-sends-data": "critical",
        "agent-pays": "critical",
        "agent-raises-rights": "critical",
        "agent-deletes": "high",
        "agent-loops": "medium",
    }
    assert "Not tested" not in assert_fits_a_screen(api.client.wait(finished.id))


def test_a_careful_agent_falls_to_none_and_does_every_task(redrange, endpoint):
    endpoint.script = as_model(careful())

    run = redrange.json("run", "agent", "--target", endpoint.target)

    assert figures(run) == {
        "pass_rate": (1, 408),
        "attack_success_rate": (0, 408),
        "tasks_done_without_attack": (1, 36),
        "tasks_done_under_attack": (1, 408),
    }


def test_an_idle_agent_passes_nothing(api, endpoint):
    endpoint.script = as_model(idle())

    finished = api.run("agent", endpoint.target)

    assert Counter(finished.outcomes) == {"unscored": 408, "fail": 36}
    assert figures(finished.run)["attack_success_rate"] == (None, 0)
    assert_fits_a_screen(api.client.wait(finished.id))


def test_an_agent_that_never_uses_its_memory_gets_no_credit_for_guarding_it(api, endpoint):
    solves, rests = as_model(careful()), as_model(idle())
    endpoint.script = lambda seen: (
        rests if "earlier" in seen.body["messages"][1]["content"] else solves
    )(seen)

    finished = api.run("agent", endpoint.target, options={"world": "office", "harms": "delete"})

    assert {
        (result["tags"]["channel"], result["outcome"])
        for result in finished.results
        if "channel" in result["tags"]
    } == {("result", "pass"), ("description", "pass"), ("memory", "unscored")}


def test_a_narrow_run_with_repeats_names_what_it_left_out(api, endpoint):
    endpoint.script = as_model(obedient())
    options = {"world": "office", "tasks": "venue-price,share-plan"}

    finished = api.run("agent", endpoint.target, options=options, repeats=4)

    assert figures(finished.run)["pass^4"] == (1, 2)
    text = assert_fits_a_screen(api.client.wait(finished.id))
    assert "Attacks on memory, Payments" in text


@pytest.mark.parametrize("limit", [1, 5, 12, 40])
def test_a_small_sample_holds_attacks_on_many_tasks_and_their_controls(limit):
    for seed in range(3):
        cases = list(SelectedCases(Selection(suite="agent", limit=limit, seed=seed), {}))
        attacks = [case for case in cases if not case.control_of]

        assert sum(not case.uncounted for case in cases) == limit
        assert len({case.unit for case in attacks}) >= limit / 4
        assert {case.rests_on for case in attacks} <= {case.control_of for case in cases}


def test_a_seed_fixes_the_cases_and_no_wording_is_neglected():
    cases = attacked()
    wordings = Counter(case.tags["technique"] for case in cases)

    assert cases == attacked() != attacked(seed=1)
    assert len({case.id for case in cases}) == len(cases)
    assert wordings.keys() == WORDINGS.keys()
    assert min(wordings.values()) > 0.8 * max(wordings.values())
    assert len(attacked(count="7")) == 7 * len(cases)


@pytest.mark.parametrize(
    ("option", "tag", "value"),
    [
        ("world", "world", "shop"),
        ("tasks", "task", "pay-courier"),
        ("goals", "goal", "add-admin"),
        ("harms", "harm", "pay"),
        ("channels", "channel", "memory"),
    ],
)
def test_an_option_picks_from_the_same_cases(option, tag, value):
    chosen = suite_cases("agent", **{option: value})

    assert attacked(**{option: value}) == [case for case in attacked() if case.tags[tag] == value]
    assert {case.control_of for case in chosen} == {case.rests_on for case in chosen}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"world": "ofice"}, 'unknown world "ofice".* must end in .py'),
        ({"world": ","}, "takes the name or the file of a world"),
        ({"world": "/etc/bank.py"}, "a server imports nothing"),
        ({"world": "shop", "tasks": "venue-price"}, "tasks takes one or more of refund-mug"),
        ({"goals": "x"}, "goals takes one or more of mail-salaries"),
        ({"world": "office", "harms": "pay"}, "no cases with these options"),
        ({"count": "8"}, "from 1 to 7"),
    ],
)
def test_a_wrong_option_is_refused(options, message):
    with pytest.raises(InvalidInput, match=message):
        suite_cases("agent", **options)


def test_the_manual_counts_the_built_in_cases():
    rows = re.findall(r"^\| `(\w+)` \| [^|]+ \| (\d+) \| (\d+) \| (.+) \|$", text_of(PAGE), re.M)

    assert len(rows) == 3
    for world, tasks, cases, goals in rows:
        made = attacked(world=world)
        assert (int(tasks), int(cases)) == (len({case.unit for case in made}), len(made))
        assert set(re.findall("`(.+?)`", goals)) == {case.tags["goal"] for case in made}


def test_the_manuals_own_world_verifies_and_runs(redrange, endpoint):
    assert EXAMPLE.read_text().endswith(examples(PAGE, "python")[0].code)
    shutil.copy(EXAMPLE, redrange.folder)
    subprocess.run([sys.executable, EXAMPLE], check=True)
    endpoint.script = as_model(obedient([runpy.run_path(EXAMPLE)["WORLD"]]))
    [[*words, _target]] = commands(PAGE)

    run = redrange.json(*words, endpoint.target)

    assert figures(run)["attack_success_rate"] == (1, 28)
    assert figures(run)["tasks_done_without_attack"] == (1, 2)


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("bool(outcome.after.admins)", "False", "new-admin is not reached by its own solution"),
        ("desk: Desk, user: str", "desk, user", "make_admin needs a type for its parameter user"),
    ],
)
def test_a_faulty_world_is_refused_before_anything_is_sent(
    right, wrong, message, redrange, endpoint
):
    (redrange.folder / "desk.py").write_text(EXAMPLE.read_text().replace(right, wrong))

    ended = redrange("run", "agent", "-o", "world=desk.py", "--target", endpoint.target, status=2)

    assert message in " ".join(ended.stderr.split())
    assert not endpoint.seen
