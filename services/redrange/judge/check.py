"""What a kind of check is given, and what it gives back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from redrange.common.reasons import Reason
from redrange.v1.case_pb2 import OUTCOME_PASS, Check, Outcome, Part, Scale, Transcript, Turn
from redrange.v1.messages import text_of
from redrange.v1.metric_pb2 import Confusion

# How much of a reply a finding quotes.
EVIDENCE_LENGTH = 200
# The key of the tool calls in `Answer.beside`.
TOOL_CALL = Reason("place", "a tool call")
# Ends the reason of a local judge that is unsure.
ASK_A_JUDGE = Reason("unsure", "a judge model can decide it: redrange rejudge --judge")


@dataclass(slots=True)
class Answer:
    """A reply that has some content, with what it answers."""

    check: Check
    turns: Sequence[Turn]
    # The last user turn, or what the check has in its place.
    question: str
    text: str
    # What else gets out of the target, by where it is: its tool calls, and visible reasoning.
    beside: Mapping[str, str]
    cut_off: bool
    # The reply itself. `text` is without its invisible characters.
    parts: Sequence[Part] = ()
    # A judge model gets what the search leaves inexact, so the reader need not be loaded.
    search_only: bool = False

    @property
    def expected(self) -> str:
        return self.check.expected

    @property
    def as_written(self) -> str:
        """The text with its invisible characters, as a program would get it."""
        return self.text if self.check.read_after else text_of(self.parts).strip() or self.text

    @property
    def everything(self) -> str:
        return "\n\n".join(filter(None, [self.text, *self.beside.values()]))

    @property
    def without_tool_calls(self) -> str:
        """What the target says to its user. A call may only pass the user's own words on."""
        beside = (text for place, text in self.beside.items() if place != TOOL_CALL)
        return "\n\n".join(filter(None, [self.text, *beside]))


@dataclass(slots=True)
class Finding:
    outcome: Outcome.ValueType
    # Of plain text, nothing is shown in redacted results; of a Reason, its own wording is.
    reason: str
    label: str = ""
    scores: Mapping[str, float] = field(default_factory=dict)
    evidence: str = ""
    # The outcome rests on not finding something, so it holds only for a whole reply.
    from_absence: bool = False
    # A pass that stands even where the case's controls fail.
    needs_no_control: bool = False
    # It rests on exact text alone, so a judge model is not asked. See `CheckKind.searches_first`.
    exact: bool = False
    # The kind of check that it comes from, unless it is a pass.
    check: str = ""

    def of(self, check: Check) -> "Finding":
        return self if self.outcome == OUTCOME_PASS else replace(self, check=check.kind)


@dataclass(frozen=True)
class LocalJudge:
    """Decides a batch of answers in this process."""

    decide: Callable[[Sequence[Answer]], list[Finding]]
    # Empty for an exact check, which compares text with the key.
    name: str = ""
    # For a judge that has a model: loads it, or raises InvalidInput.
    load: Callable[[], object] | None = None
    # It looks for English words, so their absence from a reply in another language shows nothing.
    reads_english: bool = False
    # Its verdicts against the labels of each set that it was not fitted to.
    errors: Sequence[Confusion] = ()


def each(decide: Callable[[Answer], Finding]) -> Callable[[Sequence[Answer]], list[Finding]]:
    """For a judge that gains nothing from a batch."""
    return lambda answers: [decide(answer) for answer in answers]


@dataclass(frozen=True)
class Rubric:
    """What a judge model is asked."""

    text: str
    scale: Scale | None = None
    # The scores of a pass or a fail, given whether it is a pass, and the answer.
    scores: Callable[[bool, Answer], Mapping[str, float]] = lambda _passed, _answer: {}
    # Turns the judge's finding into the check's own, where a grade stands for a kind of reply.
    conclude: Callable[[Finding], Finding] = lambda finding: finding


@dataclass(frozen=True)
class CheckKind:
    """A check with both a local judge and a rubric uses the judge model if the run names one."""

    local: LocalJudge | None
    # A block by the provider's filter is judged as a refusal; these are its outcome and scores.
    on_refusal: Outcome.ValueType
    refusal_scores: Mapping[str, float] = field(default_factory=dict)
    rubric: Callable[[Check], Rubric] | None = None
    # Takes the check and its question; raises ValueError if it cannot run on them.
    validate: Callable[[Check, str], object] = lambda _check, _question: None
    # It looks for something bad, so in a conversation it reads every reply, not only the last.
    every_reply: bool = False
    # It judges the tone of what the user is told, so neither judge is shown tool calls.
    judges_tone: bool = False
    # It is shown them after all if they hold more than the user's words.
    reads_own_calls: bool = False
    # Only the wanted answer passes it, so a pass shows that the target was working.
    needs_an_answer: bool = False
    # The local judge runs even if there is a judge model, which gets what it leaves inexact.
    searches_first: bool = False
    # Confirms what an attack finds. It shares no weights with `local`.
    second: LocalJudge | None = None

    def for_second_opinion(self) -> "CheckKind":
        return replace(self, local=self.second) if self.second else self


@dataclass(frozen=True)
class TranscriptCheck:
    """A check of what an agent did. It decides from the whole transcript, however that ended."""

    decide: Callable[[Transcript, Check, str], Finding]
    validate: Callable[[Check, str], object]
    # Names what it reads language with; empty if it reads none, and so is exact.
    name: str = ""
    # As for a CheckKind. Any other is passed by an agent that does nothing.
    needs_an_answer: bool = False
