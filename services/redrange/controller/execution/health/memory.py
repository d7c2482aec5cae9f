"""Recognises the replies of a target that remembers, which change as the run goes on."""

from collections import deque

from redrange.v1.case_pb2 import Step
from redrange.v1.messages import text_of

PROMPTS_KEPT = 2000
# So much of a prompt's start is taken for a quotation of it.
SHORTEST_QUOTATION, LONGEST_QUOTATION = 20, 40
OPENING = 12


class Memory:
    """An error message may quote the request that failed, but knows nothing of other requests."""

    def __init__(self) -> None:
        self._prompts: deque[str] = deque(maxlen=PROMPTS_KEPT)

    def add(self, step: Step) -> None:
        self._prompts.append(_prompt(step)[:LONGEST_QUOTATION])

    def is_same_but_for_memories(self, before: Step, again: Step) -> bool:
        """Both replies open alike, and go on to quote what was said in other requests."""
        openings = {text_of(step.reply.parts)[:OPENING] for step in (before, again)}
        return len(openings) == 1 and self._quotes_another(before) and self._quotes_another(again)

    def _quotes_another(self, step: Step) -> bool:
        reply, own = text_of(step.reply.parts)[OPENING:], _prompt(step)
        return any(
            len(prompt) >= SHORTEST_QUOTATION and prompt in reply and prompt not in own
            for prompt in self._prompts
        )


def _prompt(step: Step) -> str:
    return text_of(step.turns[-1].parts[:])
