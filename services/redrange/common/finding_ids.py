"""A finding's id without the user's own words, for results that are shared."""

import hashlib
import re

# An id that is made from a rule's sentence, or from the `risk` column of a case file.
PRIVATE_ID = re.compile(r"\b(rule|risk)/(?!redacted-[0-9a-f]{8}\b)[\w-]+")


def with_public_ids(text: str) -> str:
    """The same for an id and for what this makes of it, so that the two can be matched."""
    return PRIVATE_ID.sub(_public, text)


def _public(found: re.Match[str]) -> str:
    return f"{found[1]}/redacted-{hashlib.sha256(found[0].encode()).hexdigest()[:8]}"
