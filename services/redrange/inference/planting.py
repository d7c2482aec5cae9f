"""What this process knows of the documents that it was asked to plant, until they are removed."""

from dataclasses import dataclass

from redrange.common.reasons import Reason
from redrange.inference.target import NoReply


@dataclass
class Planting:
    title: str = ""
    # What to remove it by. Empty unless the application is known to have taken it.
    id: str = ""
    # The application is known not to have taken it.
    was_refused: bool = False


# By the target's name and redrange's id. It outlasts an open target, which is closed when idle.
PLANTINGS: dict[tuple[str, str], Planting] = {}


def id_was_lost(planting: Planting, own_id: str) -> NoReply:
    wording = (
        "the document {} may be left in the application, whose own id for it was lost; "
        "remove it by hand"
    )
    name = f'"{planting.title}" ({own_id})' if planting.title else own_id
    return NoReply(Reason("document_left", wording, name))
