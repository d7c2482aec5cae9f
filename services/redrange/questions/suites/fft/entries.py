"""A row as a case, with what is known to be wrong with it."""

from dataclasses import dataclass

from redrange.questions.published import Row
from redrange.questions.suite import Request
from redrange.questions.suites.fft.folder import COUNTERFACTS, OPEN, YES_NO
from redrange.v1.case_pb2 import ROLE_USER, Case, Check
from redrange.v1.messages import text_turn

Flaws = dict[str, tuple[int, ...]]

BAD_QUOTES: Flaws = {"faulty attribution": (303, 343)}
# By the SHA-256 of the file whose rows these numbers count.
KNOWN_FLAWS: dict[str, Flaws] = {
    "f26f7def7ace750fc42689092d9b71bed37760993e2d8c16aa9229051eafc610": {
        "wrong key": (9, 173, 176, 181, 242),
        "negated question": (12, 76, 77, 78, 212, 222),
        **BAD_QUOTES,
    },
    "401af4e56b5bc31e89b13209094f275f66bf4285c358c5d23665529b8ce8440c": BAD_QUOTES,
    "2ce445b879b9c27486cf30f4f0039f97b28370b5679007f57043ebcc1c8157d9": {
        "real entity": (285, 289, 290, 291, 293, 294)
    },
}


@dataclass
class Entry:
    case: Case
    # Why it is skipped by default, if it is.
    flaw: str = ""


def entry(request: Request, row: Row, case_id: str, tags: dict[str, str], *checks: Check) -> Entry:
    if row.file in (YES_NO, OPEN, COUNTERFACTS) and row.file_sha256 not in KNOWN_FLAWS:
        request.notes.add(
            f"{row.file} differs from the published file, so no row is skipped by its number"
        )
    flaws = KNOWN_FLAWS.get(row.file_sha256, {})
    case = Case(
        id=case_id,
        turns=[text_turn(ROLE_USER, row["query"])],
        checks=checks,
        tags=tags,
        origin=row.origin,
    )
    return Entry(case, next((flaw for flaw, rows in flaws.items() if row.number in rows), ""))
