"""The export command."""

import io
import json
import sys
from collections.abc import Iterable
from typing import Any

from redrange.cli.connecting import connect
from redrange.cli.exits import INCOMPLETE, Failure
from redrange.cli.progress import say
from redrange.client.exports.case_file import case_records
from redrange.client.exports.csv_file import write_csv
from redrange.client.exports.junit import write_junit
from redrange.client.exports.redaction import redacted, redacted_run
from redrange.client.exports.sarif import write_sarif
from redrange.client.exports.shared_columns import SharedColumns
from redrange.client.records.results import export_records
from redrange.v1.case_pb2 import OUTCOME_FAIL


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
            _write_lines(case_records(run, client.results(run.id, [OUTCOME_FAIL]), left_out))
        elif format == "sarif":
            write_sarif(redacted_run(run) if redact else run, sys.stdout)
        elif format == "junit":
            write_junit(run, map(redacted, results) if redact else results, sys.stdout, kept)
        elif format == "csv":
            write_csv(export_records(run, results, redact), sys.stdout)
        else:
            _write_lines(export_records(run, results, redact))
    if left_out:
        why = "need an image, a sandbox, several secrets, another user or the application's tools"
        raise Failure(f"{len(left_out)} failed cases {why}, and are left out", INCOMPLETE)


def _write_lines(records: Iterable[dict[str, Any]]) -> None:
    encode = json.JSONEncoder(check_circular=False).encode
    sys.stdout.writelines(f"{encode(record)}\n" for record in records)
