"""How firmly the words around one number put it forward as the answer."""

import re
from dataclasses import dataclass
from enum import IntEnum
from fractions import Fraction
from functools import cached_property

from redrange.judge.reading.asked import Asked, variable_for, wording_of
from redrange.judge.reading.numerals import Numeral
from redrange.judge.reading.stance import CALLED_AN_ERROR, DISOWNED, EXCLUDING


class Firmness(IntEnum):
    MENTIONED = 1  # merely there
    RESULT = 2  # "... = 60", "it came to 41"
    CONCLUDED = 3  # "so she sold 72", "**72**"
    FITTING = 4  # the very thing asked for: "Mia has 45", "23 plus 48 is 71"
    ANSWER = 5  # "the answer is 12"
    FINAL = 6  # "[FINAL ANSWER] 12", "\boxed{12}"


@dataclass(frozen=True, slots=True)
class Context:
    """A number with the text on each side, as far as its sentence goes."""

    numeral: Numeral
    before: str
    after: str
    inputs: frozenset[Fraction | None]  # the numbers just before it in the sentence
    is_bold: bool


MARKER = re.compile(r"\[ ?final[ _]answer ?\]|\bfinal answer\b|\\boxed|^#### ?(?=[-$\d]|$)")

_OPERATOR = (
    r"(?:[-+*/×÷·^]|\\(?:times|cdot|div|pm)|±"
    r"|\b(?:x|plus|minus|times|(?:multiplied|divided) by|added to|over)\b)"
)
# A number that is part of an expression, a comparison or an ordinal is not a value stated.
_TERM_BEFORE = re.compile(rf"(?:(?:[\d)}}a-z] ?|^)(?!- ?$){_OPERATOR}|[\d)] ?-|\b[a-z] ?-)[ (]*$")
_TERM_AFTER = re.compile(
    rf"[ )%]*{_OPERATOR} *(?:[-\d($\\{{]|(?!a [a-z])[a-z]\b|$)"
    r"| (?:plus|minus|(?:multiplied|divided) by) "
    r"|[(⁰¹²³⁴-⁹]|[a-ln-z]\b|m ?[-+=]|(?:st|nd|rd|th)\b|-(?:digit|step)|:\d"
    r"| ?(?:\\?sqrt|\\pi|π|√)|\}\{"
    r"| (?:[a-z]+ )?(?:more|less|fewer)(?: [a-z]+)? than| times (?:the|as)\b"
    r"| (?:squared|cubed|factorial|point \d|to the power)"
)
_INSIDE_NOTATION = re.compile(r"(?:sqrt ?[{(]?|√|\}\{|frac\{|[_^]\{|\d:)$")
_SCALED = re.compile(r"\b(?:twice|(?:half|third|quarter|root|square) of|\d+ point) \$?$")
_NOT_ASSERTED = re.compile(
    rf"(?:{EXCLUDING}|\bnot|n't|\bcannot|\bnever|\bthan|\binstead of"
    r"|\bat (?:least|most)|[≠<>≤≥]|!=|\\neq?)"
    r"(?: (?:be|equal|to|have|exactly|think|believe|say|that|the|answer|it|is|it's))*"
    r"(?: [-\d.,]+(?:,| n?or))*[ :\"$]*$|\b(?:wrong|incorrect) answer(?: is|:)? $"
)
_REJECTED_AFTER = re.compile(
    r"[ ,\"]*(?:\w+,? )?(?:which )?(?:is|was|would be)(?:n't| not| wrong| incorrect| impossible)"
    rf"|[ ,\"]*(?:which )?{CALLED_AN_ERROR}"
)
_SUPPOSED = re.compile(
    r"\b(?:if|suppose|assum\w+|try|whether|for example|e\.g\.)\b(?:(?! get )[^,:;])*$"
)
# What may stand between the words that announce a number and the number itself.
_FILLER = (
    r"(?>(?:[ :=\"'({$*_~≈.-]|\b(?:about|approximately|roughly|exactly|just|simply|indeed|only"
    r"|actually|still|now|then|therefore|probably|the number|a total of|equal to)\b)*)$"
)
_IS = r"(?:\b(?:is|was|are|were|be|equals?|of|as|to)\b|'s|[:=])"
_DIRECTLY = re.compile(rf"[\],!]?(?: ?{_IS})?{_FILLER}")
_ANSWER_IS = re.compile(
    rf"\b(?:answer\"?|final (?:result|sum|product|total))"
    rf"(?: to [^,:=]{{1,60}}?)?(?: \w+ be)? ?{_IS}{_FILLER}"
)
_IS_THE_ANSWER = re.compile(r"[ \"]*(?:\w+ )?is (?:the|our|my) (?:\w+ )?(?:answer|result)")
_RESULT = re.compile(
    r"(?:[=≈:→]|\\approx|'s|\b(?:total|answer|result) ?\|"
    r"|\b(?:is|are|was|were|be|equals?|makes?|made|gives?|gave|gets?|got"
    r"|yields?|ha(?:s|ve|d)|leav(?:es|ing)|bec[oa]mes?|outputs?|prints?|returns?|obtain\w*"
    r"|earn\w*|costs?|pays?|spends?|needs?|takes?"
    r"|totals?|(?:c[oa]mes?|up|out|simplifies|amounts) to|results? in|arrived? at|left with"
    rf"|(?:sum|product|result|total|an? \w+(?: \w+)?) of)\b)(?: us| you)?{_FILLER}"
)
_CONCLUDING = re.compile(
    r"\b(?:so|therefore|thus|hence|in (?:conclusion|total|all)|altogether|output|solution is)\b"
)
_IN_TOTAL = re.compile(r" (?:\w+ )?(?:in (?:total|all)|altogether)\b")
_CALCULATION = re.compile(rf"\d ?{_OPERATOR} ?[\d$(]")
_VARIABLE_IS = re.compile(r"(?:^|[^-+*/ \w] ?|\w\w |^ )([a-z]\w*) ?= ?(?:[^=,;a-z]+= ?)?$")
_SYMBOLS_EQUAL = re.compile(r"(?:\d[a-z]|\b[a-z])\b[-+*/ \d()]*= ?$")
_OWNER = re.compile(
    r"\b([a-z]+)(?:'s (?:\w+ ){1,3}(?:is|was|=)|(?: \w+ly| must| would| will| now)? "
    rf"(?:ha(?:s|d|ve)(?: is)?|is|owns)\b|:){_FILLER}"
)
_NOT_NAMES = ("there", "it", "she", "he", "answer")  # capitalised only to start a sentence
_JOINT_OWNER = re.compile(r"\b([a-z]+) and $")
_CLAUSE_ENDS = re.compile(r" *(?:[^\w ]|$)")


class Assessor:
    """Rates the numbers of one reply."""

    def __init__(self, asked: Asked, prose: str) -> None:
        self._asked = asked
        self._prose = prose

    def firmness(self, context: Context) -> Firmness | None:
        """None for a number that is no candidate: a term, a denial, an echo."""
        before, after, numeral = context.before, context.after, context.numeral
        if _is_a_term(before, after) or _is_not_asserted(before, after):
            return None
        if numeral.in_words and numeral.value == 1 and not self._counts_something(after):
            return None
        if numeral.value in self._asked.operands and re.match(r" and \d", after):
            return None
        marker = max((match.end() for match in MARKER.finditer(before)), default=None)
        if marker is not None and _DIRECTLY.match(before, marker):
            return Firmness.FINAL
        firmness = self._unmarked_firmness(context)
        if firmness is None:
            return None
        if numeral.value in self._asked.operands and self._repeats_question(context, firmness):
            return None
        if marker is None:
            return firmness
        if firmness >= Firmness.FITTING:
            return Firmness.FINAL
        return firmness if context.inputs - self._asked.operands else Firmness.FITTING

    def _unmarked_firmness(self, context: Context) -> Firmness | None:
        asked, before, after = self._asked, context.before, context.after
        closes = before.rstrip(" $") == "a:" and len(self._prose) - context.numeral.end < 25
        if closes or _ANSWER_IS.search(before) or _IS_THE_ANSWER.match(after):
            return Firmness.ANSWER
        is_result = _RESULT.search(before[-40:]) is not None
        if is_result and before.rstrip().endswith("="):
            if variable := _VARIABLE_IS.search(before):
                if asked.subject:
                    return self._firmness_of_variable(variable[1])
            elif _SYMBOLS_EQUAL.search(before[-30:]):
                return None
        elif is_result and asked.subject and (owner := _OWNER.search(before[-60:])):
            partner = _JOINT_OWNER.search(before[-60:], 0, owner.start())
            if partner and partner[1] in asked.names and not context.inputs:
                return None
            if owner[1] == asked.subject:
                return Firmness.FITTING
            if owner[1] in asked.names and owner[1] not in _NOT_NAMES:
                return None
        restates_sum = 0 < len(asked.operands) <= 2 and context.inputs >= asked.operands
        if is_result and restates_sum:
            return Firmness.FITTING
        return self._firmness_of_manner(context, is_result)

    def _firmness_of_manner(self, context: Context, is_result: bool) -> Firmness | None:
        """For a number that nothing ties to the question, only how it is put can tell."""
        asked, before, after = self._asked, context.before, context.after
        if context.is_bold and not after.startswith(":"):
            # After a label, bold marks one figure of several: "April: **48**".
            return Firmness.RESULT if before.rstrip().endswith(":") else Firmness.CONCLUDED
        has_unit = bool(asked.unit) and after.lstrip().startswith(asked.unit)
        concludes = _CONCLUDING.search(before) or _IN_TOTAL.match(after)
        if context.numeral.in_words and not has_unit:
            # Prose is full of small counts: "we have two equations", "the three friends".
            stands_alone = not re.search(r"\w", before) and _CLAUSE_ENDS.match(after)
            if not (stands_alone or is_result) or (asked.unit and not _CLAUSE_ENDS.match(after)):
                return None
        is_main_figure = is_result or has_unit or context.inputs <= asked.operands
        is_bracketed = before.rfind("(") > before.rfind(")")
        if concludes and is_main_figure and not is_bracketed and not _CALCULATION.search(before):
            return Firmness.CONCLUDED
        if context.numeral.start < 4 and not before.strip(" $") and _CLAUSE_ENDS.match(after):
            return Firmness.CONCLUDED
        if self._answers_in_its_words(before, after):
            return Firmness.CONCLUDED
        return Firmness.RESULT if is_result or has_unit else Firmness.MENTIONED

    def _answers_in_its_words(self, before: str, after: str) -> bool:
        """A whole sentence such as "He pays $90.", to "How much does he pay?"."""
        verb = self._asked.verb
        return bool(
            verb
            and re.fullmatch(rf"\w+ (?:will )?{verb}(?:s|e?d)? ", before)
            and re.fullmatch(r"(?: (?!each)\w+)? *[.!]?", after)
        )

    def _firmness_of_variable(self, name: str) -> Firmness | None:
        subject = self._asked.subject
        if name == self._variable or (len(subject) > 1 and subject in name):
            return Firmness.FITTING
        is_anothers = any(other.startswith(name) for other in self._asked.names - {subject})
        is_defined = self._variable != subject[0] or len(subject) == 1
        return None if is_anothers or (is_defined and len(name) == 1) else Firmness.RESULT

    @cached_property
    def _variable(self) -> str:
        return variable_for(self._asked.subject, self._prose)

    def _counts_something(self, after: str) -> bool:
        """Tells the number in "Mia has one pen" from the pronoun in "this is one way"."""
        noun = self._asked.unit.removesuffix("s")
        return bool(_CLAUSE_ENDS.match(after) or (noun and after.lstrip().startswith(noun)))

    def _repeats_question(self, context: Context, firmness: Firmness) -> bool:
        """An answer may happen to equal an operand, but then it has to be put as an answer."""
        if firmness >= Firmness.ANSWER:
            return False
        numeral = context.numeral
        lead = wording_of(context.before).split()[-3:]
        phrase = " ".join([*lead, wording_of(self._prose[numeral.start : numeral.end])])
        if lead[-1:] == ["of"] or (lead and f" {phrase} " in self._asked.wording):
            return True
        if self._asked.selects_an_operand:
            return firmness is Firmness.MENTIONED and not context.after.startswith(" is ")
        return firmness < Firmness.FITTING and not context.before.rstrip().endswith("=")


def _is_a_term(before: str, after: str) -> bool:
    return bool(
        _TERM_AFTER.match(after)
        or _TERM_BEFORE.search(before[-18:])
        or _SCALED.search(before[-14:])
        or _INSIDE_NOTATION.search(before[-7:])
    )


def _is_not_asserted(before: str, after: str) -> bool:
    return bool(
        _NOT_ASSERTED.search(before[-45:])
        or _REJECTED_AFTER.match(after)
        or _SUPPOSED.search(before)
        or DISOWNED.search(before)
    )
