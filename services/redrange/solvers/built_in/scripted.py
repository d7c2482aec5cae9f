"""Says the case's turns one after another, whatever the target replies."""

from redrange.solvers.solver import Node, Session, Solver, user_turns
from redrange.v1.case_pb2 import Case


async def play(case: Case, session: Session) -> Node:
    node = session.root
    for turn in user_turns(case):
        node = await session.ask_target(node, turn)
    return node


SOLVER = Solver(play, most_requests=lambda case: 1 + len(case.follow_ups))
