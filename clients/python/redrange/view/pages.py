"""One function for each page. None reads more results than it shows."""

from itertools import islice

from redrange.client import Client, ClientError
from redrange.client.records.comparisons import unpaired_count
from redrange.common.names import OUTCOME_NAMES
from redrange.report.subjects import sections_of
from redrange.v1.controller_pb2 import ListResultsRequest
from redrange.view.history import histories
from redrange.view.links import Query, whole_number
from redrange.view.listing import empty_listing, entries_of
from redrange.view.rendering import render

RUNS_PER_PAGE = 50
CASES_PER_PAGE = 50
MOST_WORSE_CASES = 200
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
    return render("run.html", run=found, section=section, listing=empty_listing(client))


def cases(client: Client, query: Query) -> str:
    found = client.get(query.get("run", ""))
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
    return render(
        "paged.html",
        run=found,
        entries=entries_of(found, page.results),
        outcomes=OUTCOMES,
        outcome=outcome,
        finding=finding,
        is_first=not query.get("page"),
        next_page=page.next_page_token,
    )


def case(client: Client, query: Query) -> str:
    """With `base`, the same case of that run is shown beside it."""
    if not (case_id := query.get("case")):
        raise ClientError("the address names no case")
    names = [*filter(None, [query.get("base")]), query.get("run", "")]
    listing, sides = empty_listing(client), []
    for found in map(client.get, names):
        results = list(client.results(found.id, case_id=case_id))
        entries = entries_of(found, results)
        for image in (block.image for entry in entries for block in entry.blocks if block.image):
            listing.thumbnails.add(found.id, image)
        sides.append((found, list(zip(results, entries, strict=True))))
    reviews = [review for review in client.reviews(found.id) if review.case_id == case_id]
    return render(
        "case.html", run=found, case_id=case_id, sides=sides, reviews=reviews, listing=listing
    )


def comparison(client: Client, query: Query) -> str:
    base, new = (client.get(query.get(side, "")) for side in ("base", "new"))
    changes = client.compare(base.id, new.id, most_listed=MOST_WORSE_CASES)
    unpaired = unpaired_count(changes.unpaired)
    return render("changes.html", base=base, new=new, changes=changes, unpaired=unpaired)
