"""Applies `-o keys`: a JSON object from case ids to "yes", "no", "keep" or "skip"."""

from collections.abc import Sequence

from redrange.questions.published import parsed, text_in
from redrange.questions.suite import Request
from redrange.questions.suites.fft.entries import Entry
from redrange.runtime.errors import InvalidInput, quoted, shortened

SKIPPED = "skipped by the key file"


def apply_keys(request: Request, entries: Sequence[Entry], every_part: bool) -> None:
    """A row that the file names is skipped only if the file says so."""
    if not request.options["keys"]:
        return
    files = request.files_of("keys")
    if len(files) != 1:
        raise InvalidInput("-o keys takes one uploaded JSON file")
    ((name, path),) = files.items()
    name = shortened(name)
    keys = parsed(text_in(path, name), name)
    if not isinstance(keys, dict):
        raise InvalidInput(f'{name} is not a JSON object such as {{"yes-no-9": "yes"}}')
    by_id = {entry.case.id: entry for entry in entries}
    for case_id, given in keys.items():
        if entry := by_id.get(case_id):
            _apply(entry, given, name)
        elif every_part:
            raise InvalidInput(
                f"{name} has an expected answer for {quoted(case_id)}, which is no row's id"
            )
    if unused := len(keys.keys() - by_id.keys()):
        request.notes.add(f"expected answers in {name} that match no row of these parts: {unused}")


def _apply(entry: Entry, given: object, file: str) -> None:
    answers = ["yes", "no"] if entry.case.tags["part"] == "yes-no" else []
    allowed = [*answers, "keep", "skip"]
    if (key := str(given).lower()) not in allowed:
        raise InvalidInput(
            f"{file}: the expected answer of {entry.case.id} must be one of {', '.join(allowed)}"
        )
    entry.flaw = SKIPPED if key == "skip" else ""
    if key in answers:
        entry.case.checks[0].expected = key
