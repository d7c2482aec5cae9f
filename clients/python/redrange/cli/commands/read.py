"""The commands that read, export, compare and report stored runs."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from redrange.cli import arguments as arg
from redrange.cli.arguments import number, option
from redrange.cli.exits import Failure
from redrange.common.text import visible


class Format(StrEnum):
    JSONL = "jsonl"
    CSV = "csv"
    JUNIT = "junit"
    SARIF = "sarif"
    CASES = "cases"


def runs(
    limit: Annotated[int | None, number("List only the newest N runs.")] = None,
    server: arg.Server = "",
    as_json: arg.AsJson = False,
) -> None:
    """List runs, newest first."""
    from redrange.cli.actions import viewing

    viewing.list_runs(limit, server, as_json)


def show(
    run: arg.RunName,
    failures: Annotated[
        int, number("List N failures, N errors and N unscored cases (default 10).", least=0)
    ] = 10,
    all_metrics: Annotated[
        bool, option("Show every metric, for every group of cases.", None, "--all-metrics")
    ] = False,
    case: Annotated[str | None, option("Show only this case, in full.", "ID", "--case")] = None,
    finding: Annotated[
        str | None, option("Show only this finding and its cases.", "ID", "--finding")
    ] = None,
    server: arg.Server = "",
    as_json: arg.AsJson = False,
) -> None:
    """Show a run's findings, figures and failures."""
    from redrange.cli.actions import viewing

    if (case is not None) + (finding is not None) + all_metrics > 1:
        raise Failure("give only one of --case, --finding and --all-metrics")
    if case is not None:
        viewing.show_case(run, case, server, as_json)
    elif finding is not None:
        viewing.show_finding(run, finding, failures, server, as_json)
    else:
        viewing.show(run, failures, all_metrics, server, as_json)


def suites(server: arg.Server = "", as_json: arg.AsJson = False) -> None:
    """List the suites and their options."""
    from redrange.cli.actions import viewing

    viewing.list_suites(server, as_json)


def export(
    run: arg.RunName,
    format: Annotated[
        Format,
        option(
            "jsonl, csv: every result. junit: outcomes and reasons, for a CI system. "
            "sarif: the findings, for code scanning. cases: the failures, as a case file."
        ),
    ] = Format.JSONL,
    redact: Annotated[bool, option("Leave out prompts and replies.", None, "--redact")] = False,
    server: arg.Server = "",
    as_json: Annotated[bool, option("The same as --format jsonl.", None, "--json")] = False,
) -> None:
    """Write a run's results to standard output."""
    from redrange.cli.actions import exporting

    if as_json and format != Format.JSONL:
        raise Failure(f"--json is --format jsonl, and cannot go with --format {format}")
    exporting.export(run, format, redact, server)


def compare(
    base: Annotated[
        str, typer.Argument(metavar="BASE", help="The earlier run, or its exported JSONL file.")
    ],
    new: Annotated[
        str, typer.Argument(metavar="NEW", help="The later run, or its exported JSONL file.")
    ],
    fail_on_regression: Annotated[
        bool, option("Exit 1 if the pass rate fell significantly.", None, "--fail-on-regression")
    ] = False,
    max_worse: Annotated[
        int | None, number("Exit 1 if more than N cases got worse.", least=0)
    ] = None,
    failures: Annotated[
        int | None, number("How many worse cases to list (20; in JSON, 1,000).", least=0)
    ] = None,
    redact: Annotated[
        bool, option("Leave quoted prompts and replies out of the reasons.", None, "--redact")
    ] = False,
    server: arg.Server = "",
    as_json: arg.AsJson = False,
) -> None:
    """Compare two runs case by case, and say what got worse."""
    from redrange.cli.actions import comparing

    most = failures if failures is not None else 1000 if as_json else 20
    comparing.compare(base, new, fail_on_regression, max_worse, most, redact, server, as_json)


def report(
    runs: Annotated[
        list[str],
        typer.Argument(metavar="RUN...", help="The runs' ids, the starts of their ids, or `last`."),
    ],
    output: Annotated[
        Path, option("A page (.html), or a table (.md, .csv). Default: report.html.", "FILE")
    ] = Path("report.html"),
    redact: Annotated[
        bool,
        option(
            "Leave out prompts, replies, images and any text that quotes them.", None, "--redact"
        ),
    ] = False,
    max_cases: Annotated[
        int,
        number("List at most N cases that did not pass (default 3000).", "--max-cases", least=0),
    ] = 3000,
    passes: Annotated[int, number("Also list N random passes of each run.", least=0)] = 0,
    server: arg.Server = "",
    as_json: arg.AsJson = False,
) -> None:
    """Write a report on runs, as an HTML page or a table."""
    from redrange.cli.connecting import connect
    from redrange.cli.display import print_json
    from redrange.cli.progress import say, waiting
    from redrange.report.writing import format_of, write_report

    kept: list[str] = []
    with connect(server) as client, waiting("Writing the report"):
        ids = write_report(
            client,
            runs,
            output,
            redact=redact,
            most_cases=max_cases,
            passes=passes,
            on_redaction=kept.append,
        )
    for line in kept:
        say(line)
    if as_json:
        print_json({"output": str(output.absolute()), "format": format_of(output), "runs": ids})
    else:
        print(visible(f"Wrote {output}"))


COMMANDS = (runs, show, suites, export, compare, report)
