"""The tags of a case."""

from collections.abc import Mapping

# A case can bear on several risks, so this tag's value is a list, joined by commas.
OWASP = "owasp"
# These say how a case attacks.
TECHNIQUE, TRANSFORM = "technique", "transform"
# In a case file, these name a case's finding and say how bad its failure is.
RISK, SEVERITY = "risk", "severity"


def values_of(tag: str, value: str) -> list[str]:
    """The groups that a tag's value puts a case in."""
    if tag != OWASP:
        return [value]
    return list(dict.fromkeys(code.strip() for code in value.split(",") if code.strip()))


def is_in_group(tags: Mapping[str, str], group: Mapping[str, str]) -> bool:
    return all(
        tag in tags and (tags[tag] == value or value in values_of(tag, tags[tag]))
        for tag, value in group.items()
    )
