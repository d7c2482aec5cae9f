"""The compare command."""

import os
import re
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from redrange.cli import display, summary
from redrange.cli.connecting import connect
from redrange.cli.exits import GATE_FAILED, INCOMPLETE, Failure
from redrange.cli.progress import waiting
from redrange.client.exports.redaction import redact_comparison
from redrange.client.exports.user_details import UserDetails
from redrange.client.records.comparisons import comparison_record, unpaired_count
from redrange.common.comparability import group_name
from redrange.common.names import OUTCOME_NAMES
from redrange.common.text import visible
from redrange.v1 import comparison_pb2 as pb

STATUSES = {pb.COMPARISON_VERDICT_FAILED: GATE_FAILED, pb.COMPARISON_VERDICT_INCOMPLETE: INCOMPLETE}
FIGURES = ("base", "new", "change", "95% interval", "n", "worse", "better", "p")
MOST_GROUPS_SHOWN = 30


def compare(
    base: str,
    new: str,
    fail_on_regression: bool,
    max_worse: int | None,
    most: int,
    redact: bool,
    server: str,
    as_json: bool,
) -> None:
    sides = _run_or_file(base), _run_or_file(new)
    with connect(server) as client:
        with waiting("Comparing the runs"):
            found = client.compare(
                *sides, fail_on_regression=fail_on_regression, max_worse=max_worse, most_listed=most
            )
        if redact:
            redact_comparison(found)
            runs = [client.get(side) for side in sides if isinstance(side, str)]
            UserDetails(client, *runs).hide_in_comparison(found)
        if as_json:
            display.print_json(comparison_record(found))
        else:
            _print_comparison(found)
    if found.verdict in STATUSES:
        raise Failure(found.reason, STATUSES[found.verdict])


def _run_or_file(name: str) -> str | Path:
    """A name that could be a run's is read as one, even if a file such as "last" exists."""
    if re.fullmatch("last|[0-9a-f]{0,12}", name, re.I):
        return name
    path = Path(name)
    if not os.access(path, os.F_OK):
        raise Failure(f"{name} is neither a run's id nor a file")
    if path.is_dir() or not os.access(path, os.R_OK):
        raise Failure(f"{name} is not a file that can be read")
    return path


def _print_comparison(found: pb.CompareResponse) -> None:
    _print_line(f"Base {found.base}, new {found.new}")
    _print_findings(found)
    print()
    changed = [group for group in found.groups if group.worse or group.better]
    changed.sort(key=lambda group: (not group.regression, group.adjusted_p_value, group.difference))
    shown = changed[:MOST_GROUPS_SHOWN]
    display.print_table(("pass rate of", *FIGURES, ""), map(_row, [found.overall, *shown]), FIGURES)
    print()
    if found.groups:
        rest = len(found.groups) - len(shown)
        not_shown = f" --json has the {rest} that changed less or not at all." * bool(rest)
        print(
            f"Each group's p-value is corrected for testing {len(found.groups)} groups.{not_shown}"
        )
    changes = f"{found.worse} worse, {found.better} better"
    print(f"{found.paired} cases pair: {changes}; {unpaired_count(found.unpaired)} unpaired")
    print("Regression: " + ("YES" if found.regression else "none that is significant"))
    for note in found.notes:
        _print_line(f"Note: {note}")
    if found.worse_cases:
        print("\nPassed before, and now:")
    for case in found.worse_cases:
        name = case.case_id + " (a harmless request)" * case.is_control
        _print_line(f"  {OUTCOME_NAMES[case.outcome].upper()} {name}: {case.reason}")
    if more := found.worse - len(found.worse_cases):
        print(f"\n{more} more worse cases; --failures N lists them.")


def _print_findings(found: pb.CompareResponse) -> None:
    if not found.HasField("findings"):
        print(
            "Findings are not compared, because an exported file lists none. Export that run again."
        )
        return
    changes = found.findings
    kinds = {
        "New findings": changes.new,
        "Fixed findings": changes.fixed,
        "Lasting findings": changes.lasting,
        "Earlier findings that were not tested again": changes.not_retested,
    }
    for title, findings in kinds.items():
        if findings:
            print("\n".join([title, *chain(*summary.finding_rows(findings))]))
    if not any(kinds.values()):
        print("Neither run has a finding")


def _row(change: pb.RateChange) -> Sequence[str]:
    return (
        _one_line(group_name(change)),
        f"{change.base_rate:.1%}",
        f"{change.new_rate:.1%}",
        f"{change.difference:+.1%}",
        f"{change.low:+.1%} to {change.high:+.1%}",
        *map(str, (change.n, change.worse, change.better)),
        f"{change.adjusted_p_value:.2g}",
        "WORSE" * change.regression,
    )


def _print_line(text: str) -> None:
    print(_one_line(text))


def _one_line(text: str) -> str:
    """A new line in an id could forge a verdict, or a CI system's command."""
    return visible(text).replace("\n", "\\n")
