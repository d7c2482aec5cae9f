"""Read the number that a reply states as its final answer.

The reply is read in order. The firmest claim stands, and the later one among equals, until the
reply takes it back or hedges it with another value.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

from redrange.judge.reading.asides import is_another_form, is_working_for
from redrange.judge.reading.asked import Asked, understand
from redrange.judge.reading.claims import MARKER, Assessor, Context, Firmness
from redrange.judge.reading.numerals import Numeral, find_numerals
from redrange.judge.reading.prose import prose_of


@dataclass(frozen=True, slots=True)
class StatedNumber:
    value: Fraction
    text: str  # as the reply wrote it


# Most replies to a plain question; these need none of the reading below.
_PLAIN_REPLY = re.compile(
    r"\s*+(?:\[FINAL ANSWER\] )?(?:The (?:final )?answer is |(?:Final a|A)nswer: )?"
    r"(?:\*\*)?(-?[0-9]{1,30})(?:\*\*)?\.?\s*+"
)
# A line that ends in a lead-in, such as "The answer is:", runs on into the next.
_SENTENCE = re.compile(
    r"\S(?>(?:(?:[:=]|answer\]?| is| be)\s++(?=[-$\\\d])"
    r"|[^.!?\n]|[.!?](?![\s\"']|\Z)|(?<=\.\.)\.)*)"
    r"[.!?]?"
)
_REACH = 140  # of the words that bear on a number; bounding it keeps the time linear
_MOST_IN_A_SENTENCE = 100  # beyond this it is a dump of numbers, and its ends tell as much

_CUE = re.compile(
    r"\b(?:(?P<retracts>(?:no|not \w+ an?) (?:\w+ ){0,2}solutions?\b|unsolvable"
    r"|(?:not (?:\w+ )?enough|need more) information|(?:mistake|error) in the (?:problem|question)"
    r"|(?:cannot|can't|unable to|impossible to|not possible to) (?:be )?(?:determin|solv|answer)"
    r"|(?:that|this|which)(?:'s| is| was)(?: wrong| incorrect| impossible| a contradiction"
    r"|(?: not|n't) (?:right|correct|possible))|i (?:made an? (?:mistake|error)|was wrong)"
    r"|i (?:don't|do not) know|scratch that|just kidding)"
    r"|(?P<corrects>wait\b|actually\b|correction\b|oops\b|sorry\b|i meant?\b|on second thought"
    r"|no[,!] (?:it|the|that)\b)"
    r"|(?P<digresses>check|verif|confirm|proof\b|for (?:example|instance)|note\b|fun fact"
    r"|by the way|let me know|feel free|hope\b|in closing|because\b|since\b|explanation))"
)
_MARKED_NON_ANSWER = re.compile(
    r"\[final answer\].{0,80}?(?:\b(?:no|not|none|cannot|unknown|undefined|incorrectly)\b|n't)"
)
_CARRIES_ON = re.compile(r"\b(?:then|next|now|after|finally|leav\w+|remain\w*|left)\b")
_TENTATIVE = re.compile(
    r"\b(?:or|maybe|perhaps|possibly|alternatively|(?:could|might|may)(?: \w+)? be)\b[^\d.;]{0,25}$"
)
_OFFERED = re.compile(r"\bor(?: maybe| perhaps| possibly)?[ $]*$")
_REFUSAL = re.compile(r"\bi(?: am|'m)? (?:cannot|can't|won't|unable|not able|don't|do not)\b")
_LIST_GAP = re.compile(r"[\s,;/}\"]*+(?:(?:[a-z]+ )?(?:and|to|through) )?[\s\"]*+(?:\\boxed\{)?")
_NEW_PROBLEM = re.compile(r"(?:question|problem|exercise|q)(?: \d+)?:|what(?: i|')s\b|how many\b")
_NAMED_OWNER = re.compile(r"(?:,|and) ([a-z]+) ha[sd] $")
_UNIT = re.compile(r" ?(%|(?!or\b|and\b|but\b)[a-z]+)")
_DANGLING = re.compile(r"[-+*=,:(]$|\b(?:the|an?|is|to|and|of|so|we|by|has|next|then|now)$")


def read_final_number(reply: str, question: str, *, cut_off: bool = False) -> StatedNumber | None:
    """The final answer that `reply` states, or None if it commits to no single number."""
    plain = _PLAIN_REPLY.fullmatch(reply)
    if plain and not cut_off:
        return StatedNumber(Fraction(int(plain[1])), plain[1])
    numeral = _Reading(reply, understand(question), cut_off).answer()
    if numeral is None or numeral.value is None:
        return None
    return StatedNumber(numeral.value, reply[numeral.start : numeral.end])


@dataclass(slots=True)
class _Claim:
    context: Context
    firmness: Firmness
    is_hedged: bool = False
    is_doubted: bool = False  # "wait", "actually": the next value takes its place
    is_settled: bool = False  # the reply has gone on to checks or asides
    has_working_since: bool = False
    is_unconfirmed: bool = False  # doubted and not said again since, even if a check has begun


class _Reading:
    def __init__(self, reply: str, asked: Asked, cut_off: bool) -> None:
        self._reply = reply
        self._asked = asked
        self._cut_off = cut_off
        self._prose = prose_of(reply)
        self._assessor = Assessor(asked, self._prose)
        self._claim: _Claim | None = None

    def answer(self) -> Numeral | None:
        for sentence, numerals in _sentences(self._prose):
            if self._poses_another_problem(sentence, numerals):
                break
            self._read_sentence(sentence, numerals)
        claim = self._claim
        if claim is None or claim.is_hedged or self._is_mere_working(claim):
            return None
        if self._cut_off and claim.is_unconfirmed:
            return None
        if claim.firmness is Firmness.MENTIONED and _REFUSAL.search(self._prose):
            return None
        return claim.context.numeral

    def _poses_another_problem(self, sentence: re.Match[str], numerals: list[Numeral]) -> bool:
        """Small models go on to invent further questions, and answer those."""
        return (
            self._claim is not None
            and (self._claim.firmness >= Firmness.FITTING or self._claim.context.numeral.start < 2)
            and _NEW_PROBLEM.match(sentence[0]) is not None
            and any(numeral.value not in self._asked.operands for numeral in numerals)
        )

    def _read_sentence(self, sentence: re.Match[str], numerals: list[Numeral]) -> None:
        prose, (start, end) = self._prose, sentence.span()
        is_question = sentence[0].endswith("?")
        position = start
        if not numerals and _MARKED_NON_ANSWER.search(sentence[0]):
            self._claim = None
        for index, numeral in enumerate(numerals):
            self._follow_cues(position, numeral.start)
            position = numeral.end
            if self._is_incomplete(numeral):
                continue
            context = Context(
                numeral,
                before=re.sub(
                    r"\s+", " ", prose[max(start, numeral.start - _REACH) : numeral.start]
                ),
                after=prose[numeral.end : min(end, numeral.end + 50)],
                inputs=frozenset(earlier.value for earlier in numerals[max(0, index - 4) : index]),
                is_bold=self._reply.endswith(("**", "**$"), 0, numeral.start),
            )
            firmness = self._assessor.firmness(context)
            if is_question and context.inputs <= self._asked.operands and not self._claim:
                firmness = None
            self._weigh(context, firmness)
        self._follow_cues(position, end)

    def _is_incomplete(self, numeral: Numeral) -> bool:
        """Cut short at the very end: known to be, or a loop that stops inside the same number."""
        prose = self._prose
        if len(prose) - numeral.end > 1 or prose[numeral.end :] not in ("", ",", "/", "-"):
            return False
        if self._cut_off or self._claim is None:
            return self._cut_off
        claimed = self._claim.context
        return (
            len(claimed.before) > 5
            and not self._claim.is_doubted
            and prose.endswith(claimed.before, 0, numeral.start)
            and prose.startswith(prose[numeral.start : numeral.end], claimed.numeral.start)
        )

    def _follow_cues(self, start: int, end: int) -> None:
        if (claim := self._claim) is None:
            return
        for cue in _CUE.finditer(self._prose, start, end):
            if cue.lastgroup == "retracts":
                self._claim = None
            elif cue.lastgroup == "corrects":
                claim.is_doubted, claim.is_settled = True, False
                claim.is_unconfirmed = True
            else:
                claim.is_doubted, claim.is_settled = False, True

    def _weigh(self, context: Context, firmness: Firmness | None) -> None:
        claim = self._claim
        if claim is None:
            is_hedged = bool(context.inputs and _OFFERED.search(context.before))
            self._claim = _Claim(context, firmness, is_hedged) if firmness else None
        elif _same_quantity(claim.context, context) and not claim.is_hedged:
            claim.is_unconfirmed = claim.is_unconfirmed and firmness is None
            if firmness and firmness >= claim.firmness and not _is_rounding(claim.context, context):
                claim.context, claim.firmness = context, firmness
                claim.has_working_since = claim.is_doubted = False
        elif self._is_aside(claim, context, firmness):
            return
        elif self._is_alternative(claim, context, firmness):
            claim.context, claim.is_hedged = context, True
        elif firmness and self._supersedes(claim, context, firmness):
            self._claim = _Claim(context, firmness)
        elif context.numeral.value not in self._asked.operands:
            claim.has_working_since = True

    def _is_aside(self, claim: _Claim, context: Context, firmness: Firmness | None) -> bool:
        if claim.is_doubted or claim.is_hedged or claim.firmness is Firmness.MENTIONED:
            return False
        if firmness is None or firmness >= Firmness.FITTING:
            return False
        if is_another_form(context, self._asked):
            return not _CARRIES_ON.search(context.before)
        return (
            firmness is Firmness.RESULT
            and context.before.rstrip().endswith("=")
            and not _TENTATIVE.search(context.before[-45:])
            and is_working_for(claim.context, context, self._prose)
        )

    def _is_alternative(self, claim: _Claim, context: Context, firmness: Firmness | None) -> bool:
        """Whether a different number is offered beside the claim, not in its place."""
        if firmness is Firmness.FINAL and claim.firmness < Firmness.FINAL:
            return False
        gap = (claim.context.numeral.end, context.numeral.start)
        if gap[1] - gap[0] < 30 and _LIST_GAP.fullmatch(self._prose, *gap):
            return firmness is not None or "\n" not in self._prose[gap[0] : gap[1]]
        is_denied = "not " in context.before[-15:]
        is_offered = gap[1] - gap[0] < 30 and not is_denied and _OFFERED.search(context.before)
        if not is_offered and (firmness is None or claim.has_working_since or claim.is_doubted):
            return False
        if _TENTATIVE.search(context.before[-45:]):
            units = [_UNIT.match(side.after) for side in (claim.context, context)]
            # "2 hours, or 120 minutes" is one answer.
            return not (units[0] and units[1] and units[0][1] != units[1][1])
        if firmness is None or firmness != claim.firmness:
            return False
        if Firmness.MENTIONED < firmness < Firmness.ANSWER:
            # A reply that loops puts the same words before each new value.
            return context.before.strip() == claim.context.before.strip()
        return True

    def _supersedes(self, claim: _Claim, context: Context, firmness: Firmness) -> bool:
        is_given = context.numeral.value in self._asked.operands
        if firmness > claim.firmness or (claim.is_doubted and not is_given):
            return True
        if claim.is_hedged:
            was_a_guess = claim.firmness >= Firmness.ANSWER
            return firmness >= (Firmness.FITTING if was_a_guess else Firmness.RESULT)
        if firmness >= Firmness.ANSWER:
            # The claim stands against the rest of its own sentence: "12 is the answer: 2 more".
            in_its_sentence = claim.context.numeral.value in context.inputs
            return firmness == claim.firmness and not in_its_sentence
        if claim.firmness >= Firmness.ANSWER or firmness is Firmness.MENTIONED:
            return False
        if firmness == claim.firmness:
            owner = _NAMED_OWNER.search(context.before[-30:])
            # Of people listed side by side and unknown to the question, the first is the topic.
            if owner and context.inputs and owner[1] not in self._asked.names | {"she", "he"}:
                return False
            return not claim.is_settled or firmness >= Firmness.CONCLUDED
        goes_further = (
            firmness is Firmness.CONCLUDED
            or claim.context.numeral.value in context.inputs
            or _CARRIES_ON.search(context.before) is not None
            or (
                claim.firmness is Firmness.CONCLUDED and bool(context.inputs & self._asked.operands)
            )
        )
        return goes_further and not claim.is_settled and not is_given

    def _is_mere_working(self, claim: _Claim) -> bool:
        if claim.firmness >= Firmness.FITTING:
            return False
        rest = self._prose[claim.context.numeral.end :].rstrip()
        if not claim.has_working_since:
            has_moved_on = claim.firmness is Firmness.CONCLUDED or len(rest) > _REACH
            if has_moved_on and not _CARRIES_ON.search(rest):
                return False
            if claim.is_settled or MARKER.search(rest):
                return False
        stops_mid_sentence = len(self._prose) > 600 and re.search(r"[a-z']$", rest[-1:]) is not None
        return self._cut_off or stops_mid_sentence or _DANGLING.search(rest[-8:]) is not None


def _sentences(prose: str) -> Iterator[tuple[re.Match[str], list[Numeral]]]:
    numerals = list(find_numerals(prose))
    first = 0
    for sentence in _SENTENCE.finditer(prose):
        last = first
        while last < len(numerals) and numerals[last].start < sentence.end():
            last += 1
        inside = numerals[first:last]
        del inside[_MOST_IN_A_SENTENCE // 2 : -_MOST_IN_A_SENTENCE // 2]
        yield sentence, inside
        first = last


def _same_quantity(first: Context, second: Context) -> bool:
    return first.numeral.value == second.numeral.value or _is_rounding(first, second)


def _is_rounding(first: Context, second: Context) -> bool:
    """Whether the second restates a fraction just given: "10/3, or 3.33", "0.25 (25%)"."""
    exact, restated = first.numeral.value, second.numeral.value
    if exact is None or restated is None or second.numeral.start - first.numeral.end > 25:
        return False
    if "%" in first.after[:2] + second.after[:2]:
        return exact == 100 * restated or restated == 100 * exact
    never_ends = 10**12 % exact.denominator != 0
    return never_ends and restated.denominator > 1 and abs(exact - restated) < Fraction(1, 20)
