"""A target's findings, run by run."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from redrange.client import Client
from redrange.common.names import source_of
from redrange.v1.finding_pb2 import Finding
from redrange.v1.run_pb2 import Run

MOST_RUNS = 8


@dataclass(frozen=True)
class History:
    """The latest runs of one suite or case file, oldest first."""

    topic: str
    runs: list[Run]
    left_out: int

    @property
    def findings(self) -> list[Finding]:
        """Each once, worst first."""
        latest = {finding.id: finding for run in self.runs for finding in run.findings}
        return sorted(latest.values(), key=lambda finding: -finding.severity)


def runs_by_topic(client: Client, target: str) -> dict[str, list[Run]]:
    """Newest first, and without their findings."""
    topics = defaultdict(list)
    for run in client.runs(page_size=1000):
        if run.spec.target.address == target and not run.is_calibration:
            topics[source_of(run).topic].append(run)
    return topics


def histories(client: Client, target: str) -> Iterable[History]:
    for topic, runs in runs_by_topic(client, target).items():
        latest = [client.get(run.id) for run in reversed(runs[:MOST_RUNS])]
        yield History(topic, latest, len(runs) - len(latest))
