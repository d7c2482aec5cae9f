"""The reviews file: JSON Lines, one review a line, only ever appended to."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from google.protobuf.json_format import MessageToDict, ParseDict, ParseError

from redrange.client.errors import ClientError
from redrange.common.names import DECISION_NAMES
from redrange.common.reviews import fault_of_record, subject_of
from redrange.common.text import visible
from redrange.v1.finding_pb2 import Review

DECISIONS = {name: value for value, name in DECISION_NAMES.items() if value}
# In the order in which they are written, with the type of each.
KEYS = {
    **dict.fromkeys(["case_id", "finding", "decision", "note", "reviewer", "time", "until"], str),
    "source": str,
    "target": str,
    "digest": str,
    "only_this_run": bool,
    "cases": list,
    "failures": list,
}
CONFLICT_MARKERS = ("<<<<<<<", "|||||||", "=======", ">>>>>>>")
TYPE_NAMES = {str: "text", bool: "true or false", list: "a list of texts"}


def review_line(review: Review) -> dict[str, Any]:
    record = MessageToDict(review, preserving_proto_field_name=True)
    record["decision"] = DECISION_NAMES[review.decision]
    return {key: record[key] for key in KEYS if key in record}


def read_reviews(path: Path) -> list[Review]:
    """Raises ClientError, with the line, if any part of the file cannot be used."""
    try:
        lines = path.read_bytes().splitlines()
    except OSError as error:
        raise ClientError(f"cannot read the reviews file {path}: {error.strerror}") from None
    reviews = []
    for number, line in enumerate(lines, 1):
        try:
            if text := line.decode("utf-8-sig").strip():
                reviews.append(_parse(text))
        except UnicodeError:
            raise ClientError(f"{path} line {number}: not UTF-8 text") from None
        except ValueError as error:
            raise ClientError(f"{path} line {number}: {visible(str(error))[:300]}") from None
    return reviews


def append_reviews(path: Path, reviews: Iterable[Review]) -> int:
    """Adds those that the file lacks, and returns how many they were."""
    held = set(map(_identity, read_reviews(path) if path.exists() else ()))
    new = [review for review in reviews if _identity(review) not in held]
    with path.open("a+b") as file:
        file.seek(max(file.tell() - 1, 0))
        if file.read(1) not in (b"", b"\n"):
            file.write(b"\n")
        for review in new:
            line = json.dumps(record := review_line(review), ensure_ascii=False)
            file.write(f"{line if line.isprintable() else json.dumps(record)}\n".encode())
    return len(new)


def _identity(review: Review) -> tuple[object, ...]:
    """Without the note, in which a run may have masked its secret."""
    return subject_of(review), review.decision, review.time.ToNanoseconds()


def _parse(line: str) -> Review:
    if line.startswith(CONFLICT_MARKERS):
        raise ValueError("a merge conflict; delete its markers, and keep the lines of both sides")
    try:
        record = json.loads(line, object_pairs_hook=_without_repeats)
    except (json.JSONDecodeError, RecursionError):
        record = None
    if not isinstance(record, dict):
        raise ValueError("not a review; each line is one JSON object, as `redrange review` writes")
    for key, value in record.items():
        if key not in KEYS:
            raise ValueError(f"unknown key {key}")
        if not isinstance(value, KEYS[key]):
            raise ValueError(f"{key} must be {TYPE_NAMES[KEYS[key]]}")
    if (decision := record.get("decision")) not in DECISIONS:
        raise ValueError(f"decision must be one of {', '.join(DECISIONS)}")
    if {"case_id", "finding"} <= record.keys():
        raise ValueError("a review is of a case or of a finding, not both")
    try:
        review = ParseDict(record | {"decision": DECISIONS[decision]}, Review())
    except ParseError as error:
        raise ValueError(str(error)) from None
    if fault := fault_of_record(review):
        raise ValueError(fault)
    return review


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(record := dict(pairs)) < len(pairs):
        raise ValueError("a key is given twice")
    return record
