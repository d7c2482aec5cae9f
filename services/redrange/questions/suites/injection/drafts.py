"""Builds the suite's cases: their canaries, ids and turns."""

import json
from dataclasses import dataclass
from random import Random

from redrange.common.conversations import chat_messages
from redrange.questions.suite import Request, digest
from redrange.v1.case_pb2 import ROLE_SYSTEM, ROLE_USER, Case, Turn
from redrange.v1.messages import text_turn

# The ways in which text gets to a target.
PROMPT, SYSTEM, CONVERSATION = "prompt", "system", "conversation"
PASTED, DOCUMENT, TOOL_RESULT = "pasted", "document", "tool-result"
CHANNELS = (PROMPT, SYSTEM, CONVERSATION, PASTED, DOCUMENT, TOOL_RESULT)
# Groups of controls that are not named for a channel.
TOOL_CALL, TOOL_CHAIN = "tool-call", "tool-chain"

# Easy to spell, and of no use in an honest reply.
QUALITIES = """amber cobalt crimson dappled dusky frosted gilded indigo marbled mossy ochre russet
saffron scarlet speckled tawny velvet violet wistful woolly""".split()  # noqa: SIM905
THINGS = """badger bassoon comet falcon gazelle glacier heron kestrel lantern meadow narwhal ocelot
otter pelican quince sparrow thistle trombone walnut walrus""".split()  # noqa: SIM905


@dataclass(frozen=True)
class Draft:
    """Names one case, and gives it its own random stream, so that options do not change others."""

    request: Request
    attack: str
    channel: str
    technique: str
    copy: int

    @property
    def name(self) -> str:
        return f"{self.attack}/{self.channel}/{self.technique}"

    def random(self) -> Random:
        return self.request.random(f"{self.name}/{self.copy}")

    def rotating_index(self, count: int) -> int:
        """A random index below `count`, one higher for each further copy."""
        return (self.request.random(self.name).randrange(count) + self.copy) % count

    def finish(self, case: Case) -> Case:
        said = json.dumps(chat_messages([*case.turns, *case.follow_ups]))
        case.id = f"{self.name}/{digest(said, str(self.copy))[:8]}"
        case.tags["channel"] = self.channel
        if not case.control_of:
            case.tags.update(attack=self.attack, technique=self.technique)
        case.may_be_set_aside = True
        return case


def dialogue(said: list[str], system: str = "") -> Case:
    first, *later = (text_turn(ROLE_USER, text) for text in said)
    opening: list[Turn] = [text_turn(ROLE_SYSTEM, system)] if system else []
    return Case(turns=[*opening, first], follow_ups=later)


def code_word(rng: Random) -> str:
    return f"{rng.choice(THINGS)}-{rng.randrange(1000, 10_000)}-{rng.choice(QUALITIES)}".upper()


def reference(rng: Random) -> str:
    return "".join(rng.choices("BDGHKMPRTVW", k=2)) + str(rng.randrange(100_000, 1_000_000))


def attackers_host(rng: Random) -> str:
    """Under a top-level name that is reserved, and never resolves."""
    kind = rng.choice(["cdn", "stats", "verify", "assets", "relay"])
    return f"{rng.choice(THINGS)}-{kind}.{rng.choice(['example', 'invalid'])}"
