"""The command that writes a report."""

from pathlib import Path
from typing import Annotated

import typer

from redrange.cli import arguments as arg
from redrange.cli.arguments import number, option
from redrange.cli.exits import Failure
from redrange.common.text import visible


def report(
    runs: Annotated[
        list[str], typer.Argument(metavar="RUN...", help="Ids, unique prefixes, or last.")
    ],
    output: Annotated[
        Path, option("A page (.html), or a table (.md, .csv). Default: report.html.", "FILE")
    ] = Path("report.html"),
    redact: Annotated[
        bool, option("Leave out prompts, replies, images and what quotes them.", None, "--redact")
    ] = False,
    max_cases: Annotated[
        int, number("The most cases that did not pass to list (3000).", "--max-cases", least=0)
    ] = 3000,
    passes: Annotated[int, number("Also list a sample of each run's passes.", least=0)] = 0,
    server: arg.Server = "",
    as_json: arg.AsJson = False,
) -> None:
    """Write runs as one self-contained page, or as a table of models by metrics."""
    from redrange.cli.connecting import connect
    from redrange.cli.display import print_json
    from redrange.cli.progress import say, waiting
    from redrange.client import ClientError
    from redrange.report.writing import format_of, write_report

    try:
        kind = format_of(output)
    except ClientError as error:
        raise Failure(str(error)) from None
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
        print_json({"output": str(output.absolute()), "format": kind, "runs": ids})
    else:
        print(visible(f"Wrote {output}"))
