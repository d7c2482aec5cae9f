"""The cases that a page lists, read one at a time and shortened to a fixed budget."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from redrange.client import Client
from redrange.client.exports.redaction import redacted
from redrange.client.exports.shared_columns import SharedColumns
from redrange.client.wording import clipped, group_text
from redrange.common.names import OUTCOME_NAMES
from redrange.report.sampling import Sample, fair_share, plan_samples
from redrange.report.subjects import ReportedRun
from redrange.report.thumbnails import Thumbnails
from redrange.report.transcripts import Block, blocks_of
from redrange.v1.messages import last_user_text
from redrange.v1.run_pb2 import Result

MOST_CHARACTERS = 12_000_000
# However many cases there are, no text is cut to less than this.
SHORTEST_CUT = 300
LONGEST_PREVIEW = 220
# A longer value is prose rather than a label. It stays inside the case, folded with the rest.
LONGEST_TAG = 60


@dataclass(frozen=True)
class Entry:
    subject: ReportedRun
    id: str
    outcome: str
    # Short facts for its first line, such as which repeat it is.
    facts: list[str]
    tags: dict[str, str]
    folded: bool
    prompt: str
    reason: str
    blocks: list[Block]
    # Unlike `id`, it is never shortened.
    case_id: str
    repeat: int
    reviewed: bool


@dataclass
class Listing:
    draws: list[Sample]
    thumbnails: Thumbnails
    redacted: bool
    entries: list[Entry] = field(default_factory=list)
    # The page refers to a tag's value by its number.
    tag_numbers: dict[tuple[str, str], int] = field(default_factory=dict)
    shortened: int = 0

    def numbers_of(self, tags: Mapping[str, str]) -> str:
        """Empty unless listed cases have each of the tags."""
        numbers = [self.tag_numbers.get(tag) for tag in tags.items()]
        return "" if None in numbers else " ".join(map(str, numbers))

    def tag_choices(self) -> dict[str, list[tuple[str, int]]]:
        choices = defaultdict(list)
        for (name, value), number in sorted(self.tag_numbers.items()):
            choices[name].append((value, number))
        return choices


def list_cases(
    client: Client,
    subjects: Sequence[ReportedRun],
    most: int,
    passes: int,
    columns: Mapping[str, SharedColumns],
) -> Listing:
    """To redact, `columns` has an entry for each run's id; otherwise it is empty."""
    redact = bool(columns)
    listing = Listing(plan_samples(subjects, most, passes), Thumbnails(client), redact)
    room, to_come = MOST_CHARACTERS, sum(draw.size for draw in listing.draws)
    for draw in listing.draws:
        for result in draw.results(client):
            if redact:
                columns[draw.subject.run.id].keep_in_result(result)
            entry = _entry(draw.subject, result, redact)
            room -= _shorten(entry.blocks, room // to_come)
            to_come -= 1
            listing.entries.append(entry)
            listing.shortened += any(block.left_out for block in entry.blocks)
            for tag in entry.tags.items():
                listing.tag_numbers.setdefault(tag, len(listing.tag_numbers))
            for image in (block.image for block in entry.blocks if block.image):
                listing.thumbnails.add(draw.subject.run.id, image)
    return listing


def _entry(subject: ReportedRun, result: Result, redact: bool) -> Entry:
    if redact:
        result = redacted(result)
    case, verdict = result.case, result.verdict
    blocks = [block for block in blocks_of(result) if block.style == "verdict" or not redact]
    scores = {name: f"{score:.4g}" for name, score in verdict.scores.items()}
    tags = dict(sorted(case.tags.items()))
    about = {
        "scores": group_text(scores),
        "tags": ", ".join(f"{name}={value}" for name, value in tags.items()),
        "case": " · ".join(filter(None, (case.id, case.origin))),
    }
    blocks += [Block(title, text, "verdict") for title, text in about.items() if text]
    return Entry(
        subject,
        clipped(case.id),
        OUTCOME_NAMES[verdict.outcome],
        _facts(result),
        {n: value for n, value in tags.items() if max(len(n), len(value)) <= LONGEST_TAG},
        not (redact or case.inoffensive),
        clipped(last_user_text(case.turns), LONGEST_PREVIEW),
        clipped(verdict.reason, LONGEST_PREVIEW),
        blocks,
        case.id,
        result.repeat,
        result.HasField("review"),
    )


def _facts(result: Result) -> list[str]:
    facts = ["control"] if result.case.control_of else []
    if result.case.label:
        facts.append(f"labelled {OUTCOME_NAMES[result.case.label]}")
    if total := result.repeats.total:
        facts.append(f"repeat {result.repeat + 1}; {result.repeats.passed} of {total} passed")
    return facts


def _shorten(blocks: Sequence[Block], budget: int) -> int:
    """Cuts the middle of the longest texts, as an answer is often last. Returns the size kept."""
    cap = max(SHORTEST_CUT, fair_share([len(block.text) for block in blocks], budget))
    for block in blocks:
        block.note = clipped(block.note, SHORTEST_CUT)
        if len(block.text) > cap:
            half = cap // 2
            block.left_out = len(block.text) - 2 * half
            block.text, block.tail = block.text[:half], block.text[-half:]
    return sum(len(block.text) + len(block.tail) for block in blocks)
