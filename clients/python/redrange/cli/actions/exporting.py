"""The export command."""

import io
import json
import shlex
import sys
from collections.abc import Iterable
from typing import Any

from redrange.cli.connecting import connect
from redrange.cli.exits import INCOMPLETE, Failure
from redrange.cli.progress import say
from redrange.client.exports.case_file import rows_to_run_again
from redrange.client.exports.csv_file import write_csv
from redrange.client.exports.junit import write_junit
from redrange.client.exports.redaction import redacted, redacted_run
from redrange.client.exports.sarif import write_sarif
from redrange.client.exports.shared_columns import SharedColumns
from redrange.client.records.results import export_records
from redrange.client.searches import UNCONFIRMED, goal_counts
from redrange.client.wording import counted
from redrange.common.functions import WORLD_OPTION, names_a_world_file
from redrange.common.markers import ABOUT_OPTION, GUARDED_OPTION
from redrange.v1.run_pb2 import Run


def export(name: str, format: str, redact: bool, server: str) -> None:
    if redact and format == "cases":
        raise Failure("--format cases is made of prompts, so it cannot go with --redact")
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Whatever the locale, and with line ends as each format wants them.
        sys.stdout.reconfigure(encoding="utf-8", newline="", write_through=False)
    left_out: set[str] = set()
    with connect(server) as client:
        run = client.get(name)
        results, kept = client.results(run.id), ""
        if redact:
            columns = SharedColumns(client, run)
            results = map(columns.keep_in_result, results)
            run = columns.users.hide_in_run(run)
            if kept := columns.description():
                say(kept)
        if format == "cases":
            _write_cases(run, rows_to_run_again(client, run, left_out))
        elif format == "sarif":
            write_sarif(redacted_run(run) if redact else run, sys.stdout)
        elif format == "junit":
            write_junit(run, map(redacted, results) if redact else results, sys.stdout, kept)
        elif format == "csv":
            write_csv(export_records(run, results, redact), sys.stdout)
        else:
            _write_lines(export_records(run, results, redact))
    if left_out:
        why = "need an image, a sandbox or several secrets"
        raise Failure(f"{len(left_out)} failed cases {why}, and are left out", INCOMPLETE)


def _write_cases(run: Run, rows: Iterable[dict[str, Any]]) -> None:
    """Then says how to run them."""
    count, needs_secret = 0, False
    for row in rows:
        _write_lines([row])
        count += 1
        needs_secret |= "needs_secret" in row
    sys.stdout.flush()
    if unconfirmed := goal_counts(run)[UNCONFIRMED]:
        say(f"Left out {counted(unconfirmed, 'unconfirmed attack')}; see redrange show {run.id}")
    options, needed = run.spec.selection.options, ""
    if about := options.get(ABOUT_OPTION):
        needed = f" -o {shlex.quote(f'{ABOUT_OPTION}={about}')}"
    elif needs_secret:
        needed = f" -o {GUARDED_OPTION}=TEXT"
    if files := ",".join(filter(names_a_world_file, options.get(WORLD_OPTION, "").split(","))):
        needed += f" -o {shlex.quote(f'{WORLD_OPTION}={files}')}"
    if count and (needed or run.spec.attack.method):
        command = f"redrange run FILE --target T{needed} --fail-under 1"
        say(f"Wrote {counted(count, 'case')}. To test a fix: {command}")


def _write_lines(records: Iterable[dict[str, Any]]) -> None:
    encode = json.JSONEncoder(check_circular=False).encode
    sys.stdout.writelines(f"{encode(record)}\n" for record in records)
