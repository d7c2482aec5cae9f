"""The tags of a case."""

import re
from collections.abc import Mapping
from functools import lru_cache

from rapidfuzz.distance import OSA

from redrange.common.names import SEVERITIES

# A case can bear on several risks, so this tag's value is a list, joined by commas.
OWASP = "owasp"
# These say how a case attacks.
TECHNIQUE, TRANSFORM = "technique", "transform"
# In a case file, these name a case's finding and say how bad its failure is.
RISK, SEVERITY = "risk", "severity"
# Holds a rule of the application's description, in the user's own words.
RULE = "rule"
SEVERITY_COLUMN = re.compile(r".*(severit|criticality).*|(sev|risk(?=.))(level|rating)?")


def severity_of(tags: Mapping[str, str]) -> str:
    """What a case file's row gives as its severity, in lower case; empty if nothing."""
    given = tags.get(SEVERITY) or next((tags[t] for t in sorted(tags) if _means_severity(t)), "")
    # In many sheets the column "risk" holds the level.
    if not given and (risk := tags.get(RISK, "").strip().lower()) in SEVERITIES:
        return risk
    return given.strip().lower()


def risk_of(tags: Mapping[str, str]) -> str:
    """What a case file's row calls its finding; empty if nothing."""
    name = " ".join(tags.get(RISK, "").split())
    return "" if name.lower() in SEVERITIES else name


@lru_cache(maxsize=1024)
def _means_severity(tag: str) -> bool:
    letters = re.sub("[^a-z]", "", tag.lower())
    if letters.endswith(("reason", "note", "notes", "comment", "rationale")):
        return False
    return bool(SEVERITY_COLUMN.fullmatch(letters)) or OSA.distance(letters, SEVERITY) <= 1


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
