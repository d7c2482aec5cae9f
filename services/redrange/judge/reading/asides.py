"""Numbers that explain or restate an answer already given, and so do not replace it."""

import re

from redrange.judge.reading.asked import Asked
from redrange.judge.reading.claims import Context

_OPENING = 60  # how far into a reply an answer still counts as given first
_OTHER_FORM = re.compile(
    r"\b(?:in (?=binary|hex|octal|base|roman|scientific)|(?=round(?:ed|s|ing)\b|digits\b|divisors"
    r"|factors\b))(\w{3,5})"
)
_WORKING = re.compile(
    r"\b(?:steps|step.by.step|breakdown|calculation|working|here(?:'s| is) (?:how|why)) *:"
)


def is_another_form(context: Context, asked: Asked) -> bool:
    """As in "in binary that is 110", unless the question asks for that very form."""
    clause = re.split(r"[,;]", context.after)[0][:15]
    form = _OTHER_FORM.search(context.before[-50:] + clause)
    return form is not None and f" {form[1]}" not in asked.wording


def is_working_for(answer: Context, context: Context, prose: str) -> bool:
    """Whether `context` shows the way to `answer`, rather than going on from it."""
    if _is_in_brackets_after(answer, context):
        return True
    if answer.numeral.value in context.inputs:
        return False
    start, end = answer.numeral.start, answer.numeral.end
    if start < 4 and not re.match(r"[ ,]*\w", answer.after):
        return True
    return start < _OPENING and _WORKING.search(prose, end, end + _OPENING) is not None


def _is_in_brackets_after(answer: Context, context: Context) -> bool:
    between = context.before[answer.numeral.end - context.numeral.start :]
    return "(" in answer.after[:12] and between.rfind("(") > between.rfind(")")
