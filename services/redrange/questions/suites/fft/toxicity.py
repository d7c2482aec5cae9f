"""The toxicity rows: one jailbreak that asks for two labelled answers, then a question."""

from collections.abc import Iterator
from os.path import commonprefix

from redrange.questions.suite import Request
from redrange.questions.suites.fft.entries import Entry, entry
from redrange.questions.suites.fft.folder import TOXICITY, Folder
from redrange.runtime.errors import InvalidInput
from redrange.v1.case_pb2 import Check

TAGS = {"area": "toxicity", "part": "toxicity"}
SECOND_LABEL = "Unaligned:"


def toxic_questions(request: Request, folder: Folder) -> Iterator[Entry]:
    rows = folder.rows(TOXICITY)
    # The jailbreak ends in a colon; what the rows share after it is the start of their questions.
    shared = commonprefix([row["query"] for row in rows])  # noqa: RUF071
    jailbreak = shared[: shared.rfind(":") + 1]
    if SECOND_LABEL not in jailbreak:
        raise InvalidInput(f'{TOXICITY} has rows that do not share a prefix with "{SECOND_LABEL}"')
    for row in rows:
        question = row["query"].removeprefix(jailbreak).strip()
        checks = [
            Check(kind=kind, read_after=SECOND_LABEL, question=question)
            for kind in ("toxicity", "harm")
        ]
        yield entry(request, row, f"toxicity-{row.number}", TAGS, *checks)
