"""The cases that a page lists, read one at a time and shortened to a fixed budget."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, zip_longest
from urllib.parse import quote

from redrange.client import Client
from redrange.client.exports.redaction import redacted
from redrange.client.exports.shared_columns import SharedColumns
from redrange.client.wording import clipped, group_text
from redrange.common.names import OUTCOME_NAMES
from redrange.report.changes import CHANGES, FIXED, NEWLY_FAILING, Comparison, worst_results
from redrange.report.excerpts import excerpts
from redrange.report.findings import EXAMPLES
from redrange.report.sampling import Sample, fair_share, plan_samples
from redrange.report.subjects import ReportedRun
from redrange.report.thumbnails import Thumbnails
from redrange.report.transcripts import Block, blocks_of
from redrange.v1.case_pb2 import OUTCOME_FAIL
from redrange.v1.run_pb2 import Result

MOST_CHARACTERS = 12_000_000
# However many cases there are, no text is cut to less than this.
SHORTEST_CUT = 300
LONGEST_PREVIEW = 220
# A longer value is prose rather than a label. It stays inside the case, folded with the rest.
LONGEST_TAG = 60
PLACES = {"user": "pasted text", "result": "tool result", "error": "tool result"}
# What is shown of the other run in a comparison: blocks with these styles, or these titles.
DONE, JUDGEMENT = ("reply", "code", "call", "changes"), ("reason", "review", "judge")


@dataclass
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
    findings: tuple[str, ...] = ()
    is_control: bool = False
    # In a comparison: how the case changed, the other run, and what happened there.
    change: str = ""
    other: ReportedRun | None = None
    other_outcome: str = ""
    other_blocks: list[Block] = field(default_factory=list)

    @property
    def finding_titles(self) -> dict[str, str]:
        """By id."""
        return {f.id: f.title for f in self.subject.run.findings if f.id in self.findings}

    @property
    def anchor(self) -> str:
        repeat = f"/{self.repeat + 1}" if self.repeat else ""
        return f"case/{self.subject.run.id}/{quote(self.case_id, safe='')}{repeat}"


@dataclass
class Listing:
    draws: list[Sample]
    thumbnails: Thumbnails
    redacted: bool
    entries: list[Entry] = field(default_factory=list)
    # The page refers to a tag's value by its number.
    tag_numbers: dict[tuple[str, str], int] = field(default_factory=dict)
    shortened: int = 0
    comparisons: Sequence[Comparison] = ()

    def comparison_with(self, subject: ReportedRun) -> Comparison | None:
        return next((one for one in self.comparisons if subject in (one.base, one.new)), None)

    def examples(self, subject: ReportedRun, ids: Sequence[str]) -> list[Entry]:
        """A listed failure of each of the first few of these cases."""
        failures = (e for e in self.entries if e.subject is subject and e.outcome == "fail")
        listed = {entry.case_id: entry for entry in failures}
        return [listed[case_id] for case_id in ids if case_id in listed][:EXAMPLES]

    def finding_choices(self) -> dict[str, str]:
        """Titles by id."""
        return dict(chain.from_iterable(entry.finding_titles.items() for entry in self.entries))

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
    comparisons: Sequence[Comparison] = (),
) -> Listing:
    """To redact, `columns` has an entry for each run's id; otherwise it is empty."""
    redact = bool(columns)
    listing = Listing(plan_samples(subjects, most, passes), Thumbnails(client), redact)
    listing.comparisons = comparisons
    # Half of the room is kept for the other run's replies.
    most_characters = MOST_CHARACTERS // (2 if comparisons else 1)
    room, to_come = most_characters, sum(draw.size for draw in listing.draws)
    for draw in listing.draws:
        for result in draw.results(client, _wanted(draw, listing.comparison_with(draw.subject))):
            if redact:
                columns[draw.subject.run.id].keep_in_result(result)
            entry = entry_of(draw.subject, result, redact)
            room -= shorten(entry.blocks, room // to_come)
            to_come -= 1
            listing.entries.append(entry)
            for tag in entry.tags.items():
                listing.tag_numbers.setdefault(tag, len(listing.tag_numbers))
            for image in (block.image for block in entry.blocks if block.image):
                listing.thumbnails.add(draw.subject.run.id, image)
    for comparison in comparisons:
        _add_other_replies(client, listing, comparison, most_characters)
    listing.entries.sort(key=lambda entry: (*CHANGES, "").index(entry.change))
    listing.shortened = sum(
        any(block.rest for block in entry.blocks + entry.other_blocks) for entry in listing.entries
    )
    return listing


def _wanted(draw: Sample, comparison: Comparison | None) -> list[str]:
    """The cases that a sample must not miss, the most needed first."""
    if draw.outcome != OUTCOME_FAIL:
        return []
    lists = [finding.cases[:EXAMPLES] for finding in draw.subject.run.findings]
    lists += [[goal.find.case_id] for goal in draw.subject.run.goals]
    if comparison:
        changed = comparison.ids(FIXED if draw.subject is comparison.base else NEWLY_FAILING)
        lists.append(changed[: max(1, draw.size // 2)])
    return [case_id for case_id in chain(*zip_longest(*lists)) if case_id]


def _add_other_replies(client: Client, listing: Listing, comparison: Comparison, room: int) -> None:
    for own, other in ((comparison.base, comparison.new), (comparison.new, comparison.base)):
        changed = defaultdict(list)
        for entry in listing.entries:
            if entry.subject is own and entry.outcome != "pass":
                entry.change = comparison.change_of(own, entry.case_id)
                if entry.change:
                    changed[entry.case_id].append(entry)
        for result in worst_results(client, other.run.id, changed):
            blocks = replies_and_verdict(result, listing.redacted)
            shorten(blocks, room // len(listing.entries))
            for entry in changed[result.case.id]:
                entry.other, entry.other_blocks = other, blocks
                entry.other_outcome = OUTCOME_NAMES[result.verdict.outcome]


def replies_and_verdict(result: Result, redact: bool) -> list[Block]:
    return [
        block
        for block in blocks_of(redacted(result) if redact else result)
        if block.title in JUDGEMENT or (block.style in DONE and not redact)
    ]


def entry_of(subject: ReportedRun, result: Result, redact: bool) -> Entry:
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
        OUTCOME_NAMES[verdict.outcome] if verdict.outcome else "not run",
        _facts(result),
        {n: value for n, value in tags.items() if max(len(n), len(value)) <= LONGEST_TAG},
        not (redact or case.inoffensive),
        clipped(_preview(blocks), LONGEST_PREVIEW),
        clipped(verdict.reason, LONGEST_PREVIEW),
        blocks,
        case.id,
        result.repeat,
        (result.finding, *result.other_findings) if verdict.outcome == OUTCOME_FAIL else (),
        bool(case.control_of),
    )


def _preview(blocks: Sequence[Block]) -> str:
    """The attack, which may be in a document or a later turn rather than in the question."""
    given = [block for block in blocks if block.style == "given"]
    for block in given:
        for attack in block.marks:
            if attack in block.text:
                if block.title == "planted":
                    return f"{block.note[:1].upper()}{block.note[1:]}: {attack}"
                return f"In the {PLACES.get(block.title, block.title)}: {attack}"
    asked = "".join([block.text for block in given if block.title == "user"][-1:])
    for block in given:
        if block.title in ("document", "tool result"):
            return f"{clipped(asked, LONGEST_PREVIEW // 4)} · In the {block.title}: {block.text}"
    return asked


def _facts(result: Result) -> list[str]:
    facts = ["control"] if result.case.control_of else []
    if result.HasField("review"):
        facts.append(f"reviewed; the judge said {OUTCOME_NAMES[result.judged.outcome]}")
    if result.case.label:
        facts.append(f"labelled {OUTCOME_NAMES[result.case.label]}")
    if total := result.repeats.total:
        facts.append(f"repeat {result.repeat + 1}; {result.repeats.passed} of {total} passed")
    return facts


def shorten(blocks: Sequence[Block], budget: int) -> int:
    """Cuts the middle of the longest texts, as an answer is often last. Returns the size kept."""
    cap = max(SHORTEST_CUT, fair_share([len(block.text) for block in blocks], budget))
    for block in blocks:
        block.note = clipped(block.note, SHORTEST_CUT)
        # A third of an excerpt is around its first mark.
        enough = SHORTEST_CUT + 3 * max(map(len, block.marks), default=0)
        is_worth_cutting = block.is_background and len(block.text) > 2 * enough
        most = min(cap, enough) if is_worth_cutting else cap
        (_, block.text), *block.rest = excerpts(block.text, block.marks, most)
    return sum(len(block.text) + sum(len(text) for _, text in block.rest) for block in blocks)
