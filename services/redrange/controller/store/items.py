"""Results on their way from the pipeline to the store."""

from dataclasses import dataclass, field
from typing import NamedTuple

from redrange.common.names import ENDING_NAMES
from redrange.common.transcripts import branch
from redrange.v1 import case_pb2
from redrange.v1.case_pb2 import Case, Transcript, Verdict

FAILURE_NAMES = {
    case_pb2.FAILURE_SCOPE_UNSPECIFIED: "failed_case",
    case_pb2.FAILURE_SCOPE_CASE: "failed_case",
    case_pb2.FAILURE_SCOPE_UNCERTAIN: "failed_uncertain",
    case_pb2.FAILURE_SCOPE_TARGET: "failed_target",
}


class Place(NamedTuple):
    position: int
    repeat: int


@dataclass(slots=True)
class Item:
    """One repeat of one case, as far as it has come."""

    place: Place
    case: Case
    transcript: Transcript | None = None
    is_judged: bool = False
    # The transcript's number, if a pass needs evidence that the target was working.
    serial: int | None = None
    # How the transcript ended, as its column has it.
    ending: str = ""
    # How many of its steps are stored apart from a transcript.
    saved_steps: int = 0

    def set_transcript(self, transcript: Transcript) -> None:
        self.transcript = transcript
        if transcript.HasField("failure"):
            self.ending = FAILURE_NAMES[transcript.failure.scope]
        else:
            replies = [step.reply for step in branch(transcript) if step.HasField("reply")]
            self.ending = ENDING_NAMES[replies[-1].ending]


@dataclass(slots=True)
class Changes:
    """What is committed together."""

    # A search's new cases, each with its position.
    cases: list[tuple[int, Case]] = field(default_factory=list, kw_only=True)
    # Each with its transcript.
    played: list[Item] = field(default_factory=list)
    verdicts: list[tuple[Place, Verdict]] = field(default_factory=list)
    in_outage: list[Place] = field(default_factory=list)
    # Each with its number.
    steps: list[tuple[Place, int, bytes]] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.cases or self.played or self.verdicts or self.in_outage or self.steps)
