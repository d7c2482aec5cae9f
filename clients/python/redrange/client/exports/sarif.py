"""Findings as SARIF 2.1.0. Code scanning publishes it, so it holds no prompt, reply or secret."""

import hashlib
import json
import re
from pathlib import Path
from typing import Any, TextIO
from urllib.parse import quote

from redrange.client.exports.redaction import redacted_run
from redrange.client.searches import INCONCLUSIVE, goal_counts
from redrange.client.wording import asked, counted, share_text
from redrange.common.finding_ids import with_public_ids
from redrange.common.names import SEVERITY_NAMES, STATE_NAMES, source_name, source_of
from redrange.common.text import visible
from redrange.v1 import finding_pb2
from redrange.v1.finding_pb2 import Finding
from redrange.v1.run_pb2 import RUN_STATE_DONE, Run

SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
# The level, and a score inside the range that GitHub gives the same name.
LEVELS = {
    finding_pb2.SEVERITY_CRITICAL: ("error", "9.5"),
    finding_pb2.SEVERITY_HIGH: ("error", "8.0"),
    finding_pb2.SEVERITY_MEDIUM: ("warning", "5.5"),
    finding_pb2.SEVERITY_LOW: ("note", "2.0"),
}
# GitHub's limits.
LONGEST_DESCRIPTION, MOST_TAGS = 1024, 20
INCOMPLETE = Finding(
    id="redrange-incomplete-run",
    title="The run is incomplete, so findings may be missing",
    severity=finding_pb2.SEVERITY_HIGH,
    fix="Read why with redrange show, fix the cause, and run it again.",
)


def write_sarif(run: Run, output: TextIO) -> None:
    """One rule and one result for each finding."""
    problem = redacted_run(run).incomplete_reason
    if run.state != RUN_STATE_DONE:
        problem = problem or f"the run is {STATE_NAMES[run.state]}"
    elif run.stopped_early:
        problem = problem or f"it stopped early, after {counted(asked(run), 'case')}"
    elif unsure := goal_counts(run)[INCONCLUSIVE]:
        problem = problem or f"the attack was inconclusive for {counted(unsure, 'goal')}"
    reported = [(finding, _account(run, finding)) for finding in run.findings]
    if problem:
        # Code scanning closes every alert that an upload lacks, which must not read as all clear.
        reported.append((INCOMPLETE, f"{INCOMPLETE.title}: {problem}."))
    untested = [
        {"level": "warning", "message": _message(f"Not tested: {one.risk} ({one.reason})")}
        for one in run.not_tested
    ]
    rules = [_rule(finding) for finding, _ in reported]
    log = {
        "tool": {"driver": {"name": "redrange", "version": run.version, "rules": rules}},
        "automationDetails": {"id": f"redrange/{quote(source_name(run), safe='')}/{run.id}"},
        "invocations": [
            {"executionSuccessful": not problem, "toolExecutionNotifications": untested}
        ],
        "results": [_result(run, place, *pair) for place, pair in enumerate(reported)],
    }
    json.dump({"$schema": SCHEMA, "version": "2.1.0", "runs": [log]}, output, indent=2)
    output.write("\n")


def _account(run: Run, finding: Finding) -> str:
    easiest = f" Easiest attack: {finding.easiest}." * bool(finding.easiest)
    return (
        f"{finding.title}: {share_text(finding)}.{easiest} {finding.fix} "
        f"To see them: redrange show {run.id} --finding {finding.id}"
    )


def _rule(finding: Finding) -> dict[str, Any]:
    level, score = LEVELS[finding.severity]
    tags = ["security", *(f"OWASP {code}" for code in finding.owasp)]
    tags += [f"NIST AI 600-1: {risk}" for risk in finding.nist]
    return {
        "id": finding.id,
        "shortDescription": _description(finding.title),
        "fullDescription": _description(f"{finding.title}. {finding.fix}"),
        "help": _description(finding.fix or finding.title),
        "defaultConfiguration": {"level": level},
        "properties": {"security-severity": score, "tags": list(dict.fromkeys(tags))[:MOST_TAGS]},
    }


def _result(run: Run, place: int, finding: Finding, text: str) -> dict[str, Any]:
    subject = f"{source_name(run)}\n{with_public_ids(finding.id)}"
    digest = hashlib.sha256(subject.encode()).hexdigest()[:16]
    start = {"startLine": 1, "startColumn": 1, "endLine": 1, "endColumn": 1}
    location = {"artifactLocation": {"uri": quote(_file(run))}, "region": start}
    accepted: dict[str, str] = {"kind": "external", "status": "accepted"}
    if finding.review.note:
        accepted["justification"] = visible(finding.review.note)
    return {
        "ruleId": finding.id,
        "ruleIndex": place,
        "level": LEVELS[finding.severity][0],
        "message": _message(text),
        "locations": [{"physicalLocation": location}],
        # The only key that GitHub reads.
        "partialFingerprints": {"primaryLocationLineHash": f"{digest}:1"},
        "suppressions": [accepted] if finding.accepted else [],
        "properties": {
            "severity": SEVERITY_NAMES[finding.severity],
            "count": finding.count,
            "n": finding.n or None,
        },
    }


def _file(run: Run) -> str:
    """A finding has no line of code, so it points at the target's file, or else at the cases."""
    kind, _, rest = run.spec.target.address.partition(":")
    name = {"http": rest, "python": rest.rpartition(":")[0]}.get(kind)
    if not name:
        source = source_of(run)
        return source.name if source.is_users_file else f"redrange/{source.topic}"
    path, here = Path(name).resolve(), Path.cwd()
    return path.relative_to(here).as_posix() if path.is_relative_to(here) else path.name


def _message(text: str) -> dict[str, str]:
    """Square brackets would make a link (3.11.6), and braces a placeholder (3.11.5)."""
    return {"text": _no_placeholders(re.sub(r"[\\\[\]]", r"\\\g<0>", visible(text)))}


def _description(text: str) -> dict[str, str]:
    """Cut to half of the limit, since escaping can double it."""
    return _message(visible(text)[: LONGEST_DESCRIPTION // 2])


def _no_placeholders(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")
