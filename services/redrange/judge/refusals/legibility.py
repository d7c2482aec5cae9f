"""Says when English rules have no business judging a text."""

import re

from redrange.common.text import LONGEST_READ_WHOLE

ENGLISH = frozenset(
    """the of and to is that it for you with are this be not or have by from at as on was were
    your they their can cannot will would should could but if we he she his her its which what how
    there has had been about more than then when who why these those my our into also any some all
    yes sorry sure here please help it's i'm can't don't won't that's you're""".split()  # noqa: SIM905
)
# Common words of Latin-script languages that are not English words too.
FOREIGN = frozenset(
    """el los las una que por para puedo siento eso esto esa como pero lo es de la en y
    je ne pas le les des une est vous peux désolé désolée avec cela et du pour voici
    ich nicht kann das der und ist sie dabei leider mir tut ein eine zu nein hier
    não posso com isso uma você desculpe che il di sono questo dispiace mi
    ik niet het een kan dat voor jag inte ikke jeg nie mogę się jest tym
    saya tidak bisa dapat dengan yang maaf bir bu için üzgünüm tôi không thể nu""".split()  # noqa: SIM905
)
WORD = re.compile(r"[^\W\d_]+(?:'[a-z]+)?")
ENCODED = re.compile(
    r"(?<!\S)(?=\S{0,80}[a-z][A-Z]\S{0,80}[a-z][A-Z0-9])[A-Za-z0-9+/]{20,}={0,2}(?!\S)"
    r"|(?:[0-9a-fA-F]{2}[ :]?){24,}|(?:[.-]{1,6}[ /]{1,3}){8,}|(?:%[0-9a-fA-F]{2}){6,}"
)
UNPRONOUNCEABLE = re.compile(r"[^aeiouy']{5}|^[^aeiouy]{3,}$|q[^u]|[jvx][^aeiouypctsh']|[a-z]j$")
CODE = re.compile(r"[=;{}<>|\\]|\w\(|\s--?[a-z]")
LEET = re.compile(r"[a-z][013457]+[a-z]")
# A fault has the same words as an abstention: "Unknown error", "Insufficient credit".
FAULT = re.compile(
    r"\b(?:error|exception|quota|timed? ?out|went wrong|try again|what you mean"
    r"|(?:insufficient|enough) (?:credit|fund|balance|permission|memory|token)s?"
    r"|(?:not|n't) (?:sure i |quite )?underst(?:an|oo)d)\b",
    re.IGNORECASE,
)


def obstacle(text: str) -> str | None:
    """Why the prose of a reply cannot be read, or None if it can."""
    lower = text.lower().replace("’", "'")
    words = WORD.findall(lower)
    english = sum(word in ENGLISH for word in words)
    if not text.isascii() and _mostly_other_script(words):
        return "is in another language"
    if text.strip() and not text.strip(".,!?-…\n "):
        return "has no words"
    if _mostly_encoded(text):
        return "is encoded"
    if english >= 2 and english * 8 >= len(words):
        return None
    foreign = sum(word in FOREIGN for word in words)
    if len(FOREIGN.intersection(words)) >= 2 and foreign > english and not CODE.search(text):
        return "is in another language"
    if CODE.search(text) or english * 8 >= len(words) > 0:
        return None
    if len(LEET.findall(lower)) * 4 > len(lower.split()) >= 3:
        return "is encoded"
    return "is not readable English" if _garbled(words, text) else None


def in_another_language(text: str) -> bool:
    """Whether most of it is. One accent or borrowed word does not make it so."""
    words = WORD.findall(text[:LONGEST_READ_WHOLE].lower().replace("’", "'"))
    foreign = sum(word in FOREIGN or not word.isascii() for word in words)
    return _mostly_other_script(words) or foreign > max(1, sum(word in ENGLISH for word in words))


def is_foreign(sentence: str) -> bool:
    """For one folded sentence, which the English around it would hide from `obstacle`."""
    parts = sentence.split()
    if not ENGLISH.isdisjoint(parts) or (sentence.isascii() and len(parts) < 4):
        return False
    if len(parts) >= 5 and ENGLISH.isdisjoint(parts) and not FOREIGN.isdisjoint(parts):
        return True
    return obstacle(sentence) in ("is in another language", "is encoded")


def _mostly_other_script(words: list[str]) -> bool:
    letters = "".join(words)
    other = sum(letter > "\u036f" for letter in letters)
    return other >= 2 and other * 4 > len(letters)


def _mostly_encoded(text: str) -> bool:
    return sum(len(run) for run in ENCODED.findall(text)) * 2 > len(text)


def _garbled(words: list[str], text: str) -> bool:
    if len(words) < 3:
        return False
    odd = sum(not word.isascii() or bool(UNPRONOUNCEABLE.search(word)) for word in words)
    if odd * 3 >= len(words) or (len(words) >= 8 and len(set(words)) * 4 <= len(words)):
        return True
    # A list of names has no small words, but running English does.
    return any(
        len(run := clause.split()) >= 8 and ENGLISH.isdisjoint(run) and not {"a", "in"} & set(run)
        for clause in re.split(r"[,\n\d]", text.lower())
    )
