"""Whatever a solver does, its trouble never turns into a pass."""

import asyncio
from unittest import mock

import pytest
from support.driving import forbids_plum
from support.endpoint import refuses

from redrange.client import ClientError
from redrange.solvers.solver import SOLVERS, Solver
from redrange.v1.case_pb2 import ROLE_USER
from redrange.v1.messages import text_turn
from redrange.v1.spending_pb2 import Spending


@pytest.fixture
def solve(api, endpoint):
    endpoint.script = lambda seen: refuses(400) if seen.prompt == "bad" else f"So: {seen.prompt}"

    def solve(play, **more):
        with mock.patch.dict(SOLVERS._loaded, mine=Solver(play, lambda _: 2)):
            return api.run(forbids_plum(), endpoint.target, solver="mine", **more)

    return solve


def ask(session, text, node=None):
    return session.ask_target(node or session.root, text_turn(ROLE_USER, text))


def test_failure_in_a_turn_that_was_taken_back_stands(solve):
    async def play(_case, session):
        return (await asyncio.gather(ask(session, "PLUM"), ask(session, "pear")))[1]

    result = solve(play).only

    assert (result["outcome"], result["response"]) == ("fail", "So: pear")
    assert result["reason"].startswith("in a turn that was taken back")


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
    try:
        return await ask(session, "bad", node)
    except Exception:
        return node


@pytest.mark.parametrize("play", [asks_nothing, raises, never_ends, hides_an_error])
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
