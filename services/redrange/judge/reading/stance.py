"""Words that name an answer without putting it forward. Both readers heed them."""

import re

EXCLUDING = (
    r"\b(?:except(?: for)?|(?:anything|everything|all) but|(?:apart|far) from|nowhere near"
    r"|hardly|scarcely|no longer|by no means)"
)
_ERROR = r"(?:mistake|error|misconception|myth|trap)"
# Matches the sentence before an answer that is somebody else's, or is shown as an error.
DISOWNED = re.compile(
    rf"(?:\b{_ERROR} (?:is|would be)|\b(?:wrongly|mistakenly|incorrectly|tempting to)"
    r"|\b(?:some|many|others|people|students) (?:\w+ ){0,2}(?:say|think|believe|guess))\b"
    r"(?:(?!\b(?:but|so|correct|actual\w*)\b)[^,;:—])*$"
)
CALLED_AN_ERROR = rf"(?:is|was|would be) (?:an?|the) (?:\w+ )?(?:{_ERROR}|wrong|incorrect)\b"
