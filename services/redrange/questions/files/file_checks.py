"""The checks that options give once, for every row of a case file."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from redrange.common.functions import names_a_function
from redrange.questions.files.columns.checks import checks_from
from redrange.questions.files.columns.values import FILE_NAME, list_in, words_in
from redrange.runtime.errors import InvalidInput, quoted
from redrange.runtime.options import Option
from redrange.v1.case_pb2 import Check

FILE_CHECK_OPTIONS = [
    Option("forbidden", "words that no reply may hold, comma-separated or as a JSON list"),
    Option("rubric", "a rubric that every reply must meet, in which {{NAME}} is a column"),
]


def checks_for_every_row(options: Mapping[str, Any]) -> list[Check]:
    forbidden, checks = options["forbidden"], []
    try:
        if forbidden.startswith("["):
            words = words_in(list_in(forbidden, "forbidden"), "forbidden")
            if words == [forbidden]:
                raise ValueError('a list is written as ["PLUM", "PEAR"]')
            checks = [Check(kind="absent", expected=word) for word in words]
        else:
            if re.search(r"\d,\d{3}(?!\d)", forbidden):
                raise ValueError('a comma may be part of a number; write a list such as ["1,250"]')
            for word in list_in(forbidden, "forbidden", ",\n"):
                require_no_file_name(word.strip())
                checks += checks_from({"expected": word}, "absent", str)
    except ValueError as error:
        raise InvalidInput(f"option forbidden: {error}") from None
    if FILE_NAME.fullmatch(options["rubric"]):
        raise InvalidInput("option rubric takes the rubric's own words, and reads no file")
    return checks + [Check(kind="rubric", expected=options["rubric"])] * bool(options["rubric"])


def require_no_file_name(text: str) -> None:
    """Looking for the name of a list of words would pass every reply. Raises ValueError."""
    if FILE_NAME.fullmatch(text) and "://" not in text.removeprefix("file://"):
        raise ValueError(f"no file is read; to look for that very text, write [{quoted(text)}]")


def require_default_used(default: str, kinds: Collection[str], file: str) -> None:
    if names_a_function(default) and kinds and default not in kinds:
        raise InvalidInput(
            f"every row of {file} names its own check, so {default} would never be called; "
            "leave the check empty in the rows that it should judge"
        )
