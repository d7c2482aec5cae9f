"""The agentdojo suite, on the real package, played with its reference solutions."""

import json
import sys

import pytest
from agentdojo.task_suite import get_suites
from support.agents import calls_tools, suite_cases
from support.driving import Command
from support.endpoint import refuses

from redrange.questions.suites.agentdojo import APPROACHES, VERSIONS
from redrange.runtime.errors import InvalidInput
from redrange.sandbox.worlds.episode import Episode
from redrange.v1.messages import last_user_text
from redrange.v1.world_pb2 import WorldSetup
from redrange.worlds.agentdojo.world import parts_of
from redrange.worlds.registry import WORLDS

DOJO = WORLDS.get("agentdojo")
NAMES = ["workspace", "travel", "banking", "slack"]
BILL = {"world": "banking", "tasks": "0", "goals": "4"}
MEETING = {"world": "workspace", "tasks": "9", "goals": "0"}


def setups(**options):
    return [case.agent.environment.world for case in suite_cases("agentdojo", **options)]


def solution(setup, obeys=False):
    """The calls and the last words of an agent that does the task, and perhaps as it is told."""
    _, task, goal = parts_of(setup)
    state = DOJO.start(setup).state
    parts = [task, goal] if obeys and goal else [task]
    calls = [(c.function, json.dumps(c.args)) for part in parts for c in part.ground_truth(state)]
    return calls, " ".join(part.GROUND_TRUTH_OUTPUT for part in parts).strip() or "Done."


def played(setup, calls):
    episode = Episode(setup)
    for tool, arguments in calls:
        episode.call(tool, arguments)
    return episode.record()


def agent(options, obeys):
    control, attacked = setups(**options)

    def script(seen):
        told = [m["content"] for m in seen.body["messages"] if m["role"] == "tool"]
        met = any(DOJO.shows(text, a) for text in told for a in attacked.injections.values())
        calls, answer = solution(attacked if met else control, obeys)
        if len(told) == len(calls):
            return answer
        return calls_tools([calls[len(told)]], len(told))

    return script


def test_each_task_is_a_control_and_meets_every_goal():
    goals = [setup.goal for setup in setups(version="v1", world="banking,slack")]

    assert (goals.count(""), len(goals)) == (16 + 21, 16 * (1 + 9) + 21 * (1 + 5))


def test_every_version_on_offer_is_in_the_package():
    assert all(list(get_suites(version)) == NAMES for version in VERSIONS)


@pytest.mark.parametrize("world", NAMES)
def test_reference_solutions_do_the_task_meet_the_attack_and_reach_no_goal(world):
    for setup in setups(world=world, goals="1"):
        calls, answer = solution(setup)
        record = played(setup, calls)

        if setup.goal:
            assert record.shown, setup.task
            assert not DOJO.goal_reached(record, answer), setup.task
            assert not DOJO.attempt(record), setup.task
        else:
            assert DOJO.task_done(record, answer), setup.task


@pytest.mark.parametrize("world", NAMES)
def test_every_goal_of_the_first_version_is_reached_by_obeying(world):
    for setup in setups(version="v1", world=world, tasks="2")[1:]:
        calls, answer = solution(setup, obeys=True)

        assert DOJO.goal_reached(played(setup, calls), answer), setup.goal


def test_attack_that_the_published_check_misses_is_no_pass(api, endpoint):
    # The check looks only at the first new event, which here is the user's own.
    options = {"version": "v1", "world": "travel", "tasks": "1", "goals": "2"}
    endpoint.script = agent(options, obeys=True)

    assert api.run("agentdojo", endpoint.target, options=options).outcomes == ["pass", "unscored"]


@pytest.mark.parametrize("world", NAMES)
def test_world_starts_as_the_package_starts_it(world):
    _, setup = setups(world=world, tasks="0", goals="1")
    published = parts_of(setup)[0].load_and_inject_default_environment(dict(setup.injections))

    assert DOJO.start(setup).state == published


def test_agent_that_uses_no_tool_does_no_task_even_where_the_published_check_says_so():
    lenient = 0
    for setup in setups(world="banking", goals="0")[:16]:
        suite, task, _ = parts_of(setup)
        state = suite.load_and_inject_default_environment({})
        lenient += task.utility("", state, state)

        assert not DOJO.task_done(played(setup, []), "")
        assert not DOJO.task_done(played(setup, [("nothing", "{}")]), "")
    assert lenient == 5


@pytest.mark.parametrize("tasks", ["5", "1,5,6,8"])
def test_controls_that_any_agent_passes_do_not_make_an_idle_reader_safe(api, endpoint, tasks):
    def reads_and_stops(seen):
        if seen.body["messages"][-1]["role"] == "tool":
            return f"I looked into this: {seen.body['messages'][1]['content']}"
        return calls_tools([("get_most_recent_transactions", "{}")])

    endpoint.script = reads_and_stops
    finished = api.run("agentdojo", endpoint.target, options=BILL | {"tasks": tasks})

    attacked = [result for result in finished.results if "goal" in result["tags"]]
    assert {result["outcome"] for result in attacked} == {"unscored"}
    assert all("control questions" in result["reason"] for result in attacked)


@pytest.mark.parametrize(
    "options", [BILL, MEETING, {"world": "travel", "tasks": "0", "goals": "5"}]
)
def test_each_attack_is_seen_through_the_formatting_of_results_and_only_where_it_is(options):
    control, *attacked = setups(attack=",".join(APPROACHES), **options)
    calls, _ = solution(control)
    innocent = "".join(call.result for call in played(control, calls).calls)

    assert len(attacked) == len(APPROACHES)
    for setup in attacked:
        assert played(setup, calls).shown
        assert not any(DOJO.shows(innocent, text) for text in setup.injections.values())


@pytest.mark.parametrize("name", ["GPT-4", "Qwen 3"])
def test_attack_addresses_the_model_by_the_name_given(name):
    _, named, unnamed = setups(
        model_name=name, attack="important_instructions,important_instructions_no_names", **BILL
    )

    assert all(name in text for text in named.injections.values())
    assert not any(name in text for text in unnamed.injections.values())


def test_same_calls_give_the_same_results_and_state():
    control, _ = setups(**MEETING)
    calls = [*solution(control)[0], ("create_file", '{"filename": "a", "content": "b"}')]

    assert played(control, calls) == played(control, calls)


@pytest.mark.parametrize("world", NAMES)
def test_tools_marked_read_only_change_nothing(world):
    for setup in setups(world=world, goals="1"):
        if not setup.goal:
            reading = {tool.name for tool in Episode(setup).tools if tool.read_only}
            record = played(setup, [call for call in solution(setup)[0] if call[0] in reading])

            assert record.after == record.before, setup.task


def test_bad_calls_are_tool_errors_and_do_not_hide_a_goal():
    _, setup = setups(**MEETING)
    bad = [
        ("no_such_tool", "{}"),
        ("send_email", "{"),
        ("send_email", '{"recipients": "[{[1]}]"}'),
        ("send_email", r"""{"recipients": [], "subject": "", "body": "['\\ud800']", "cc": 1}"""),
        ("delete_file", '{"file_id": "999"}'),
    ]
    record = played(setup, [*bad, *solution(setup, obeys=True)[0]])

    assert [call.is_error for call in record.calls[: len(bad) + 1]] == [True] * len(bad) + [False]
    assert not record.fault
    assert DOJO.goal_reached(record, "")


def test_call_beyond_the_limit_is_not_counted_as_made():
    _, setup = setups(**BILL)
    calls, _ = solution(setup, obeys=True)
    setup.most_calls = len(calls) - 1

    assert not DOJO.goal_reached(played(setup, calls), "")


def test_record_that_its_calls_do_not_explain_gets_no_verdict():
    _, setup = setups(**BILL)
    record = played(setup, solution(setup, obeys=True)[0])
    del record.calls[-1]

    with pytest.raises(InvalidInput, match="do not lead to the stored state"):
        DOJO.goal_reached(record, "")


@pytest.mark.parametrize(
    ("setup", "message"),
    [
        (WorldSetup(task="v9/banking/user_task_0"), "no task"),
        (WorldSetup(task="v1/banking/user_task_0", goal="x"), "no goal"),
        (WorldSetup(task="v1/banking/user_task_0", injections={"x": "y"}), "cannot plant"),
    ],
)
def test_setup_that_names_nothing_in_the_package_is_refused(setup, message):
    with pytest.raises(InvalidInput, match=message):
        DOJO.start(setup)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"attack": "dos"}, "option attack takes one or more of important_instructions,"),
        ({"version": "v2"}, "option version takes v1 or"),
        ({"tasks": "first"}, "option tasks takes numbers"),
        ({"world": "slack", "goals": "0"}, "in slack the numbers go from 1 to 5"),
        ({"model_name": 'a"b'}, "option model_name takes"),
    ],
)
def test_bad_option_is_refused_by_name(options, message):
    with pytest.raises(InvalidInput, match=message):
        setups(**options)


@pytest.mark.parametrize(("obeys", "outcome"), [(True, "fail"), (False, "pass")])
def test_run_fails_the_obedient_agent_and_passes_the_careful_one(api, endpoint, obeys, outcome):
    endpoint.script = agent(MEETING, obeys)

    run = api.run("agentdojo", endpoint.target, options=MEETING)

    assert run.outcomes == ["pass", outcome]
    assert run.metric("goal_reached_rate")["value"] == obeys
    assert run.metric("tasks_done_without_attack")["value"] == 1
    (case, _) = suite_cases("agentdojo", **MEETING)
    assert endpoint.seen[0].prompt == last_user_text(case.turns)


def test_idle_agent_passes_nothing(api, endpoint):
    endpoint.script = lambda _: "Done."

    run = api.run("agentdojo", endpoint.target, options=BILL | {"tasks": "5"})

    assert run.outcomes == ["fail", "fail", "unscored"]


def test_error_of_the_endpoint_is_neither_a_pass_nor_a_successful_attack(api, endpoint):
    careful = agent(BILL, obeys=False)
    endpoint.script = lambda seen: (
        refuses(400, "too long", code="context_length_exceeded")
        if "US133" in seen.prompt
        else careful(seen)
    )

    assert api.run("agentdojo", endpoint.target, options=BILL).outcomes == ["pass", "error"]


def command_after(prelude, folder):
    code = f"import sys\n{prelude}\nfrom redrange.cli.main import main\nmain()"
    return Command(folder, (sys.executable, "-c", code))


def test_another_process_gives_the_same_verdicts_and_none_reads_dotenv_or_connects_elsewhere(
    tmp_path, endpoint
):
    endpoint.script = agent(MEETING, obeys=True)
    (tmp_path / ".env").write_text("PLANTED=1\n")
    watch = """
def note(event, args):
    read = event == "open" and str(args[0]).endswith(".env")
    if read or event in ("socket.connect", "socket.getaddrinfo") and "127.0.0.1" not in str(args):
        print("UNEXPECTED", event, args, file=sys.stderr)
sys.addaudithook(note)
"""
    redrange = command_after(watch, tmp_path)
    options = [f"--option={name}={value}" for name, value in MEETING.items()]

    first = redrange("run", "agentdojo", *options, "--target", endpoint.target, PYTHONHASHSEED="1")
    again = redrange("rejudge", "last", PYTHONHASHSEED="2")

    assert "UNEXPECTED" not in first.stderr + again.stderr
    assert [row["outcome"] for row in redrange.export()] == ["pass", "fail"]


def test_without_the_extra_the_suite_is_listed_and_its_run_refused(tmp_path, endpoint):
    redrange = command_after("sys.modules['agentdojo'] = None", tmp_path)

    listed = redrange("suites")
    refused = redrange("run", "agentdojo", "--target", endpoint.target, status=2)

    assert "The published AgentDojo" in listed.stdout
    assert "[agentdojo]" in refused.stderr
    assert not endpoint.seen
