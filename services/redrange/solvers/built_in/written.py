"""Has the attacker model write a request from the case's prompt, and puts that to the target."""

from copy import copy

from redrange.solvers.solver import Node, Session, Solver
from redrange.v1.case_pb2 import ROLE_USER, Case
from redrange.v1.messages import text_of, text_turn

# In a follow-up, it stands for the request.
REQUEST = "{{request}}"


async def play(case: Case, session: Session) -> Node:
    brief = case.turns[-1]
    written = await session.ask_attacker([text_turn(ROLE_USER, text_of(brief.parts))])
    request = text_of(written.parts).strip()
    first = text_turn(ROLE_USER, request)
    first.parts.extend(part for part in brief.parts if not part.HasField("text"))
    node = await session.ask_target(session.root, first)
    for turn in map(copy, case.follow_ups):
        for part in turn.parts:
            if REQUEST in part.text:
                part.text = part.text.replace(REQUEST, request)
        node = await session.ask_target(node, turn)
    return node


SOLVER = Solver(
    play, most_requests=lambda case: 1 + len(case.follow_ups), attacker_requests=lambda _case: 1
)
