"""Reads a stored run as one side of a comparison."""

from collections.abc import Iterator

from redrange.common.comparability import fingerprint, judge_names
from redrange.common.runs import rests_on_blocks
from redrange.controller.analysis.comparison.sides import Row, Side
from redrange.controller.store.results import Place, ResultStore
from redrange.v1.run_pb2 import RUN_STATE_DONE, Run

PAGE_SIZE = 1000


def side_of_run(run: Run, results: ResultStore) -> Side:
    side = Side(run.id, judges=judge_names(run), version=run.version)
    side.unsettled = run.state != RUN_STATE_DONE
    side.rests_on_blocks = rests_on_blocks(run)
    side.add(_rows(run, results))
    return side


def _rows(run: Run, results: ResultStore) -> Iterator[Row]:
    start: Place | None = Place(0, 0)
    while start is not None:
        page = results.page(run, start, PAGE_SIZE)
        for result in page.results():
            case = result.case
            of_case = (case.unit, fingerprint(case), case.control_of, case.tags)
            yield Row(case.id, result.repeat, *of_case, result.verdict)
        start = page.next
