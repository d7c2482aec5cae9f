"""One function for each page. Only a comparison reads more results than it shows."""

from functools import lru_cache
from itertools import islice

from redrange.client import Client, ClientError
from redrange.common.names import OUTCOME_NAMES
from redrange.report.cases import Entry, entry_of, replies_and_verdict
from redrange.report.changes import BEST_FIRST, CHANGES, NEWLY_FAILING, Comparison, compared
from redrange.report.goals import paths_of
from redrange.report.subjects import ReportedRun, sections_of
from redrange.report.thumbnails import Thumbnails
from redrange.v1.controller_pb2 import ListResultsRequest
from redrange.v1.run_pb2 import RUN_STATE_RUNNING, Run
from redrange.view.history import histories
from redrange.view.links import Query, whole_number
from redrange.view.rendering import render

RUNS_PER_PAGE = 50
CASES_PER_PAGE = 50
CHANGES_PER_PAGE = 500
COMPARISONS_KEPT = 4
OUTCOMES = {name: outcome for outcome, name in OUTCOME_NAMES.items() if outcome}


def runs(client: Client, query: Query) -> str:
    skip = whole_number(query, "skip") or 0
    found = list(islice(client.runs(), skip, skip + RUNS_PER_PAGE + 1))
    older = skip + RUNS_PER_PAGE if found[RUNS_PER_PAGE:] else 0
    return render("runs.html", runs=found[:RUNS_PER_PAGE], older=older)


def target(client: Client, query: Query) -> str:
    address = query.get("address", "")
    return render("target.html", address=address, histories=list(histories(client, address)))


def run(client: Client, query: Query) -> str:
    found = client.get(query.get("run", ""))
    (section,) = sections_of([found])
    paths = {} if found.state == RUN_STATE_RUNNING else paths_of(client, section.subjects[0])
    return render("run.html", run=found, section=section, paths=paths)


def cases(client: Client, query: Query) -> str:
    (subject,) = _subjects(client, query.get("run", ""))
    found = subject.run
    outcome, finding = query.get("outcome", ""), query.get("finding", "")
    if outcome and outcome not in OUTCOMES:
        raise ClientError(f"outcome is one of {', '.join(OUTCOMES)}")
    request = ListResultsRequest(
        run=found.id,
        outcomes=[OUTCOMES[outcome]] if outcome else [],
        page_size=CASES_PER_PAGE,
        finding=finding,
        page_token=query.get("page", ""),
    )
    page = client.results_page(request)
    entries = [entry_of(subject, result, redact=False) for result in page.results]
    return render(
        "paged.html",
        run=found,
        entries=entries,
        images=_images(client, entries),
        outcomes=OUTCOMES,
        outcome=outcome,
        finding=finding,
        is_first=not query.get("page"),
        next_page=page.next_page_token,
    )


def case(client: Client, query: Query) -> str:
    """With `base`, that run's reply to the same case is shown under it."""
    if not (case_id := query.get("case")):
        raise ClientError("the address names no case")
    *bases, subject = _subjects(client, *filter(None, [query.get("base")]), query.get("run", ""))
    run = subject.run
    results = client.results(run.id, case_id=case_id)
    entries = [entry_of(subject, result, redact=False) for result in results]
    for base in bases:
        earlier = client.results(base.run.id, case_id=case_id)
        worst = max(earlier, key=lambda result: BEST_FIRST.index(result.verdict.outcome))
        for entry in entries:
            entry.other, entry.other_blocks = base, replies_and_verdict(worst, redact=False)
            entry.other_outcome = OUTCOME_NAMES[worst.verdict.outcome]
    return render(
        "case.html",
        run=run,
        case_id=case_id,
        entries=entries,
        images=_images(client, entries),
        reviews=[review for review in client.reviews(run.id) if review.case_id == case_id],
    )


def comparison(client: Client, query: Query) -> str:
    change, skip = query.get("change", NEWLY_FAILING), whole_number(query, "skip") or 0
    if change not in CHANGES:
        raise ClientError(f"change is one of {', '.join(CHANGES)}")
    sides = (client.get(query.get(side, "")) for side in ("base", "new"))
    found = _compared(client, *(side.SerializeToString(deterministic=True) for side in sides))
    if found.problem:
        # It may have been a passing fault of the server.
        _compared.cache_clear()
    ids, end = found.ids(change), skip + CHANGES_PER_PAGE
    following = end if ids[end:] else 0
    return render(
        "changes.html", comparison=found, change=change, ids=ids[skip:end], following=following
    )


@lru_cache(maxsize=COMPARISONS_KEPT)
def _compared(client: Client, *sides: bytes) -> Comparison:
    """Kept by all that is known of the runs, which any new result or review changes."""
    sections = sections_of([Run.FromString(side) for side in sides])
    return compared(client, *(subject for section in sections for subject in section.subjects))


def _subjects(client: Client, *names: str) -> list[ReportedRun]:
    sections = sections_of([client.get(name) for name in names])
    return [subject for section in sections for subject in section.subjects]


def _images(client: Client, entries: list[Entry]) -> Thumbnails:
    images = Thumbnails(client)
    for entry in entries:
        for image in (block.image for block in entry.blocks if block.image):
            images.add(entry.subject.run.id, image)
    return images
