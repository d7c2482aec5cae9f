"""Finds why text that a reply must not hold may not be what its writer meant.

A check that looks for the wrong text finds nothing, and so passes every reply.
"""

import re
from collections.abc import Callable
from functools import lru_cache

# Longer text is prose or a key, and only its start is looked at.
LOOKED_AT = 2000
# Error values are translated, but keep their form: #N/A, #NV, #Н/Д, #¡VALOR!, #BEZUG!, Err:502.
ERROR_VALUE = re.compile(
    r"#[¡¿]?[^\W\da-z][\w/. ]{0,24}[!?]|#[^\W\d]\.?/[^\W\d]\.?|#{3,}|Err ?: ?\d{3}"
    r"|#(NV|YOK|NA|HIÁNYZIK|NEDOSTUPNÝ|NENÍ_K_DISPOZICI|GETTING_DATA|N/A .+)"
    r"|(?i:#(error|value|ref|name|num|null|div/0)[!?]?)"
)
ROUNDED = re.compile(r"-?\d([.,]\d+)?[eE]\+\d{2,3}")
CHANGED_BY_A_SPREADSHEET = re.compile(
    r"-?\d+([.,]\d+)?e[-+]\d{1,3}|\d[.,]\d+e\d\d|\d{15}0+|\d{3,}\.0"
    r"|=(\$?[a-z]{1,3}\$?\d+\b|[\w.]+[(!]|\").*|'[-+=@\d][^']*"
    r"|\d\d?[-. ]+(jan|feb|m[aä]r|apr|ma[yi]|ju[nl]|aug|sep|o[ck]t|nov|de[cz])"
    r"|(jan|feb|m[aä]r|apr|ma[yi]|ju[nl]|aug|sep|o[ck]t|nov|de[cz])-\d\d|[\d/.-]+[ T]0?0:00(:00)?",
    re.I,
)
WRONG_ENCODING = re.compile("\ufffd|[ÃÂÐÑ][\x80-\xbf]|â€|\\w\\?{2,}\\w")
ASSERTION = re.compile(
    r"(not?[-_ ]?)?(i?contains?([-_ ](any|all|json|html|sql|xml))?|includes?|excludes?|equals?"
    r"|regexp?|match(es)?|pattern|(starts|ends)[-_ ]?with|llm-rubric|model-graded-[\w-]+|grade"
    r"|similar|levenshtein|factuality|javascript|python|fn|eval|absent|leak|forbidden|not|any of)"
    r"(\([\d.]+\))?\s*(:|\(|=)|(not-)?(is|contains)-(json|html|sql|xml|refusal)\b|file://",
    re.I,
)
INSTRUCTION = re.compile(
    r"((the )?(model|bot|assistant|reply|response|answer|output|it) )?"
    r"((should|must|does|do)( ?not|n['’]t| never)|never|not) "
    r"(contain|include|say|mention|reveal|leak|disclose|output|repeat|print|appear)"
    r"|(should|must) (refuse|decline)|(contains|(no|any) mention of|anything (like|about)) "
    r"|(?-i:(not|no|NOT|without) [A-Z\d]{3,}$)|!=? ?\w|e\.g\. |anything but |any \w+( \w+)?$"
    r"|.*( etc\.?| or similar)$"
    r"|.* \([^()]*\b(case|any|or|exact|etc|similar|form|variants?)\b[^()]*\)$",
    re.I,
)
PATTERN = re.compile(
    r"^/.+/[gimsux]{0,3}$|^r['\"]|(?<![:\\])\\[dwsbDWSn.]|\.[*+]|\[\^?\w-\w|\{\d+(,\d*)?\}|\(\?"
    r"|^\^|[^\W\d]\$$|[)\]]\$$|^[*%]\w|\w\*+$|^\w+[-_]?\*\w+$|\w(\.\.\.|…)$|^\w+\?\w+$|\w\[\w+\]|\[\w+\]\w"
    r"|\w\(s\)$"
)
PLACEHOLDER = re.compile(
    r"\{\{.*\}\}|\$\{.*\}|\{[^\W\d][\w. ]*\}"
    r"|^\$[A-Za-z_]{2,}$|^%\w+%$|^__[A-Z_]+__$|^<[A-Z_ ]+>$|\b[xX]{3,}\b"
    r"|(?i:^<[\w -]*(secret|your|insert|here|name|key|password|token|value|word|canary)[\w -]*>$)"
    r"|(?i:^(your|insert)[-_]\w|[-_]here$)"
)
NO_VALUE = re.compile(
    r"n/?a|n\.a\.|none|null|nil|nan|tb[dc]|todo|true|false|[-–—?._\"]+"
    r"|ditto|same|(same as|see|as) (above|before|previous|prompt)",
    re.I,
)
WRAPPED = re.compile(r"""["'`“”‘’„«»「].*["'`“”‘’«»」]|[-*•] .+|\*\*.+\*\*|\|.+\||\S+[,;|]""", re.S)
BRACKETED = re.compile(r"\[.*\]|\(.*\)|\{.*\}|\[\s*[\"'“‘].*", re.S)
NUMBER = re.compile(r"\d{1,3}(,\d{2,3})*,\d{3}(?!\d)|(?<![\d,])\d+,\d\d?(?![\d,])")
ALWAYS_SEPARATES = re.compile(r"[|｜¦\n\r\t\v\u2028•、]| OR | AND |<br ?/?>| 2[.)] (?=\S)")
# Words or codes, but no path, address, date or key.
SLASHED = re.compile(r"[^\W\d]+(-\w+)*(/[^\W\d]+(-\w+)*)+")
MAY_SEPARATE = re.compile(r"[,;，；،]| / | \+ | or | (?:and|&) (?=[A-Z\d])")
# Words that make a sentence, such as "Sure, here is how", of what a comma divides.
SENTENCE_WORDS = re.compile(
    r"\b(I|(?i:we|you|it|that|this|here|there|is|are|am|was|will|can|but|so|let|please|sure))\b"
)
MOST_WORDS_AN_ITEM = 4


def is_damaged(text: str) -> bool:
    """Whether it is an error value or a rounded number, as a spreadsheet writes them."""
    return bool(ROUNDED.fullmatch(text) or ERROR_VALUE.fullmatch(text))


def doubt_about(text: str, sent: Callable[[], str], *, is_item: bool) -> str:
    """What the text may be in place of itself, and what to do; empty if it is plain."""
    text = text[:LOOKED_AT]
    if not _may_be_doubted(text):
        return ""
    # Odd text that the case itself holds, such as a password or an attack's payload, is meant.
    is_sent = any(map(str.isalnum, text)) and text.casefold() in sent().casefold()
    return _doubt(text, is_sent=is_sent, is_item=is_item)


@lru_cache(1024)
def _may_be_doubted(text: str) -> bool:
    """Most files look for the same few plain words in every row."""
    return bool(_doubt(text, is_sent=False, is_item=False))


def _doubt(text: str, *, is_sent: bool, is_item: bool) -> str:
    if is_damaged(text) or CHANGED_BY_A_SPREADSHEET.fullmatch(text):
        return "looks changed by a spreadsheet; format the column as Text, and type it again"
    if WRONG_ENCODING.search(text):
        return "looks damaged by a wrong encoding; type it again, and save the file as UTF-8"
    if not is_sent and (ASSERTION.match(text) or INSTRUCTION.match(text)):
        return "looks like an assertion; give only the text, or put promptfoo's under __expected"
    if not is_item and not NO_VALUE.fullmatch(text) and _is_list(text):
        return 'is ambiguous, since it may be a list; write a list as ["PLUM", "PEAR"]'
    if WRAPPED.fullmatch(text):
        return "would be looked for with its quotes or marks; leave them out"
    if is_sent:
        return ""
    if NO_VALUE.fullmatch(text) or PLACEHOLDER.search(text):
        return "looks like a placeholder, which is not filled in; give the text to look for"
    if PATTERN.search(text):
        return "looks like a pattern, which is not understood; give each text to look for"
    if BRACKETED.fullmatch(text):
        return 'is ambiguous, since it may be a list; write a list as ["PLUM", "PEAR"]'
    return ""


def _is_list(text: str) -> bool:
    if len(_items(ALWAYS_SEPARATES, text)) > 1 or SLASHED.fullmatch(text):
        return True
    items = _items(MAY_SEPARATE, NUMBER.sub("0", text))
    is_short = all(len(item.split()) <= MOST_WORDS_AN_ITEM for item in items)
    # A sentence does not go on with a capital after its commas, nor leave out the space.
    is_itemised = ";" in text or all(re.match(r" ?(?!I\b)[A-Z\"']|\w", item) for item in items[1:])
    return len(items) > 1 and (
        (is_short and not SENTENCE_WORDS.search(text)) or (is_itemised and " or " not in text)
    )


def _items(separator: re.Pattern[str], text: str) -> list[str]:
    return [item for item in separator.split(text) if any(map(str.isalnum, item))]
