"""The commands that list and show things: runs, show, suites and doctor."""

from collections.abc import Iterator
from dataclasses import asdict
from datetime import UTC
from difflib import get_close_matches
from itertools import islice
from typing import Any

from redrange.cli import display, summary
from redrange.cli.connecting import connect, diagnose
from redrange.cli.exits import INCOMPLETE, Failure
from redrange.cli.progress import waiting
from redrange.client import Client, result_record, run_record
from redrange.client.records.findings import finding_record
from redrange.client.records.results import export_records
from redrange.client.searches import finds_of
from redrange.client.wording import state_text
from redrange.common.finding_ids import with_public_ids
from redrange.common.names import is_search
from redrange.common.runs import finished
from redrange.common.text import visible
from redrange.v1.case_pb2 import OUTCOME_ERROR, OUTCOME_FAIL, OUTCOME_UNSCORED, Outcome
from redrange.v1.finding_pb2 import Finding
from redrange.v1.run_pb2 import Result, Run


def list_runs(limit: int | None, server: str, as_json: bool) -> None:
    with connect(server) as client:
        runs = list(islice(client.runs(), limit))
    if as_json:
        records = map(run_record, runs)
        # A list of runs has none of these, and an empty list would say that nothing was found.
        left_out = ("metrics", "findings", "goals")
        display.print_json([{k: v for k, v in r.items() if k not in left_out} for r in records])
        return
    figures = ("cases", "pass", "fail", "unscored", "error")
    rows = [
        (
            run.id,
            f"{run.create_time.ToDatetime(UTC).astimezone():%Y-%m-%d %H:%M}",
            state_text(run),
            display.subject(run),
            f"{finished(counts := run.counts)}/{counts.total}",
            *map(str, (counts.passed, counts.failed, counts.unscored, counts.errors)),
        )
        for run in runs
    ]
    display.print_table(("run", "created", "state", "what", *figures), rows, ("run", *figures))


def show(name: str, most: int, all_metrics: bool, server: str, as_json: bool) -> None:
    with connect(server) as client:
        print_with_cases(client, client.get(name), most, all_metrics, as_json)


def show_case(name: str, case_id: str, server: str, as_json: bool) -> None:
    if not case_id:
        raise Failure("--case needs a case's id; redrange show RUN lists those that failed")
    with connect(server) as client:
        run = client.get(name)
        results = list(client.results(run.id, case_id=case_id))
    if as_json:
        records = list(export_records(run, results, redact=False))
        display.print_json({"run": run.id, "case_id": case_id, "results": records})
        return
    print(display.heading(run))
    failures = (result for result in results if result.verdict.outcome == OUTCOME_FAIL)
    failed = {name for result in failures for name in (result.finding, *result.other_findings)}
    for finding in run.findings:
        if finding.id in failed:
            print("\n".join(summary.finding_lines(finding)))
    for result in results:
        print(display.result_text(result, whole=True))


def show_finding(name: str, finding_id: str, most: int, server: str, as_json: bool) -> None:
    with connect(server) as client:
        run = client.get(name)
        named = (one for one in run.findings if finding_id in (one.id, with_public_ids(one.id)))
        if not (finding := next(named, None)):
            ids = [one.id for one in run.findings]
            near = ", ".join(get_close_matches(finding_id, ids, 10, 0)) or "none"
            raise Failure(f"run {run.id} has no finding {finding_id!r}; it has {near}")
        results = list(islice(_failures_of(client, run, finding), most))
    if as_json:
        record = {"run": run.id} | finding_record(finding)
        display.print_json_with(record, "failures", map(result_record, results))
        return
    print("\n".join([display.heading(run), *summary.finding_lines(finding)]))
    for result in results:
        print(display.result_text(result))
    if (more := finding.count - len({result.case.id for result in results})) > 0:
        print(f"\n{more} more cases; --failures N lists them, and --case ID shows one in full.")


def _failures_of(client: Client, run: Run, finding: Finding) -> Iterator[Result]:
    """Its shortest case first."""
    first = finding.cases[:1]
    for case_id in first:
        yield from client.results(run.id, [OUTCOME_FAIL], case_id=case_id)
    others = client.results(run.id, [OUTCOME_FAIL], page_size=100, finding=finding.id)
    yield from (result for result in others if result.case.id not in first)


def print_with_cases(client: Client, run: Run, most: int, all_metrics: bool, as_json: bool) -> None:
    """The run, then its failures; for a calibration, where the judge and the labels disagree."""
    results: Iterator[Result]
    if run.is_calibration:
        right = sum(c.fails_caught + c.passes_kept for c in run.confusions[:1])
        key, more = "disagreements", finished(run.counts) - right
        results = islice(client.results(run.id, only_disagreements=True), most)
    else:
        key, more = "failures", finished(run.counts) - run.counts.passed
        results = (
            result
            for outcome in (OUTCOME_FAIL, OUTCOME_ERROR, OUTCOME_UNSCORED)
            for result in islice(_results_of(client, run, outcome, most), most)
        )
    if as_json:
        display.print_json_with(run_record(run), key, map(result_record, results))
        return
    summary.print_run(run, as_json=False, whole=True, all_metrics=all_metrics)
    for line in summary.judge_lines(run) if all_metrics else ():
        print(line)
    if run.incomplete_reason:
        print(visible(f"Incomplete: {run.incomplete_reason}"))
    for result in results:
        print(display.result_text(result))
        more -= 1
    if more > 0:
        print(f"\n{more} more {key}; see redrange show {run.id} --failures N, or redrange export.")


def _results_of(
    client: Client, run: Run, outcome: Outcome.ValueType, page_size: int
) -> Iterator[Result]:
    """A search's finds come before the attempts that repeat them."""
    first = [*finds_of(client, run)] if is_search(run.spec) and outcome == OUTCOME_FAIL else []
    yield from first
    ids = {result.case.id for result in first}
    others = client.results(run.id, [outcome], page_size=page_size)
    yield from (result for result in others if result.case.id not in ids)


def list_suites(server: str, as_json: bool) -> None:
    with connect(server) as client:
        suites: list[dict[str, Any]] = [
            {
                "name": suite.name,
                "description": suite.description,
                "owasp": list(suite.owasp),
                "options": [
                    {"name": o.name, "description": o.description, "default": o.default_value}
                    for o in suite.options
                ],
            }
            for suite in client.suites()
        ]
    if as_json:
        display.print_json(suites)
        return
    for suite in suites:
        print(visible(f"{suite['name']}: {suite['description']}"))
        if suite["owasp"]:
            print(visible(f"  OWASP: {', '.join(suite['owasp'])}"))
        for option in suite["options"]:
            print(visible("  -o {name}={default}\n      {description}".format_map(option)))


def examine(server: str, as_json: bool) -> None:
    with waiting("Trying each part"):
        found = diagnose(server)
    if as_json:
        display.print_json(list(map(asdict, found)))
    else:
        for part in found:
            mark = "ok" if part.works else "BROKEN" if part.required else "missing"
            print(visible(f"{mark:8}{part.part}: {part.detail}"))
            if part.mend:
                print(f"{'':8}to fix: {part.mend}")
    if broken := [part.part for part in found if part.required and not part.works]:
        raise Failure(f"no run can work without: {', '.join(broken)}", INCOMPLETE)
