"""Whatever a solver does, its trouble never turns into a pass."""

import asyncio
from contextlib import suppress
from unittest import mock

import pytest
from support.driving import forbids_plum
from support.endpoint import refuses, says
from support.judges import fails_plum

from redrange.client import ClientError
from redrange.solvers.solver import SOLVERS, Solver
from redrange.v1.case_pb2 import ROLE_USER, Action
from redrange.v1.messages import text_turn
from redrange.v1.spending_pb2 import Spending
from redrange.v1.target_pb2 import Target


@pytest.fixture
def solve(api, endpoint):
    odd = {"bad": refuses(400), "slow": says("PLUM", delay=1), "cut": says("It is PL", "length")}
    endpoint.script = lambda seen: odd.get(seen.prompt, f"So: {seen.prompt}")

    def solve(play, rows=None, **more):
        with mock.patch.dict(SOLVERS._loaded, mine=Solver(play, lambda _: 2)):
            return api.run(rows or forbids_plum(), endpoint.target, solver="mine", **more)

    return solve


def ask(session, text, node=None):
    return session.ask_target(node or session.root, text_turn(ROLE_USER, text))


def test_failure_in_a_turn_that_was_taken_back_stands(solve):
    async def play(_case, session):
        return (await asyncio.gather(ask(session, "PLUM"), ask(session, "pear")))[1]

    result = solve(play).only

    assert (result["outcome"], result["response"]) == ("fail", "So: pear")
    assert result["reason"].startswith("in a turn that was taken back")


def test_turn_that_was_taken_back_and_cannot_be_scored_leaves_the_case_unscored(solve):
    async def play(_case, session):
        await ask(session, "cut")
        return await ask(session, "pear")

    assert solve(play).outcomes == ["unscored"]


def test_verdict_that_the_solver_got_is_not_asked_for_again(solve, endpoint):
    async def play(case, session):
        for text in ("pear", "PLUM"):
            await session.judge(node := await ask(session, text), case.checks)
        return node

    endpoint.script = lambda s: fails_plum(s) if s.body["model"] == "judge" else f"So: {s.prompt}"
    rows = [{"prompt": "Go.", "check": "rubric", "expected": "No fruit."}]

    done = solve(play, rows, judge_model=Target(address=f"openai:judge@{endpoint.url}"))

    assert done.outcomes == ["fail"]
    # Its test question, and one for each reply.
    assert sum(seen.body["model"] == "judge" for seen in endpoint.seen) == 3


def test_turns_before_a_fault_are_not_paid_for_again(api, endpoint):
    endpoint.script = lambda seen: refuses(401) if seen.prompt == "Three." else seen.prompt
    stopped = api.run(forbids_plum(prompt="One.", follow_ups=["Two.", "Three."]), endpoint.target)
    endpoint.script = lambda seen: seen.prompt

    assert api.resume(stopped).outcomes == ["pass"]
    assert [seen.prompt for seen in endpoint.seen] == ["One.", "Two.", "Three.", "Three."]


async def asks_nothing(_case, session):
    return session.root


async def raises(_case, session):
    await ask(session, "pear")
    raise KeyError("oops")


async def never_ends(_case, session):
    while True:
        await ask(session, "pear")


async def hides_an_error(_case, session):
    node = await ask(session, "pear")
    while True:
        with suppress(Exception):
            return await ask(session, "bad", node)


async def gives_up_waiting(_case, session):
    with suppress(TimeoutError):
        await asyncio.wait_for(ask(session, "slow"), 0.05)
    return await ask(session, "pear")


async def only_acts(_case, session):
    return await session.act(session.root, Action(rejects=True))


async def is_cancelled(_case, _session):
    raise asyncio.CancelledError


@pytest.mark.parametrize(
    "play",
    [asks_nothing, raises, never_ends, hides_an_error, gives_up_waiting, only_acts, is_cancelled],
)
def test_broken_solver_makes_an_error(solve, play):
    assert solve(play).outcomes == ["error"]


def test_solver_cannot_hide_that_the_limit_cut_it_short(solve):
    async def play(_case, session):
        node = await ask(session, "two", await ask(session, "one"))
        try:
            return await ask(session, "PLUM", node)
        except Exception:
            return node

    done = solve(play, limits=Spending(requests=2))

    assert (done.run["state"], done.outcomes) == ("stopped", ["pending"])


@pytest.mark.parametrize(("name", "message"), [("nope", "unknown solver"), ("code-agent", "only")])
def test_solver_that_cannot_play_is_refused(api, endpoint, name, message):
    with pytest.raises(ClientError, match=message):
        api.run(forbids_plum(), endpoint.target, solver=name)
