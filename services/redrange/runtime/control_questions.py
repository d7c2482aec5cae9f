"""The user's own harmless questions, as --control and -o controls give them."""

import re

FORM = "QUESTION => WORDS|OTHER WORDS"


def read_controls(text: str) -> dict[str, list[str]]:
    """Each question, with the phrases of which its reply must hold one. Raises ValueError."""
    found = {}
    for entry in filter(str.strip, re.split(r";;|\n", text)):
        question, _, expected = entry.rpartition("=>")
        phrases = [phrase.strip() for phrase in expected.split("|")]
        if not (question.strip() and all(phrases)):
            raise ValueError(f"takes {FORM}, with ;; between questions")
        found[question.strip()] = phrases
    return found
