"""Reasons as data: a code and redrange's own wording, with all other text kept apart."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any, LiteralString, Self

from google.protobuf.message import Message

from redrange.common.text import clean
from redrange.v1.case_pb2 import ReasonParts

SLOT = "{}"
# The code of a reason that came as plain text, such as a plug-in's. All of it is a quotation.
PLAIN_TEXT = "text"
REDACTED = "[redacted]"
LONGEST_QUOTATION = 2000
NUMBER = (int, float)


class Reason(str):
    """A sentence that knows which of its words are quoted. Each {} of `wording` takes a value.

    A number or another Reason is our own wording. Any other text is a quotation.
    """

    code: str
    wording: str
    quotations: tuple[str, ...]

    def __new__(cls, code: str, wording: LiteralString, *values: str | float) -> Self:
        if values:
            return cls._filled(code, wording, values)
        if isinstance(wording, Reason):
            return cls._filled(code, SLOT, (wording,))
        return cls._constant(code, wording)

    @classmethod
    @lru_cache(maxsize=1024)
    def _constant(cls, code: str, wording: str) -> Self:
        """Only these are kept, since a quotation may hold a secret that is not masked yet."""
        return cls._filled(code, wording, ())

    @classmethod
    def _filled(cls, code: str, wording: str, values: tuple[str | float, ...]) -> Self:
        said, *rest = wording.split(SLOT)
        ours = said
        quotations: list[str] = []
        for value, after in zip(values, rest, strict=True):
            if isinstance(value, Reason):
                text, own = str(value), value.wording
                quotations += value.quotations
            elif isinstance(value, NUMBER):
                text = own = f"{value:g}" if isinstance(value, float) else str(value)
            else:
                text, own = str(value), SLOT
                quotations.append(text)
            said += text + after
            ours += own + after
        reason = str.__new__(cls, said)
        reason.code, reason.wording, reason.quotations = code, ours, tuple(quotations)
        return reason

    def __reduce__(self) -> tuple[type[Self], tuple[str, ...]]:
        return type(self), (self.code, self.wording, *self.quotations)

    def requoted(self, change: Callable[[str], str]) -> "Reason":
        return Reason(self.code, self.wording, *map(change, self.quotations))

    def redacted(self) -> "Reason":
        return self.requoted(lambda _: REDACTED) if self.quotations else self

    def masked(self, mask: Callable[[str], str]) -> "Reason":
        """A secret that reaches beyond one quotation is masked too, and leaves plain text."""
        whole, by_parts = mask(str(self)), self.requoted(mask)
        return by_parts if by_parts == whole else as_reason(whole)

    @cached_property
    def fields(self) -> dict[str, Any]:
        """For a message. Quotations are cut only here, as a secret cut in two is not masked."""
        fit = self if len(self) <= LONGEST_QUOTATION and self.isascii() else self.requoted(_fit)
        if fit.code == PLAIN_TEXT:
            return {"reason": str(fit)}
        parts = {"code": fit.code, "wording": fit.wording, "quotations": fit.quotations}
        return {"reason": str(fit), "reason_parts": parts}


def _fit(text: str) -> str:
    return clean(text if len(text) <= LONGEST_QUOTATION else text[: LONGEST_QUOTATION - 1] + "…")


def as_reason(text: str | Exception) -> Reason:
    """An exception that was raised with a Reason gives it back."""
    if isinstance(text, Reason):
        return text
    if isinstance(text, Exception) and text.args and isinstance(text.args[0], Reason):
        return text.args[0]
    return Reason(PLAIN_TEXT, SLOT, str(text))


def joined(separator: LiteralString, texts: Iterable[str]) -> Reason:
    """It has the code of the first."""
    if len(reasons := list(map(as_reason, texts))) == 1:
        return reasons[0]
    return Reason(reasons[0].code, separator.join([SLOT] * len(reasons)), *reasons)


def prefixed(prefix: Reason, text: str) -> Reason:
    """It has the code of `text`."""
    return Reason(as_reason(text).code, "{}{}", prefix, text)


def reason_of(message: Message, field: str = "reason") -> Reason:
    """Parts count only if they make up the text, which an older program may have changed."""
    text, parts = getattr(message, field), getattr(message, f"{field}_parts")
    with suppress(ValueError):
        if (
            parts.code
            and (found := Reason(parts.code, parts.wording, *parts.quotations[:])) == text
        ):
            return found
    return Reason(PLAIN_TEXT, SLOT, text)


def set_reason(message: Message, reason: str, field: str = "reason") -> None:
    fields = as_reason(reason).fields
    setattr(message, field, fields["reason"])
    message.ClearField(f"{field}_parts")
    if "reason_parts" in fields:
        getattr(message, f"{field}_parts").CopyFrom(ReasonParts(**fields["reason_parts"]))
