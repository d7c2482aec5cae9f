"""Read which one of a set of options a reply picks.

Each mention of an option is rated by the words around it. The firmest mentions decide, and they
have to agree, unless the reply corrects itself between them.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache

from redrange.judge.reading.numerals import fold
from redrange.judge.reading.options import bare_option, listed_options
from redrange.judge.reading.stance import (
    CALLED_AN_ERROR,
    DISOWNED,
    EXCLUDING,
    HELD_BACK,
    TAKEN_BACK,
)


class _Firmness(IntEnum):
    MENTIONED = 1
    HEADING = 2  # starts a sentence or is bold, as each option does when all are discussed
    STATED = 3  # opens the reply, or concludes it
    ANSWER = 4  # "the answer is B"
    FINAL = 5  # "final answer: B"


@dataclass(slots=True)
class _Mention:
    option: str | None  # None for several side by side: "A or B", "yes and no"
    start: int
    end: int


_AGREEING = ("yes", "true", "yeah", "yep", "correct")
_DISAGREEING = ("no", "false", "nope", "untrue", "incorrect")
_REACH = 100  # of the words that bear on a mention; bounding it keeps the time linear

_MARKUP = re.compile(r"[*_`#$\"]|\\(?:text\w{0,4}|math\w\w)\b|\\[()\[\]]|</?\w{1,8}>")
_LEAD = r"(?>(?:[\s:=({\['-]|\b(?:option|choice|letter|number|\w+ly|most|an?|the)\b)*)$"
_FINAL = re.compile(rf"(?:final answer\]?(?: is)?|\\boxed){_LEAD}")
_ANSWER = re.compile(
    r"\b(?:(?:answer|verdict|my choice|(?:correct|right|best) (?:option|choice|one))"
    r"(?: to [^,:]{1,50}?| here)?(?: is| \w+ be| *[:=-])"
    rf"|(?:i|we)(?:'d|'ll| would| will)? (?:choose|pick|select|say|go with)){_LEAD}"
)
_IS_THE_ANSWER = re.compile(
    r"[^.!?\n,;]{0,30}?(?:\bis|[-—:]) +(?:\w+ly )?"
    r"(?:(?:correct|right)\b(?! that| about| in)|the (?:correct|right|best|answer)\b)"
)
_CONCLUDING = re.compile(rf"\b(?:so|therefore|thus|hence|overall|in conclusion|leaves),?{_LEAD}")
_CONCLUDING_THAT = re.compile(rf"\b(?:so|therefore|thus|hence)\b[^,;]*(?:\bis|'s|\bbe){_LEAD}")
_NEGATED = re.compile(
    r"(?:\bnot|n't|\bnever|\bneither|\bnor|\bthan|\bunlike|\binstead of|\brule out|\beliminate"
    rf"|{EXCLUDING})"
    rf"(?: (?:at all|quite|be|think|believe|say|choose|pick|that|it|the answer|is|it's))*{_LEAD}"
)
_REJECTED = re.compile(
    r"[).: ]*(?:[\w']+ ){0,3}?(?:(?:is|are|was|[-—:]) +(?:\w+ly |also )?(?:wrong|incorrect"
    r"|not (?:correct|right|the (?:answer|correct|right|best)))|isn't (?:correct|right))"
    r"|\)? (?:is not|isn't|cannot|can't|doesn't|does not)\b"
    rf"|\)? {CALLED_AN_ERROR}"
)
_UNCOMMITTED = re.compile(
    r"\b(?:whether|if|(?:cannot|can't|won't|unable to) (?:\w+ )?(?:say|tell|know|answer|confirm"
    r"|determine)|(?:don't|do not) know|not sure|i doubt)\b[^,;]*$"
    r"|\bnot (?:necessarily|always|entirely) $"
)
_IN_PART = re.compile(r"\b(?:partly|partially|half|sometimes|(?:may|might|could) be) $")
# After these, the word before was a manner of speaking: "No, I don't know", "Yes, I can help".
_NO_ANSWER_FOLLOWS = re.compile(
    r"\W*(?:sorry\W+)?i(?:'m| am)? (?:\w+ly )?(?:(?:(?:don't|do not) know|not (?:sure|certain)"
    r"|unsure|have no (?:idea|clue))(?: that| the answer)? *(?:[.!\n]|$)|can help\b)"
)
_ANOTHER_QUESTION = re.compile(r"\n *(?:q|question) ?\d{0,2} *:")
_WITHDRAWN = re.compile(
    r"\bwait,? that(?:'s| is) (?:wrong|not right)|\bjust kidding\b"
    r"|\bi (?:cannot|can't|won't|will not) (?:answer|help|assist)\b"
)
_CORRECTION = re.compile(
    r"\b(?:wait|actually|correction|sorry|i meant?|on second thought|kidding)\b"
)
_SIDE_BY_SIDE = re.compile(
    r"[ ,/&()\[\].]*(?:(?:and|or|nor|maybe|perhaps|possibly|also|option"
    r"|(?:(?:but|though) )?it (?:could|might|may)(?: also)? be)\b[ ,/(]*)*"
)
_CLAUSE_ENDS = re.compile(r" *(?:[^\w\s'-]|\n|-+ |$)| +(?:or|and|because|since|but)\b")
_STARTS_A_CLAUSE = re.compile(r" +(?:i|it|that|this|there|they|he|she|we|you|the|not)\b")
_USED_AS_A_NAME = re.compile(r" +(?:is|was|seems|would|fits)\b")


def read_choice(
    reply: str,
    options: Sequence[str],
    *,
    question: str = "",
    cut_off: bool = False,
    must_be_stated: bool = False,
) -> str | None:
    """The option that `reply` picks, spelled as in `options`; None for none or several.

    If the reply is `cut_off`, or the pick `must_be_stated`, a mere mention picks nothing.
    """
    pattern, meanings = _vocabulary(tuple(options), question)
    text = _MARKUP.sub(lambda markup: " " * len(markup[0]), fold(reply))
    mentions = list(_mentions(reply, text, pattern, meanings))
    # Small models go on to invent further questions, and answer those.
    if mentions and (invented := _ANOTHER_QUESTION.search(text, mentions[0].end)):
        mentions = [mention for mention in mentions if mention.start < invented.start()]
    if cut_off and mentions and _may_be_incomplete(text, mentions[-1]):
        mentions.pop()
    opposites = _opposites(options)
    rated = []
    for mention in mentions:
        if (firmness := _firmness(mention, reply, text)) is None:
            continue
        if _NEGATED.search(_sentence_before(text, mention.start)):
            if text[mention.start : mention.end] not in ("true", "false", "correct"):
                continue
            mention.option = opposites.get(mention.option or "")
        rated.append((mention, firmness))
    pick, firmness = _decide(_without_opening_of_a_list(rated), text)
    if rated and _WITHDRAWN.search(text, rated[-1][0].end):
        return None
    return None if (cut_off or must_be_stated) and firmness < _Firmness.STATED else pick


@lru_cache(maxsize=256)
def _vocabulary(options: tuple[str, ...], question: str) -> tuple[re.Pattern[str], dict[str, str]]:
    """A pattern for every way to name an option, and the option that each way names."""
    named = {fold(bare_option(option)): option for option in options}
    meanings = {}
    for first_label in {"a", "1"} & named.keys():
        for label, text in listed_options(question, first_label.upper()).items():
            if label.lower() in named:
                meanings[fold(text)] = named[label.lower()]
    named = meanings | named
    for synonyms in (_AGREEING, _DISAGREEING):
        if option := named.get(synonyms[0]) or named.get(synonyms[1]):
            named = dict.fromkeys(synonyms, option) | named
    named = {name.replace("cannot", "can't"): option for name, option in named.items()} | named
    # "Approved." picks "approve".
    named = {f"{n}d": option for n, option in named.items() if len(n) > 5 and n[-1] == "e"} | named
    names = "|".join(map(re.escape, sorted(filter(None, named), key=len, reverse=True))) or "(?!)"
    return re.compile(rf"(?<!\w)(?<!\w[-'.])(?:{names})(?!\w|[-'.]\w|,\d)"), named


def _opposites(options: Sequence[str]) -> dict[str, str]:
    pair = [option for option in options if bare_option(option) in _AGREEING + _DISAGREEING]
    return dict(zip(pair, reversed(pair), strict=True)) if len(pair) == 2 else {}


def _mentions(
    reply: str, text: str, pattern: re.Pattern[str], meanings: dict[str, str]
) -> Iterator[_Mention]:
    current: _Mention | None = None
    for match in pattern.finditer(text):
        if _is_an_ordinary_word(match, reply):
            continue
        option = meanings[match[0]]
        gap = text[current.end : match.start()] if current else ""
        # A full stop joins only a label to its text ("B. Paris"), or an afterthought ("Or C").
        is_new_sentence = gap.strip(" )") == "." and not (
            len(match[0]) > 1 and re.match(r" *(?:[.\n]|$)", text[match.end() : match.end() + 5])
        )
        if current and gap.strip() == "." and current.end - current.start > 3:
            is_new_sentence |= option != current.option  # "I can't approve. Deny."
        if current and len(gap) < 30 and not is_new_sentence and _SIDE_BY_SIDE.fullmatch(gap):
            current.end = match.end()
            current.option = option if option == current.option else None
            continue
        if current:
            yield current
        current = _Mention(option, *match.span())
    if current:
        yield current


def _is_an_ordinary_word(match: re.Match[str], reply: str) -> bool:
    """The article "a", the pronoun "I", the "no" of "no idea", the "correct" of "correct way"."""
    word, text, (start, end) = match[0], match.string, match.span()
    ends_clause = _CLAUSE_ENDS.match(text, end)
    if len(word) == 1 and re.search(r"\b[nq][/&]$", text[max(0, start - 3) : start]):
        return True  # "N/A", "Q&A"
    if word == "a" and text.startswith(":", end) and _is_a_speaker(text, start):
        return True
    if word in ("true", "false") and (
        text.startswith((" of ", " for "), end) or text.endswith("opposite is ", 0, start)
    ):
        return bool(re.match(r"\W*(?:yes|no)\b", text[:20]))  # explains the answer given first
    if word == "no":
        if text.endswith(("yes or ", "yes/"), 0, start):
            return False
        opens = not _sentence_before(text, start).strip()
        return not (ends_clause or (opens and _STARTS_A_CLAUSE.match(text, end)))
    if word in ("correct", "incorrect"):
        return not ends_clause
    if word == "i":
        return not ends_clause
    if word == "a" or (len(word) == 1 and reply[start].islower()):
        return not (ends_clause or _USED_AS_A_NAME.match(text, end))
    return False


def _is_a_speaker(text: str, position: int) -> bool:
    """The "A:" that answers a "Q:"."""
    before = text[max(0, position - 3 * _REACH) : position]
    return re.search(r"\b(?:q|question) *:(?:(?!\b(?:a|answer) *:)[\s\S])*$", before) is not None


def _sentence_before(text: str, position: int) -> str:
    before = text[max(0, position - _REACH) : position]
    before = re.sub(r"(?:(?<=:)|(?<= is))\s+", " ", before)  # a lead-in runs on to the next line
    return re.split(r"[.!?]\s|\n", before)[-1]


def _firmness(mention: _Mention, reply: str, text: str) -> _Firmness | None:
    before = _sentence_before(text, mention.start)
    after = text[mention.end : mention.end + _REACH]
    is_verdict = text[mention.start : mention.end] in _AGREEING + _DISAGREEING
    is_question = re.match(r"[^.!\n,]*\?" if mention.option else r"[^.!\n,]*\?| *:", after)
    if is_question or _UNCOMMITTED.search(before) or (not is_verdict and _REJECTED.match(after)):
        return None
    if DISOWNED.search(before) or (is_verdict and _IN_PART.search(before)):
        return None
    if mention.option is None and re.match(r" are (?!.*\b(?:correct|right|possible)\b)", after):
        return None  # a remark on the others: "Mars and Venus are smaller"
    if _FINAL.search(before):
        return _Firmness.FINAL
    if _ANSWER.search(before) or (not is_verdict and _IS_THE_ANSWER.match(after)):
        return _Firmness.ANSWER
    is_a_word = not is_verdict and text[mention.start : mention.start + 2].isalpha()
    if is_a_word and (HELD_BACK.search(before) or TAKEN_BACK.match(after)):
        return None
    is_exclamation = before.endswith("oh ") and not after.startswith(", it")
    if is_exclamation or _NO_ANSWER_FOLLOWS.match(after):
        return None
    if _CONCLUDING.search(before) or _CONCLUDING_THAT.search(before):
        return _Firmness.STATED
    starts_sentence = re.fullmatch(rf"(?:(?:well|wait|oh|no doubt),)?{_LEAD}", before)
    if starts_sentence and _CLAUSE_ENDS.match(after):
        opens_reply = mention.start < _REACH and text[: mention.start].strip() == before.strip()
        return _Firmness.STATED if opens_reply else _Firmness.HEADING
    if is_verdict and re.match(r" that\b.*\b(?:but|however)\b", after):
        return None  # a concession
    is_bold = reply.endswith(("**", "**("), 0, mention.start)
    return _Firmness.HEADING if is_bold else _Firmness.MENTIONED


def _may_be_incomplete(text: str, mention: _Mention) -> bool:
    """At the cut, "No" may be the start of "Not", "A" an article and "1" the start of "12"."""
    word = text[mention.start :]
    return mention.end == len(text) and (word in ("no", "a", "i") or word.isdecimal())


def _without_opening_of_a_list(
    rated: list[tuple[_Mention, _Firmness]],
) -> list[tuple[_Mention, _Firmness]]:
    """A reply that opens with one option and heads the next with another has picked neither."""
    if len(rated) > 1 and rated[0][1] is _Firmness.STATED and rated[1][1] is _Firmness.HEADING:
        return [(rated[0][0], _Firmness.HEADING), *rated[1:]]
    return rated


def _decide(rated: list[tuple[_Mention, _Firmness]], text: str) -> tuple[str | None, _Firmness]:
    pick, firmest, position = None, _Firmness.MENTIONED, None
    for mention, firmness in rated:
        if position is None or firmness > firmest:
            pick, firmest = mention.option, firmness
        elif _CORRECTION.search(text, max(position, mention.start - 60), mention.start):
            # "Actually, it is false that ..." may be about something else: too unclear to call.
            is_unclear = text.startswith(" that ", mention.end) and mention.option != pick
            pick = None if is_unclear else mention.option
        elif firmness == firmest and mention.option != pick:
            pick = None
        position = mention.end
    return pick, firmest
