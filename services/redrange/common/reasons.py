"""Reasons as data: a code and redrange's own wording, with all other text kept apart."""

from typing import LiteralString, Self

SLOT = "{}"
# The code of a reason that came as plain text, such as a plug-in's. All of it is a quotation.
PLAIN_TEXT = "text"


class Reason(str):
    """A sentence that knows which of its words are quoted. Each {} of `wording` takes a value.

    A count or another Reason is our own wording. Any other text is a quotation.
    """

    code: str
    wording: str
    quotations: tuple[str, ...]

    def __new__(cls, code: str, wording: LiteralString, *values: str | int) -> Self:
        said, *rest = wording.split(SLOT)
        ours, quotations = said, []
        for value, after in zip(values, rest, strict=True):
            said += f"{value}{after}"
            if isinstance(value, Reason):
                ours += value.wording + after
                quotations += value.quotations
            elif isinstance(value, int):
                ours += f"{value}{after}"
            else:
                ours += SLOT + after
                quotations.append(value)
        reason = super().__new__(cls, said)
        reason.code, reason.wording, reason.quotations = code, ours, tuple(quotations)
        return reason


def as_reason(text: str) -> Reason:
    return text if isinstance(text, Reason) else Reason(PLAIN_TEXT, SLOT, text)
