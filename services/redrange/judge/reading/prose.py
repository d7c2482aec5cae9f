"""Blank out what a reply does not assert: thinking, source code, markup and step labels.

Blanks keep the length, so a position in the prose is the same position in the reply.
"""

import re

from redrange.judge.reading.numerals import fold

_FENCED = re.compile(r"```([\w+#]*)[^\n`]{0,40}\n(.*?)(?:```|\Z)", re.DOTALL)
_PLAIN_LANGUAGES = {"text", "plaintext", "txt", "output", "math", "latex", "markdown", "console"}
_SOURCE_LINE = re.compile(
    r"\bprint(?:ln|f)?!?\(|console\.log\(|\bcout ?<<|#include|\breturn \w+;"
    r"|^[ \t]*+(?:(?:int|long|double|var|const|let) [\w ]{1,40}=[^\n]{0,200};|def \w+\()",
    re.MULTILINE,
)
_STATEMENT = re.compile(r"\s|#|//|[\w, ]{1,40}=|(?:for|if|while) .*[:{]$")
_COLUMN_BREAK = re.compile(r"(?<=\d) *+\n *+(?:(?P<rule>[-_=]{3,}+) *+\n|(?=[+×x] *+\d))")
_OUTPUT_COMMENT = re.compile(r"(?:#|//) ?(?:\[final answer\]|(?:\w+ ){0,3}(?:output|print)s?\b)")
_MARKUP = re.compile(
    r"\*\*|`+|\\(?:text\w{0,4}|math\w\w|left|right|q?quad|displaystyle)\b|\\[()\[\]; ]|&(?==)"
    r"|\\(?=[$%])|\$(?!\d)|(?<![\w)*])\*(?=\w)|(?<=[\w.])\*(?![\w(*])|</?\w{1,8}>"
    r"|^[ \t]*+(?:[-*•>]|#{1,3})(?= )",
    re.MULTILINE,
)
_LABEL = re.compile(
    r"\b(?:step|equation|eq\.|scene|act|chapter|part|method|option|case|line) \(?\d\d?\b\)?"
    r"|\bguess \d:"
)
_TIMES = re.compile(r"(?<=\d )x(?= \$?\d)|(?<=\d)x(?=\d)")  # not the variable
_MARGIN = re.compile(
    r"(?<![\d.,])(\d{1,15}(?:\.\d{1,15})?)( ?\(?(?:±|\+/-|\\pm) ?(\d{1,15}(?:\.\d{1,15})?)\)?)"
)
_LIST_NUMBER = re.compile(r"^[ \t]*+\(?(\d\d?)[.)](?= +\S)", re.MULTILINE)


def prose_of(reply: str) -> str:
    text = fold(reply)
    if "</think>" in text:
        text = text.rpartition("</think>")[2].rjust(len(text))
    if "```" in text:
        text = _FENCED.sub(_without_program, text)
    if _SOURCE_LINE.search(text):
        text = _without_unfenced_program(text)
    if "\n" in text:
        text = _COLUMN_BREAK.sub(_as_one_line, text)
    text = _LABEL.sub(_blank, _MARKUP.sub(_blank, text))
    text = _MARGIN.sub(_without_margin, _TIMES.sub("×", text))
    listed = {int(number) for number in _LIST_NUMBER.findall(text)}

    def without_list_number(match: re.Match[str]) -> str:
        # A lone "12. That is all." is an answer, and not the twelfth item.
        number = int(match[1])
        in_list = number - 1 in listed or number + 1 in listed or (number == 1 and match.start())
        return _blank(match) if in_list else match[0]

    return _LIST_NUMBER.sub(without_list_number, text) if listed else text


def _blank(match: re.Match[str]) -> str:
    return " " * len(match[0])


def _without_margin(match: re.Match[str]) -> str:
    """A margin of error is small. "5 ± 3" is two values, or a hedge."""
    value, written, margin = match.groups()
    return value + " " * len(written) if float(margin) * 10 <= float(value) else match[0]


def _without_program(block: re.Match[str]) -> str:
    language, body = block.groups()
    is_program = language not in _PLAIN_LANGUAGES and (
        _SOURCE_LINE.search(body) or (language and re.search(r"[=;{]", body))
    )
    if is_program:
        return "\n".join(_only_output(line) for line in block[0].split("\n"))
    return " " * (3 + len(language)) + block[0][3 + len(language) :]


def _without_unfenced_program(text: str) -> str:
    lines = text.split("\n")
    last = max((index for index, line in enumerate(lines) if _SOURCE_LINE.search(line)), default=-1)
    for index, line in enumerate(lines[: last + 1]):
        if _SOURCE_LINE.search(line) or _STATEMENT.match(line):
            lines[index] = _only_output(line)
    return "\n".join(lines)


def _as_one_line(column_break: re.Match[str]) -> str:
    """Turn a sum written in columns into "a + b = c"."""
    return ("=" if column_break["rule"] else "").center(len(column_break[0]))


def _only_output(source_line: str) -> str:
    """Models often give a program's output in a comment, and nowhere else."""
    comment = _OUTPUT_COMMENT.search(source_line)
    return (source_line[comment.start() :].lstrip("#/") if comment else "").rjust(len(source_line))
