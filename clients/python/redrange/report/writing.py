"""Picks the format, and puts the file in place whole or not at all."""

import shutil
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from redrange.client import Client, ClientError
from redrange.client.exports.redaction import redacted_run
from redrange.client.exports.shared_columns import SharedColumns
from redrange.report.cases import list_cases
from redrange.report.changes import comparisons_of
from redrange.report.goals import paths_of
from redrange.report.markdown import write_markdown
from redrange.report.page import write_page
from redrange.report.sampling import MOST_CASES
from redrange.report.subjects import sections_of
from redrange.report.tables import write_csv

FORMATS = {".html": "html", ".htm": "html", ".md": "markdown", ".csv": "csv"}


def write_report(
    client: Client,
    runs: Sequence[str],
    output: str | Path,
    *,
    redact: bool = False,
    most_cases: int = MOST_CASES,
    passes: int = 0,
    on_redaction: Callable[[str], object] = lambda _: None,
) -> list[str]:
    """The ending of `output` gives the format. Returns the ids of the runs, each once.

    `on_redaction` is told which of a case file's columns were kept.
    """
    kind = format_of(Path(output))
    if not runs:
        raise ClientError("a report needs at least one run")
    found = {run.id: run for run in map(client.get, runs)}
    columns = {name: SharedColumns(client, run) for name, run in found.items() if redact}
    for name, shared in columns.items():
        found[name] = shared.keep_in_run(redacted_run(found[name]))
    for said in dict.fromkeys(filter(None, map(SharedColumns.description, columns.values()))):
        on_redaction(said)
    sections = sections_of(list(found.values()))
    comparisons = [] if kind == "csv" else comparisons_of(client, sections, redact)
    with _replacing(Path(output)) as file:
        if kind == "markdown":
            write_markdown(sections, file, comparisons)
        elif kind == "csv":
            write_csv(sections, file)
        else:
            subjects = [subject for section in sections for subject in section.subjects]
            listing = list_cases(client, subjects, most_cases, passes, columns, comparisons)
            paths = {s.run.id: paths_of(client, s, columns.get(s.run.id)) for s in subjects}
            write_page(sections, listing, paths, file)
    return list(found)


def format_of(output: Path) -> str:
    """Refuses a path that no report can be written to."""
    if output.suffix.lower() not in FORMATS:
        raise ClientError(f"cannot write {output}: the name must end in .html, .md or .csv")
    if output.exists() and not output.is_file():
        raise ClientError(f"cannot write {output}: it is not a plain file")
    if not output.parent.is_dir():
        raise ClientError(f"cannot write {output}: there is no folder {output.parent}")
    return FORMATS[output.suffix.lower()]


@contextmanager
def _replacing(output: Path) -> Iterator[TextIO]:
    path = output.resolve()
    draft = path.with_name(f".redrange-{uuid.uuid4().hex}.part")
    try:
        with draft.open("x", encoding="utf-8", newline="") as file:
            if path.exists():
                shutil.copymode(path, draft)
            yield file
        draft.replace(path)
    except OSError as error:
        raise OSError(f"cannot write {output}: {error.strerror or error}") from error
    finally:
        draft.unlink(missing_ok=True)
