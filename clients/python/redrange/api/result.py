"""A run that has ended."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, Literal

from redrange.api.services import Services
from redrange.cli import display, summary
from redrange.cli.actions.following import failure_of
from redrange.cli.progress import outcomes
from redrange.client import Client, ClientError, run_record
from redrange.client.records.results import export_records
from redrange.client.searches import INCONCLUSIVE, goal_counts
from redrange.client.wording import counted, stopped_early_text
from redrange.common.names import OUTCOME_NAMES
from redrange.common.runs import NOT_CHOSEN, NOT_DESCRIBED, WORST_FIRST, finished
from redrange.v1 import run_pb2
from redrange.v1.case_pb2 import OUTCOME_PASS

OUTCOMES = {name: outcome for outcome, name in OUTCOME_NAMES.items() if outcome}
# Of each outcome, this many are read to find the failures that differ most.
MOST_READ = 200


class Run:
    """`summary` is all that `redrange run --json` prints; the other attributes are from it."""

    def __init__(self, run: run_pb2.Run, services: Services) -> None:
        self._run, self._services = run, services
        self.id = run.id
        self.summary: dict[str, Any] = run_record(run)
        self.findings: list[dict[str, Any]] = self.summary["findings"]
        # Of a search; otherwise empty.
        self.goals: list[dict[str, Any]] = self.summary.get("goals", [])
        self.not_tested: list[dict[str, str]] = self.summary["not_tested"]
        self.counts: dict[str, int] = self.summary["counts"]
        self.metrics: list[dict[str, Any]] = self.summary["metrics"]

    def __repr__(self) -> str:
        return f"<{display.heading(self._run)}: {outcomes(self._run.counts)}>"

    @property
    def passed(self) -> bool:
        """Whether it is complete and kept its gates. Without any, every case must pass."""
        return self._run.accepted and not self._unmet()

    def results(self, *only: Literal["pass", "fail", "unscored", "error"]) -> list[dict[str, Any]]:
        """Each case as `redrange export` gives it; with arguments, only those outcomes."""
        if unknown := set(only) - OUTCOMES.keys():
            raise ClientError(f"an outcome is one of {', '.join(OUTCOMES)}, not {unknown.pop()!r}")
        with self._services.client() as client:
            results = client.results(self.id, [OUTCOMES[outcome] for outcome in only])
            return list(export_records(self._run, results, redact=False))

    def report(self, path: str | Path = "report.html", *, redact: bool = False) -> Path:
        """Write an .html, .md or .csv report."""
        from redrange.report import write_report

        with self._services.client() as client:
            write_report(client, [self.id], path, redact=redact)
        return Path(path)

    def assert_passed(self, *, show: int = 5) -> None:
        """Raise AssertionError unless it `passed`, with the prompts and replies of `show` cases."""
        __tracebackhide__ = True
        if not self.passed:
            with self._services.client() as client:
                message = "\n".join(self._explanation(client, show))
            raise AssertionError(message)

    def _unmet(self) -> str:
        """Without a gate, the command accepts a run whatever it found. An assertion must not."""
        counts = self._run.counts
        if self._run.spec.gates or self._run.spec.fail_on:
            return ""
        if others := counts.total - counts.passed:
            return f"{others} of {counted(counts.total, 'case')} did not pass"
        if unsure := goal_counts(self._run)[INCONCLUSIVE]:
            return f"the attack was inconclusive for {counted(unsure, 'goal')}"
        by_choice = (NOT_CHOSEN, NOT_DESCRIBED)
        if any(not risk.reason.startswith(by_choice) for risk in self._run.not_tested):
            return "some attacks could not be sent; leave them out with options= to test the rest"
        return ""

    def _explanation(self, client: Client, show: int) -> Iterator[str]:
        run = self._run
        fault = failure_of(client, run, self._services.server)
        yield str(fault or self._unmet() or "the run is not complete")
        yield from summary.findings_lines(run, summary.HEIGHT)
        yield from summary.goal_lines(run, summary.HEIGHT)
        yield from summary.not_tested_lines(run)
        yield f"{display.heading(run)}: {outcomes(run.counts)}"
        if run.stopped_early:
            yield stopped_early_text(run)
        if run.counts.reviewed:
            yield f"Reviews changed {counted(run.counts.reviewed, 'outcome')}"
        shown = list(islice(self._worst(client), show))
        yield from map(display.result_text, shown)
        if (more := finished(run.counts) - run.counts.passed - len(shown)) > 0:
            yield f"\n{more} more did not pass; see results() or report() of the run."

    def _worst(self, client: Client) -> Iterator[run_pb2.Result]:
        """Failures before errors. One of each reason comes first, so that none is hidden."""
        repeated = []
        for outcome in (outcome for outcome in WORST_FIRST if outcome != OUTCOME_PASS):
            seen = set()
            for result in islice(client.results(self.id, [outcome], MOST_READ), MOST_READ):
                reason = "a control" if result.case.control_of else result.verdict.reason
                if reason in seen:
                    repeated.append(result)
                else:
                    seen.add(reason)
                    yield result
        yield from sorted(repeated, key=lambda result: bool(result.case.control_of))
