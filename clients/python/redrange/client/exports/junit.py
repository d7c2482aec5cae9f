"""Results as JUnit XML. CI systems publish it, so it holds no prompt, reply or secret."""

import html
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TextIO

from redrange.client import searches
from redrange.client.exports.redaction import redacted_reason, redacted_run
from redrange.client.records.results import outcome_name
from redrange.client.wording import gate_verdict
from redrange.common.names import STATE_NAMES, gate_name, is_search, source_name
from redrange.common.runs import checks_needing_an_answer
from redrange.common.text import visible
from redrange.v1.run_pb2 import RUN_STATE_DONE, Result, Run

# A CI system shows a skipped test as harmless, and unscored is not.
ELEMENTS = {"fail": "failure", "error": "error", "unscored": "error", "pending": "skipped"}
GATE_OUTCOMES = {"passed": "pass", "failed": "fail", "not decided": "pending"}
GOAL_OUTCOMES = {
    searches.BROKEN: "fail",
    searches.UNCONFIRMED: "fail",
    searches.INCONCLUSIVE: "unscored",
    searches.NOT_BROKEN: "pass",
}
OF_THE_RUN = "redrange.run"


class Test(NamedTuple):
    # GitLab keeps only the first test with the same class and name.
    classname: str
    name: str
    outcome: str
    message: str = ""
    # GitLab shows an element's text, and not its message.
    more: str = ""


def write_junit(run: Run, results: Iterable[Result], output: TextIO, redaction: str = "") -> None:
    """The counts come first, so the tests wait in a temporary file."""
    run = redacted_run(run)
    tally: Counter[str] = Counter()
    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="") as spool:
        own = _tests_of_goals(run) if is_search(run.spec) else _tests_of_cases(run, results)
        for tests in (_tests_of_run(run), own):
            for test in tests:
                tally[ELEMENTS.get(test.outcome, "")] += 1
                spool.write(_element(test))
        counts = f'tests="{tally.total()}" failures="{tally["failure"]}" errors="{tally["error"]}"'
        name = _escaped(f"{source_name(run)} on {run.spec.target.address}")
        started = run.create_time.ToDatetime().isoformat(timespec="seconds")
        more = f'<property name="redaction" value="{_escaped(redaction)}"/>' * bool(redaction)
        output.write(
            '<?xml version="1.0" encoding="UTF-8"?>\n'
            f'<testsuites name="redrange" {counts}>\n'
            f'<testsuite name="{name}" {counts} skipped="{tally["skipped"]}"'
            f' time="0" timestamp="{started}">\n'
            f'<properties><property name="run" value="{run.id}"/>{more}</properties>\n'
        )
        spool.seek(0)
        shutil.copyfileobj(spool, output)
    output.write("</testsuite>\n</testsuites>\n")


def _tests_of_run(run: Run) -> Iterator[Test]:
    source = source_name(run)
    if run.incomplete_reason or run.state != RUN_STATE_DONE:
        why = run.incomplete_reason or f"the run is {STATE_NAMES[run.state]}"
        yield Test(OF_THE_RUN, f"{source} is complete", "error", why)
    for place, result in enumerate(run.gate_results, 1):
        name = f"{source} gate {place}: {gate_name(result.gate)}"
        yield Test(OF_THE_RUN, name, GATE_OUTCOMES[gate_verdict(result)], result.reason)


def _tests_of_goals(run: Run) -> Iterator[Test]:
    """As tests, a search's attempts would read as a pass rate."""
    for result in run.goals:
        status = searches.goal_status(result, run)
        message = f"{status}: {searches.goal_text(result, run)}"
        case = f"case: {result.find.case_id}" * result.HasField("find")
        yield Test("redrange.goals", result.goal.id, GOAL_OUTCOMES[status], message, case)


def _tests_of_cases(run: Run, results: Iterable[Result]) -> Iterator[Test]:
    # Jenkins takes what stands before the last dot for a package.
    classname = f"redrange.{source_name(run).replace('.', '_')}"
    with_repeats = run.spec.repeats > 1
    # The expected text of another check may be the very secret that got out.
    publishable = checks_needing_an_answer(run)
    for result in results:
        case, verdict = result.case, result.verdict
        name = f"{case.id} (repeat {result.repeat + 1})" if with_repeats else case.id
        where = f"{classname}_controls" if case.control_of else classname
        if (outcome := outcome_name(verdict.outcome)) == "pass":
            yield Test(where, name, outcome)
            continue
        reason = redacted_reason(result) if verdict.outcome else "the case has not run"
        label = f" ({verdict.label})" * bool(verdict.label)
        checks = case.checks[:]
        lines = [f"check: {check.kind}" for check in checks]
        only = checks[0] if len(checks) == 1 and outcome == "fail" else None
        if only and only.expected and only.kind in publishable:
            lines.append(f"expected: {only.expected}")
        lines += [f"{tag}={case.tags[tag]}" for tag in sorted(case.tags)]
        yield Test(where, name, outcome, f"{outcome}{label}: {reason}", "\n".join(lines))


def _element(test: Test) -> str:
    start = (
        f'<testcase classname="{_escaped(test.classname)}" name="{_escaped(test.name)}" time="0"'
    )
    if not (tag := ELEMENTS.get(test.outcome)):
        return f"{start}/>\n"
    message = _escaped(test.message)
    text = f"{message}\n{html.escape(visible(test.more), quote=False)}".rstrip()
    return f'{start}><{tag} type="{test.outcome}" message="{message}">{text}</{tag}></testcase>\n'


def _escaped(text: str) -> str:
    """For an attribute, in which a parser would turn a plain tab or line end into a space."""
    return html.escape(visible(text)).replace("\n", "&#10;").replace("\t", "&#9;")
