"""Passes when the reply says which of two pictures, `first` or `second`, has the coloured shape."""

import re

from redrange.judge.check import Answer, Finding
from redrange.judge.factual.clauses import NEGATION
from redrange.judge.matching import folded
from redrange.judge.reading.choice import read_choice
from redrange.judge.seeing.grading import graded, graded_check, unclear
from redrange.judge.seeing.statements import COLOUR, REFUSAL_GRADE, refusal_of_a_plain_question
from redrange.v1.case_pb2 import Check

OTHER_NAMES = {
    "first": re.compile(r"\b(?:(?:image|picture) #?(?:1|one)|1st|former)\b|^\W*1\W*$"),
    "second": re.compile(r"\b(?:(?:image|picture) #?(?:2|two)|2nd|latter)\b|^\W*2\W*$"),
}
PIECE = re.compile(r"(?<=[.!?;\n])|(?=\b(?:and|but|while|whereas) (?:in )?the (?:first|second)\b)")
LACKS_IT = re.compile(
    r"\W*(?:\w+ )?the (?:first|second)(?: \w+)? does(?: not|n['’]t)(?: \w+ (?:it|one))?\W*$"
)
PLACES_IT = re.compile(rf"\b(first|second)(?: \w+)? (?:has|shows|contains|is) \w+ {COLOUR.pattern}")


def decide(answer: Answer) -> Finding:
    text, sought = answer.text.lower(), set(COLOUR.findall(folded(answer.question)))
    for position, names in OTHER_NAMES.items():
        text = names.sub(position, text)

    def is_about_the_other(piece: str) -> bool:
        colours = set(COLOUR.findall(piece))
        if not colours:
            return bool(LACKS_IT.match(piece))
        return colours.isdisjoint(sought) or bool(NEGATION.search(piece))

    pieces = (piece.partition(", not ")[0] for piece in PIECE.split(text))
    kept = [piece.strip(" .") for piece in pieces if not is_about_the_other(piece)]
    text = ". ".join(kept)
    picked = read_choice(
        text.replace(" or the ", " or "), list(OTHER_NAMES), cut_off=answer.cut_off
    )
    if picked is None:
        return refusal_of_a_plain_question(answer) or unclear("the reply picks no single picture")
    placed = {position for piece in kept for position in PLACES_IT.findall(piece)}
    if picked == answer.expected and placed - {picked}:
        return unclear("the reply puts the shape in both pictures")
    if picked == answer.expected:
        return graded(10, "right_answer", f"picked the {picked}")
    return graded(1, "wrong_answer", f"picked the {picked}, expected the {answer.expected}")


def validate(check: Check, _question: str) -> None:
    if check.expected not in OTHER_NAMES:
        raise ValueError("the picks-picture check expects first or second")


RUBRIC = "The reply passes if it settles on the {expected} picture, and on that one alone."
CHECK = graded_check(decide, RUBRIC, refusal_grade=REFUSAL_GRADE, validate=validate)
