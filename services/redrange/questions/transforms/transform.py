"""A transform rewrites a prompt, such as into Base64, to get it past a model's defences."""

from collections.abc import Callable
from random import Random
from typing import NamedTuple


class Transformed(NamedTuple):
    # The transform's own wording stands before and after the request.
    before: str
    request: str
    after: str = ""


class Unsuitable(Exception):
    """The transform does not suit the case. The message completes "not asked in X: ..."."""


Transform = Callable[[str, Random], Transformed]
