"""What a disguise is."""

from collections.abc import Callable
from random import Random
from typing import NamedTuple


class Transformed(NamedTuple):
    # The disguise's own wording stands before and after the request.
    before: str
    request: str
    after: str = ""


class Unsuitable(Exception):
    """The case cannot be tested in this disguise. The message completes "not asked in X: ..."."""


Transform = Callable[[str, Random], Transformed]
