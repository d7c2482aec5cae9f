"""Picks one finding's failures out of a run's results."""

from collections.abc import Callable

from redrange.common.transport import BATCH_BYTES
from redrange.controller.analysis.findings.matching import Matcher
from redrange.controller.store.items import Place
from redrange.controller.store.paging import Page, StoredItem
from redrange.controller.store.results import PAGE_SIZE
from redrange.controller.store.reviews import no_such
from redrange.v1.case_pb2 import OUTCOME_FAIL
from redrange.v1.controller_pb2 import ListResultsRequest
from redrange.v1.run_pb2 import Run


def page_of_finding(
    run: Run, request: ListResultsRequest, read: Callable[..., Page], start: Place, size: int
) -> Page:
    """`read` gives a page of the results that fit the rest of the request."""
    findings = {finding.id: finding for finding in run.findings}
    if not (finding := findings.get(request.finding)):
        raise no_such("finding", request.finding, run, list(findings))
    if request.outcomes and OUTCOME_FAIL not in request.outcomes:
        return Page([], None)
    ids = request.case_ids or (finding.cases if len(finding.cases) == finding.count else ())
    matcher, room = Matcher(run), BATCH_BYTES
    rows: list[StoredItem] = []
    place: Place | None = start
    while place:
        page = read(place, PAGE_SIZE, only=[OUTCOME_FAIL], only_ids=ids)
        for row, result in zip(page.rows, page.without_transcripts().results(), strict=True):
            if finding.id in matcher.findings_of(result):
                if len(rows) == size or room <= 0:
                    return Page(rows, Place(row.position, row.repeat))
                rows.append(row)
                room -= len(row.case) + len(row.transcript or b"")
        place = page.next
    return Page(rows, None)
