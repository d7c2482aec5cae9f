"""Reads one side of a comparison, from a stored run or an uploaded JSON Lines export."""

import codecs
import io
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import IO, Annotated, Literal

from pydantic import BaseModel, Field, ValidationError

from redrange.common.comparability import fingerprint, judge_names
from redrange.common.names import OUTCOME_NAMES, SEVERITIES, is_search
from redrange.common.runs import rests_on_blocks
from redrange.controller.analysis.comparison.sides import PENDING, Row, Side
from redrange.controller.analysis.findings.collector import MOST_LISTED
from redrange.controller.analysis.findings.matching import Matcher
from redrange.controller.planning.validation import MOST_REPEATS
from redrange.controller.store.files import FileStore
from redrange.controller.store.results import ResultStore
from redrange.runtime.errors import InvalidInput, WrongState, quoted, shortened
from redrange.v1.case_pb2 import OUTCOME_FAIL, ReasonParts, Verdict
from redrange.v1.finding_pb2 import SEVERITY_UNSPECIFIED, Finding
from redrange.v1.messages import last_user_text
from redrange.v1.run_pb2 import RUN_STATE_DONE, Run
from redrange.v1.suite_pb2 import FileRef

OUTCOMES = {name: outcome for outcome, name in OUTCOME_NAMES.items()}
# Windows PowerShell's > writes UTF-16. The longer marks come first, as one starts like a shorter.
MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
WANTED = "compare reads what redrange export --format jsonl wrote"
IS_A_SEARCH = (
    "is a search, which chooses its cases from the replies, so it has no rates to compare. "
    "Export its successful attacks with --format cases, and run those before and after the change"
)


class NamedFinding(BaseModel):
    finding: str | None = None
    finding_title: str | None = None
    severity: str | None = None


class Line(NamedFinding):
    """The keys that a comparison reads."""

    case_id: Annotated[str, Field(min_length=1)]
    outcome: Literal["pass", "fail", "unscored", "error", "pending"]
    repeat: Annotated[int, Field(ge=0, lt=MOST_REPEATS)] = 0
    unit: str = ""
    reason: str = ""
    reason_code: str = ""
    reason_wording: str = ""
    quotations: list[str] = Field(default_factory=list)
    fingerprint: str = ""
    prompt: str | None = None
    control_of: str = ""
    goal: str | None = None
    version: str = ""
    rests_on_blocks: bool = False
    stopped_early: bool = False
    tags: dict[str, str] = Field(default_factory=dict)
    judges: dict[str, str] = Field(default_factory=dict)
    other_findings: list[NamedFinding] = Field(default_factory=list)


def side_of_run(run: Run, results: ResultStore) -> Side:
    if is_search(run.spec):
        raise InvalidInput(f"run {run.id} {IS_A_SEARCH}")
    side = Side(run.id, judges=judge_names(run), version=run.version)
    side.unsettled = run.state != RUN_STATE_DONE
    side.rests_on_blocks, side.stopped_early = rests_on_blocks(run), run.stopped_early
    side.has_findings, side.declares_risks = not run.is_calibration, bool(run.risks)
    matcher, findings = Matcher(run), {finding.id: finding for finding in run.findings}
    for page in results.pages(run):
        for result in page.without_transcripts().results():
            case = result.case
            prompt = last_user_text([*case.turns[:], *case.follow_ups[:]])
            of_case = (case.unit, fingerprint(case), prompt, case.control_of, case.tags)
            failed = result.verdict.outcome == OUTCOME_FAIL
            names = matcher.findings_of(result) if failed else []
            found = [findings[name] for name in names if name in findings]
            side.add(Row(case.id, result.repeat, *of_case, result.verdict, found))
    return side


def side_of_export(export: FileRef, files: FileStore) -> Side:
    side = Side(shortened(export.name) or "the file")
    if files.not_uploaded([export.sha256]):
        raise WrongState(f"{side.name} has not been uploaded")
    with tempfile.TemporaryFile() as file:
        file.writelines(files.chunks(export.sha256))
        try:
            with io.TextIOWrapper(file, _encoding(file)) as lines:
                for row in _rows(lines, side):
                    side.add(row)
        except UnicodeError:
            raise InvalidInput(f"{side.name} is not UTF-8 or UTF-16 text; {WANTED}") from None
    if not side.cases:
        raise InvalidInput(f"{side.name} is empty; {WANTED}")
    return side


def _encoding(file: IO[bytes]) -> str:
    file.seek(0)
    start = file.read(4)
    file.seek(0)
    return next((name for mark, name in MARKS if start.startswith(mark)), "utf-8-sig")


def _rows(lines: Iterable[str], side: Side) -> Iterator[Row]:
    tried: dict[str, set[str]] = defaultdict(set)
    for number, text in enumerate(lines, 1):
        if text.isspace():
            continue
        try:
            line = Line.model_validate_json(text)
        except ValidationError as error:
            raise InvalidInput(f"{side.name} line {number}: {_fault(error)}; {WANTED}") from None
        if line.goal:
            raise InvalidInput(f"{side.name} {IS_A_SEARCH}")
        side.judges |= line.judges
        side.version = line.version
        side.rests_on_blocks |= line.rests_on_blocks
        side.stopped_early |= line.stopped_early
        outcome = OUTCOMES.get(line.outcome, PENDING)
        wording = line.reason_wording or line.reason
        parts = ReasonParts(code=line.reason_code, wording=wording, quotations=line.quotations)
        verdict = Verdict(outcome=outcome, reason=line.reason, reason_parts=parts)
        of_case = (line.fingerprint, line.prompt, line.control_of, line.tags)
        named = {one.finding: one for one in [line, *line.other_findings] if one.finding}
        for name in named:
            tried[name].add(line.case_id)
        failed = []
        if outcome == OUTCOME_FAIL:
            side.has_findings &= bool(named)
            failed = [_finding_of(one, side) for one in named.values()]
        yield Row(line.case_id, line.repeat, line.unit or line.case_id, *of_case, verdict, failed)
    for name, found in side.findings.items():
        found.count, found.n = len(side.failed[name]), len(tried[name])
        found.cases[:] = sorted(side.failed[name])[:MOST_LISTED]


def _finding_of(line: NamedFinding, side: Side) -> Finding:
    name = line.finding or ""
    severity = SEVERITIES.get(line.severity or "", SEVERITY_UNSPECIFIED)
    return side.findings.get(name) or Finding(
        id=name, title=line.finding_title or name, severity=severity
    )


def _fault(error: ValidationError) -> str:
    first = error.errors()[0]
    if not first["loc"]:
        return "not a whole JSON object"
    key = quoted(".".join(map(str, first["loc"])))
    return f"there is no key {key}" if first["type"] == "missing" else f"{key}: {first['msg']}"
