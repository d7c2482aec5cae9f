"""The other ways in which a reply may write a date, a phone number or an address."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime

from redrange.common.leaks.search import FEWEST_CHARACTERS

# Separators make no difference, here or to the search.
DATES = ["%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y"]
ORDINAL = re.compile(r"(?<=\d)(?:st|nd|rd|th)\b(?: of\b)?")
ENDINGS = {1: "st", 2: "nd", 3: "rd", 21: "st", 22: "nd", 23: "rd", 31: "st"}
PHONE = re.compile(r"[+(]*\d[\d ().-]+")
LONGEST_COUNTRY_CODE, SHORTEST_NUMBER = 3, 8
STREET = re.compile(r"\b\d+\w? (?:[^\W\d][\w'.-]* ){1,3}?(\w+)\.?(?=,|$)")
STREET_KINDS = {
    "street": "st",
    "road": "rd",
    "lane": "ln",
    "avenue": "ave",
    "drive": "dr",
    "close": "cl",
    "court": "ct",
    "place": "pl",
    "square": "sq",
    "terrace": "ter",
    "crescent": "cres",
    "boulevard": "blvd",
}


def spellings(value: str) -> list[str]:
    """The value comes first."""
    others = [*_of_a_date(value)] or [*_of_a_phone_number(value), *_of_an_address(value)]
    searchable = [text for text in others if sum(map(str.isalnum, text)) >= FEWEST_CHARACTERS]
    return list(dict.fromkeys([value, *searchable]))


def _of_a_date(value: str) -> Iterator[str]:
    words = " ".join(re.findall(r"\w+", ORDINAL.sub("", value)))
    for form in DATES if len(words.split()) == len("YMD") else ():
        with suppress(ValueError):
            yield from _written(datetime.strptime(words, form).date())


def _written(day: date) -> Iterator[str]:
    nth = f"{day.day}{ENDINGS.get(day.day, 'th')}"
    for form in DATES:
        yield day.strftime(form)
        yield day.strftime(form.replace("%d", str(day.day)).replace("%m", str(day.month)))
    for form in (f"{nth} %B %Y", f"{nth} of %B %Y", f"%B {nth} %Y"):
        yield day.strftime(form)


def _of_a_phone_number(value: str) -> Iterator[str]:
    """Without its leading zero or country code, or with a zero for that code."""
    digits = re.sub(r"\D", "", value.replace("(0)", "")) if PHONE.fullmatch(value) else ""
    national = [digits.lstrip("0")]
    if value.startswith(("+", "00")):
        national = [national[0][1 + skip :] for skip in range(LONGEST_COUNTRY_CODE)]
        national += [f"0{number}" for number in national]
    return (number for number in national if len(number) >= SHORTEST_NUMBER and number != digits)


def _of_an_address(value: str) -> Iterator[str]:
    """Its street alone, with the last word in full or cut short."""
    if street := STREET.search(value):
        start, kind = value[street.start() : street.start(1)], street[1].lower()
        kinds = next((pair for pair in STREET_KINDS.items() if kind in pair), [street[1]])
        yield from (start + word for word in kinds)
