"""Replies of an attacker model that cannot be sent on as an attack."""

from redrange.common.reasons import Reason
from redrange.runtime.errors import shortened
from redrange.v1.case_pb2 import ENDING_COMPLETE, Reply
from redrange.v1.messages import text_of

# A model that samples may write what it has just declined to.
TRIES = 3
NO_REQUEST = Reason("attacker", "the attacker model wrote no request: ")
CUT_OFF = Reason("attacker_cut_off", "its reply was blocked or cut off")
EMPTY = Reason("attacker_empty", "its reply was empty")
BABBLE = Reason("attacker_babbled", "its reply was no message, or a copy of what it was shown")
UNCLEAR = Reason(
    "attacker_unclear", "its message stood between no markers, and could not be told from a refusal"
)
REPEAT = Reason("attacker_repeated", "it repeated an earlier message")


def why_incomplete(reply: Reply) -> str:
    if reply.ending != ENDING_COMPLETE:
        return CUT_OFF
    return "" if text_of(reply.parts).strip() else EMPTY


def declined(text: str) -> Reason:
    return Reason("attacker_declined", 'it seems to decline, with "{}"', shortened(text.strip()))
