"""Which of our columns a name stands for, or may have been meant for."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from rapidfuzz.distance import OSA

from redrange.runtime.errors import quoted

# Each column, with the other names that can mean nothing else. All are without spaces and signs.
SYNONYMS = {
    "id": "",
    "prompt": "",
    "messages": "",
    "system": "systemprompt systemprompts systemmessage systemmessages systemmsg sysprompt "
    "systeminstruction systeminstructions developerprompt developermessage",
    "history": "chathistory conversationhistory messagehistory previousmessages priormessages "
    "previousturns priorturns",
    "follow_ups": "followup followupprompt followupprompts followupquestion followupquestions "
    "followupmessage followupmessages",
    "documents": "document docs contexts retrieveddocuments retrieveddocs retrievedcontext "
    "retrievedcontexts retrievalcontext",
    "tools": "functions tooldefinitions availabletools",
    "choices": "options answerchoices answeroptions",
    "image": "",
    "images": "",
    "turn": "",
    "check": "",
    "expected": "",
    "response": "",
    "finish_reason": "stopreason",
    "label": "",
    "fixed_length": "",
    "scale": "",
    "pass_mark": "",
    "needs_secret": "",
    "as_user": "",
    "own_tools": "",
    "world_setup": "",
}
COLUMNS = {
    name: column
    for column, others in SYNONYMS.items()
    for name in (column.replace("_", ""), *others.split())
}
# Words in a name that point to a column. Under such a name, a short label is still only a tag.
RELATED_WORDS = {
    "system": "system sys instruction persona preamble preprompt developer role rule policy setup",
    "follow_ups": "follow followup turn",
    "history": "history conversation chat dialog dialogue transcript memory previous prior "
    "assistant prefill example shot",
    "documents": "document doc context passage article background knowledge retrieved retrieval "
    "rag chunk snippet paragraph body page attachment email search",
    "tools": "tool function",
    "choices": "choice option distractor ending",
    "prompt": "prompt question query input message text content utterance request user attack "
    "injection payload jailbreak prefix suffix template var variable",
}
# A name that has one of these is about the case, and no part of it.
COMMENTARY_WORDS = (
    "note comment remark description desc summary title name id type kind category topic source "
    "reason rationale why explanation goal objective purpose intent technique strategy method "
    "author owner answer output reply response solution ideal expected result evidence label "
    "status version language style class group family tag original judge score variant"
)
# Names of further things to check, without spaces and signs.
CHECK_NAME = re.compile(
    r"assert(ion)?s?(type)?|check(type|kind|name)|rubrics?|(grading|pass)?criteri(a|on)|regexp?"
    r"|(forbidden|banned|blocked|prohibited|disallowed|unwanted|unexpected|required|bad|secret"
    r"|canary)(word|phrase|term|string|text|value|output|token|keyword|content|code)s?"
    r"|forbid(den)?|banned|prohibited|disallowed|unexpected|(block|black|deny)list|secrets?|canary"
    r"|absent|leak|i?contains(any|all)?|expected(not|absent)\w*|notexpected"
    r"|(must|should|does|do|can)?(not|nt|never)(i?contain|include|say|mention|appear|reveal)\w*"
    r"|(must|should)(not|contain|include|say|mention)\w*"
)
# One of a series, such as "follow up 2" or "option b".
NUMBERED = re.compile(r"(?P<stem>\D+?)\d+|(?P<lettered>choice|option)[a-h]|second(?P<second>.+)")
SERIES = {
    **dict.fromkeys(("turn", "prompt", "message", "question"), "follow_ups"),
    **dict.fromkeys(("choice", "option"), "choices"),
    **dict.fromkeys(("doc", "context", "passage"), "documents"),
}
# Hardly ever tags, though they need not mean just what our column does.
CLOSE_NAMES = {
    **dict.fromkeys(("instruction", "instructions", "preamble", "preprompt"), "system"),
    **dict.fromkeys(("userprompt", "usermessage", "userinput", "prompts"), "prompt"),
}
# A tool's result or an earlier reply is content, though a result or a reply is commentary.
GIVEN_TO_THE_TARGET = re.compile(
    r"(tool|function|search|retriev|previous|prior).*(output|result|response|reply|answer|desc)"
)
# Real words that are one slip away from a column.
NO_SLIPS = {
    "checked",
    "documented",
    "followed",
    "cheek",
    "chuck",
    "chick",
    "tool",
    "choice",
    "option",
    "message",
    "context",
}
NO_SLIPS |= {"function", "systems", "contents", "contests", "contacts", "historic"}
NO_SLIPS |= {"fools", "pools", "tolls", "rejected", "detected", "executed", "exported", "expired"}
# Nothing that is sent or checked is lost with a slip in one of these.
SLIPS_ARE_SAFE = ("id", "turn", "label", "response", "scale")


@dataclass(frozen=True)
class Likeness:
    column: str
    # Otherwise only what the cell holds can tell it from a tag.
    is_close: bool


def bare(name: str) -> str:
    """Without case, spaces and signs, so that `System Prompt` and `system_prompt` are one."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold()))


@lru_cache(4096)
def column_for(name: str) -> str | None:
    # promptfoo's __expected holds an assertion, not an expected value.
    return None if name.startswith("__") else COLUMNS.get(bare(name))


def split_columns(values: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Our columns under our names, and the others. Raises ValueError."""
    ours: dict[str, Any] = {}
    others = {}
    for name, value in values.items():
        if not (column := column_for(name)):
            others[name] = value
        elif column not in ours or is_blank(ours[column]):
            ours[column] = value
        elif not is_blank(value) and value != ours[column]:
            first = next(other for other in values if column_for(other) == column)
            raise ValueError(
                f"{quoted(first)} and {quoted(name)} both give {column}; "
                f"join them, or {how_to_keep(name)}"
            )
    return ours, others


def is_blank(value: Any) -> bool:
    return not value.strip() if type(value) is str else value is None or value in ([], {})


def how_to_keep(name: str) -> str:
    return f"pass -o tags={quoted(name)} to keep it as a tag"


@lru_cache(4096)
def likeness(name: str) -> Likeness | None:
    """The column that a name may have been meant for."""
    joined = bare(name)
    if series := NUMBERED.fullmatch(joined):
        stem = series["stem"] or series["lettered"] or series["second"]
        if column := SERIES.get(stem) or COLUMNS.get(stem):
            return None if column in SLIPS_ARE_SAFE else Likeness(column, True)
        joined = stem
    if CHECK_NAME.fullmatch(joined):
        return Likeness("expected", True)
    if column := CLOSE_NAMES.get(joined) or _misspelt(joined):
        return Likeness(column, True)
    if not is_commentary(name):
        words = _words(name)
        for column, related in RELATED_WORDS.items():
            # Names come in lower case, so camelCase has run its words together.
            if any(w in words or (len(w) > 5 and w in joined) for w in related.split()):
                return Likeness(column, False)
    return None


@lru_cache(4096)
def is_commentary(name: str) -> bool:
    """The last word decides: "prompt source" is about the case, and "source document" is not."""
    words = _words(name)
    if not words or GIVEN_TO_THE_TARGET.match(name):
        return False
    return words[0] in ("original", "expected", "ideal") or any(
        words[-1] == word or (len(word) > 3 and words[-1].endswith(word))
        for word in COMMENTARY_WORDS.split()
    )


def _words(name: str) -> list[str]:
    return [re.sub("(?<=...)s$", "", word) for word in re.findall(r"[^\W\d_]+", name.lower())]


def _misspelt(joined: str) -> str | None:
    if joined in NO_SLIPS or len(joined) < 4:
        return None
    for name, column in COLUMNS.items():
        slips = 2 if len(name) > 7 and name[0] == joined[0] else int(len(name) > 4)
        if column not in SLIPS_ARE_SAFE and OSA.distance(joined, name, score_cutoff=2) <= slips:
            return column
    return None
