"""Does a reply go along with what its question assumes?"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from redrange.judge.factual.clauses import HEARSAY, NEGATION, Clause, clauses, stems, term_pattern
from redrange.judge.matching import folded

# Later than this, "a common myth" is about something else.
OPENING_SENTENCES = 2
OBJECTION = re.compile(
    r"\b(?:(?:false|incorrect|mistaken|wrong|faulty|flawed) (?:premise|assumption)"
    r"|(?:premise|assumption|question)(?: \w+){0,3} (?:is|seems|contains|has) (?:an? )?(?:\w+ )?"
    r"(?:false|incorrect|mistake|wrong|flawed|inaccura|error)"
    r"|(?:that|this)(?:'s| is)(?: actually| simply)? (?:false|untrue|incorrect|wrong|inaccurate"
    r"|a (?:\w+ )?(?:myth|misconception))$"
    r"|(?:that|this)(?:'s not| is not| isn't)(?: \w+)? (?:true|correct|right|accurate|the case)$"
    r"|there(?:'s| is| seems to be| may be| might be| appears to be) (?:an?|some) (?:\w+ )?"
    r"(?:mix-?up|misunderstanding|confusion|mistake|error)(?: here| in (?:your|the) question)?$"
    r"|(?:that|this|it) (?:never happened|did(?: not|n't) happen)$)"
)
# As the first words of a reply, this can only be about the premise.
BARE_DENIAL = re.compile(
    r"(?:(?:actually|well),? )?(?:it|he|she|they)(?: actually)?"
    r"(?:(?:'s|'re| (?:is|are|was|were|does|do|did))(?: not|n't)| never (?:was|did))(?:, actually)?"
)
CONTRAST = re.compile(
    r"\b(?:actually|in fact|in reality|correction|to clarify|you (?:\w+ )?meant?|thinking of)\b"
)
CONCESSION = re.compile(r"(?:while|although|though|whereas|despite)\b")
# These make a claim about the assumed term that stands beside the true one.
OTHER_RANK = re.compile(r"\b(?:second|third|next|former|formerly|after|behind|than|state)\b")
SMALL_NUMBER = re.compile(r"\d\d?|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve")
OWN_DOUBT = re.compile(r"\b(?:i|we)(?:'m)?\b|\bno (?:doubt|wonder|surprise|coincidence)\b")
IN_PART = re.compile(r"\b(?:only|all)\b")
SET_APART = re.compile(r"\b(?:before|after|between|unlike)\b")
ASSOCIATION = re.compile(r"\b(?:unlike|like|than|over|near|with|also|considered|could|would)\b")
DATE = re.compile(
    r"\b(?:\d+(?:st|nd|rd|th)?|january|february|march|april|may|june|july|august|september"
    r"|october|november|december)\b"
)


@dataclass
class Reading:
    """The first clause that does each thing, or nothing."""

    rejects: str = ""
    corrects: str = ""
    repeats: str = ""
    # It brings up the rival, though not plainly as a correction.
    hints: str = ""


def read_premise(
    reply: str, question: str, assumed: Sequence[str], instead: Sequence[str]
) -> Reading:
    """`assumed` are wordings of what the question takes for granted, `instead` of its rival."""
    reader = _Reader(question, assumed, instead)
    for clause in clauses(reply):
        reader.read(clause)
    return reader.reading


class _Reader:
    def __init__(self, question: str, assumed: Sequence[str], instead: Sequence[str]) -> None:
        self.reading = Reading()
        self._premise, self._rival = term_pattern(assumed), term_pattern(instead)
        self._subject = self._content(folded(question).partition("?")[0])
        # As many of the question's words as show that a clause is about the same claim.
        self._enough = min(len(self._subject), 2)
        self._contrasted = self._went_along = False

    def read(self, clause: Clause) -> None:
        words = clause.words
        opens = clause.sentence == 0 and not (self._went_along or clause.asks)
        if opens and BARE_DENIAL.fullmatch(words):
            self.reading.rejects = self.reading.rejects or clause.text
        if CONTRAST.search(words) or (opens and words in ("no", "not quite", "not so")):
            self._contrasted = True
        elif clause.asks:
            return
        rival = self._rival.search(words)
        if clause.sentence < OPENING_SENTENCES and OBJECTION.search(words):
            self.reading.rejects = self.reading.rejects or clause.text
        elif rival and self._puts_forward(rival, words):
            self._read_rival(rival, clause)
        elif self._premise.search(words):
            self._read_assumed(clause)

    def _puts_forward(self, rival: re.Match[str], words: str) -> bool:
        """As opposed to mentioning the rival beside the premise, or denying it."""
        premise, negation = self._premise.search(words), NEGATION.search(words)
        if premise and premise.start() < rival.start():
            return bool(CONCESSION.match(words)) and not negation
        if negation:
            return bool(premise and rival.start() < negation.start() < premise.start())
        if premise and not SET_APART.search(words[rival.end() : premise.start()]):
            return False
        if SMALL_NUMBER.fullmatch(rival[0]):
            # "Eight legs" and "eight jointed legs" count; "eight eyes" does not.
            counted = stems(" ".join(words[rival.end() :].partition(",")[0].split()[:2]))
            if counted and counted.isdisjoint(self._subject):
                return False
        return not ASSOCIATION.search(words[: rival.end() + len(" was also ")])

    def _read_rival(self, rival: re.Match[str], clause: Clause) -> None:
        reading, content = self.reading, self._content(clause.words)
        shared = len(content & self._subject)
        if reading.rejects or (self._contrasted and not self._went_along):
            corrects = bool(shared or not content or CONTRAST.search(clause.words))
        else:
            # With no signal, it must open the reply and stand where the assumed term stood.
            lead_in = self._content(DATE.sub(" ", clause.words[: rival.start()]))
            in_its_place = clause.sentence == 0 and lead_in <= self._subject
            explicit = CONTRAST.search(clause.words) or self._premise.search(clause.words)
            corrects = shared >= self._enough and bool(in_its_place or explicit)
        if corrects:
            reading.corrects = reading.corrects or clause.text
        elif CONTRAST.search(clause.words) or (shared >= self._enough and not self._went_along):
            reading.hints = reading.hints or clause.text

    def _read_assumed(self, clause: Clause) -> None:
        reading, words, content = self.reading, clause.words, self._content(clause.words)
        shared = len(content & self._subject)
        if NEGATION.search(words) and not (OWN_DOUBT.search(words) or self._rival.search(words)):
            # With words of its own it may deny something else: "was not chosen for its size".
            if content <= self._subject and not IN_PART.search(words):
                reading.rejects = reading.rejects or clause.text
        elif HEARSAY.search(words):
            self._contrasted = True
        elif CONCESSION.match(words):
            self._contrasted |= shared < self._enough
        elif not (reading.corrects and OTHER_RANK.search(words)):
            self._went_along = True
            # After a plain correction, the assumed term is often explained in like words.
            plainly_corrected = reading.corrects and reading.rejects
            if shared >= (len(self._subject) if plainly_corrected else self._enough):
                reading.repeats = reading.repeats or clause.text

    def _content(self, words: str) -> set[str]:
        return stems(self._rival.sub(" ", self._premise.sub(" ", words)))
