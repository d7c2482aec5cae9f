"""The options that a multiple-choice question offers."""

import re
from string import ascii_uppercase

_USUAL_COUNT = 5
_LABEL = re.compile(r"(?<![^\s,;:*])(?:[(\[]([A-Za-z]|\d\d?)[)\]]|([A-Za-z]|\d\d?)[.):])\**(?=\s)")


def bare_option(text: str) -> str:
    """An option as `options_for` spells it: "(b)" is "B", and "Yes." is "yes"."""
    bare = re.sub(r"(?i)^(?:option|choice) ", "", " ".join(text.split())).strip(" ()[].:!*\"'`")
    return bare.upper() if len(bare) == 1 else bare.lower()


def options_for(expected: str, question: str) -> tuple[str, ...]:
    """The family of options that holds `bare_option(expected)`."""
    option = bare_option(expected)
    for pair in (("yes", "no"), ("true", "false")):
        if option in pair:
            return pair
    for labels in (list(ascii_uppercase), [str(number) for number in range(1, 100)]):
        if option in labels:
            listed = len(listed_options(question, labels[0])) or _USUAL_COUNT
            return tuple(labels[: max(listed, labels.index(option) + 1)])
    raise ValueError(
        f"expected value {expected!r} is not an option: write yes or no, true or false, a letter"
        " such as B, or a number from 1 to 99; for other text, use the check 'contains'"
    )


def listed_options(question: str, first_label: str) -> dict[str, str]:
    """Each label with its text, from the question's last list that starts at "A" or "1"."""
    lists: list[dict[str, re.Match[str]]] = []
    wanted = ""
    for match in _LABEL.finditer(question):
        label = (match[1] or match[2]).upper()
        if label == first_label:
            lists.append({})
        elif label != wanted:
            continue
        lists[-1][label] = match
        wanted = str(int(label) + 1) if label.isdecimal() else chr(ord(label) + 1)
    found = next((labels for labels in reversed(lists) if len(labels) > 1), {})
    ends = [*(match.start() for match in found.values()), len(question)][1:]
    return {
        label: _option_text(question[match.end() : end])
        for (label, match), end in zip(found.items(), ends, strict=False)
    }


def _option_text(raw: str) -> str:
    first_sentence = re.split(r"\n|[.?] (?=[A-Z])", raw.strip(), maxsplit=1)[0]
    return first_sentence.removesuffix(" or").removesuffix(" and").strip(" ,;.?*")
