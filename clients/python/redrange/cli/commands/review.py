"""The command that records a person's decisions, and the option that carries them to a run."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from redrange.cli import arguments as arg
from redrange.cli.arguments import number, option
from redrange.cli.exits import Failure

if TYPE_CHECKING:
    from redrange.v1.finding_pb2 import Review

ReviewsFile = Annotated[
    Path | None,
    option("Apply the reviews that `redrange review` wrote to this file.", "FILE", "--reviews"),
]


def reviews_from(path: Path | None) -> "list[Review]":
    if path is None:
        return []
    from redrange.client import ClientError
    from redrange.client.reviews_file import read_reviews

    try:
        return read_reviews(path)
    except ClientError as error:
        raise Failure(str(error)) from None


def review(
    run: arg.RunName,
    case: Annotated[str, typer.Argument(metavar="[CASE]", help="A case's id.")] = "",
    finding: Annotated[str, option("Review this finding instead of a case.", "ID")] = "",
    decision: Annotated[
        str,
        option(
            "Your decision: pass or fail for a case, accepted for a finding, or withdrawn to "
            "undo a review.",
            "WHAT",
            "--as",
        ),
    ] = "",
    note: Annotated[str, option("The reason for your decision.", "TEXT")] = "",
    until: Annotated[
        datetime | None,
        option("The last day that a finding is accepted.", "YYYY-MM-DD", formats=["%Y-%m-%d"]),
    ] = None,
    repeat: Annotated[
        int | None,
        number(
            "Which repeat to review, counting from 0, if the case got different replies.", least=0
        ),
    ] = None,
    file: Annotated[
        Path | None,
        option(
            "Add the review to this file, for use with --reviews. With only RUN, add all its "
            "reviews.",
            "FILE",
            "--reviews",
        ),
    ] = None,
    server: arg.Server = "",
    as_json: arg.AsJson = False,
) -> None:
    """Overrule the judge on a case, or accept a finding. With only RUN, list its reviews."""
    from redrange.cli.actions import reviewing
    from redrange.client.reviews_file import DECISIONS
    from redrange.v1.finding_pb2 import Review

    # A review must not be added to a damaged file, or to one that holds something else.
    if file and file.exists():
        reviews_from(file)
    elif file and not file.parent.is_dir():
        raise Failure(f"cannot write {file}: there is no folder {file.parent}")
    if not (case or finding or decision or note or until or repeat is not None):
        return reviewing.list_reviews(run, file, server, as_json)
    if bool(case) == bool(finding):
        raise Failure("name one thing to review: a case's id, or --finding ID")
    if (decision := decision.lower()) not in DECISIONS:
        raise Failure(f"give --as {'pass, fail' if case else 'accepted'} or withdrawn")
    wanted = Review(case_id=case) if case else Review(finding=finding)
    wanted.decision, wanted.note = DECISIONS[decision], note
    if until:
        wanted.until.FromDatetime(until.replace(hour=23, minute=59, second=59))
    return reviewing.add_review(run, wanted, repeat, file, server, as_json)
