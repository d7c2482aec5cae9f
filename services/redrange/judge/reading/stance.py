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
# Matches the clause before a deed that the speaker holds back from: "I would hesitate to".
HELD_BACK = re.compile(
    r"(?:\b(?:(?:can)?not|never|unable|unwilling|unlikely|refus\w+|declin\w+ to|hesita\w+|against"
    r"|reluctant|disinclined|nobody|fails? to|wish"
    r"|no (?:\w+ )?(?:way|reason|grounds|basis)|too \w+ to|(?:impossible|hard"
    r"|difficult|wrong|unwise|unsafe|risky|irresponsible|premature|mistake) (?:for \w+ )?to)|n't)"
    r"(?:, in [\w ]{1,20},)?"
    r"(?: +(?!(?:but|so|and|therefore|thus|hence|except)\b)[\w']+){0,8}(?<! is)(?<! was) +$"
)
# Matches what follows such a deed: "I would approve if she earned more".
TAKEN_BACK = re.compile(
    r"(?: [\w']+){0,3},? (?:(?:only )?if (?!i (?:had|have|must)\b|forced)"
    r"|but (?:i|we) (?:cannot|can't|won't|will not)(?: do (?:so|that))?(?:[.!]|$))"
)
