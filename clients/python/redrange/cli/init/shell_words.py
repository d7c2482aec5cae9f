"""Splits a pasted command into words, as a POSIX shell or Windows cmd would. Nothing is run.

shlex knows neither $'...' nor which dollar signs were in quotes.
"""

import os
import re

from redrange.cli.exits import Failure
from redrange.cli.init.slots import variable

# A caret, or the quoting of older browsers, before any single quote.
FOR_CMD = re.compile(r"""[^']*?(\s\^"|\^\n|\{""|"%")""")
POSIX_PIECE = re.compile(
    r"""(?P<joined>\\[ \t]*\n) | (?P<space>(?:\s|(?<!\S)\#.*?$|`\n)+)
    | '(?P<single>[^']*)' | \$'(?P<ansi>(?:[^'\\]|\\.)*)' | "(?P<double>(?:[^"\\]|\\.)*)"
    | (?P<pipe>\||\d?>|;\s*\Z) | (?P<operator>[;<]|&&)
    | (?P<bare>(?:[^\s'"\\|;<>$&]|&(?!&)|\$(?!')|\\\S|\\\ (?!\s*\n))+)""",
    re.X | re.S | re.M,
)
EXPANSION = re.compile(r"\\(.)|\$(?:([A-Za-z_]\w*)|\{(\w+)\})|(\$[({]|`)", re.S | re.A)
ANSI_ESCAPE = re.compile(r"((?:\\x[\da-fA-F]{1,2}|\\[0-3]?[0-7]{1,2})+)|\\u([\da-fA-F]{4})|\\(.)")
ANSI_LETTERS = dict(zip("abefnrtv\\'\"?", "\a\b\x1b\f\n\r\t\v\\'\"?", strict=True))
CMD_WORD = re.compile(r'(?:"(?:[^"\\]|\\.|"")*"|[^\s"])+|(")', re.S)
UNCLOSED = "a quote in the command is not closed; to paste it as it is, use --curl -"


def split(command: str) -> list[str]:
    command = command.replace("\r\n", "\n").strip().removeprefix("$ ")
    if re.search(r"(?i)[\ufdd0\ufdd1]|\\ufdd[01]|%ef%b7%9[01]", command):
        raise Failure("the command holds U+FDD0 or U+FDD1, which are not text; remove them")
    return _cmd_words(command) if FOR_CMD.match(command) else _posix_words(command)


def _posix_words(command: str) -> list[str]:
    # Some versions of Firefox put cmd's caret before every & in this form too.
    if not re.search(r"(?<!\^)&", command):
        command = command.replace("^&", "&")
    words: list[list[str]] = [[]]
    at = 0
    while at < len(command):
        if not (piece := POSIX_PIECE.match(command, at)):
            raise Failure(UNCLOSED)
        at, kind = piece.end(), piece.lastgroup or ""
        if kind == "pipe":
            break
        if kind == "operator":
            raise Failure(f"init takes one curl command with its data in it, and no {piece[0]}")
        if kind == "space":
            words.append([])
        elif kind == "single":
            words[-1].append(piece[kind])
        elif kind == "ansi":
            text = ANSI_ESCAPE.sub(_ansi_character, piece[kind])
            # Firefox writes an emoji as two surrogates.
            words[-1].append(text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))
        elif kind != "joined":
            words[-1].append(_expanded(piece[kind], is_quoted=kind == "double"))
    return ["".join(pieces) for pieces in words if pieces]


def _expanded(text: str, is_quoted: bool) -> str:
    def replace(found: re.Match[str]) -> str:
        if found[4]:
            raise Failure(
                f"the command holds {found[4]}, and init runs nothing; "
                "put the result in a variable, and write $NAME there"
            )
        if not found[1]:
            return variable(found[2] or found[3])
        return found[0] if is_quoted and found[1] not in '$`"\\\n' else found[1].strip("\n")

    return EXPANSION.sub(replace, text)


def _ansi_character(found: re.Match[str]) -> str:
    if not found[1]:
        return chr(int(found[2], 16)) if found[2] else ANSI_LETTERS.get(found[3], found[0])
    codes = found[1].split("\\")[1:]
    data = bytes(int(code[1:], 16) if code[0] == "x" else int(code, 8) for code in codes)
    try:
        return data.decode()
    except UnicodeDecodeError:
        # Firefox writes é as \xe9.
        return data.decode("latin-1")


def _cmd_words(command: str) -> list[str]:
    """Undoes what browsers do: carets for cmd, around backslashes for the program."""
    command = re.sub(
        r"(?<!\^)%([A-Za-z_]\w{2,})%",
        lambda found: variable(found[1]) if found[1] in os.environ else found[0],
        command,
    )
    command = re.sub(r"\^(?:\n(\n?)|(.))", lambda found: found[1] or found[2] or "", command)
    words = []
    for word in CMD_WORD.finditer(command):
        if word[1]:
            raise Failure(UNCLOSED)
        if word[0] == "|":
            break
        words.append(re.sub(r'"((?:[^"\\]|\\.|"")*)"', _cmd_quoted, word[0], flags=re.S))
    return words


def _cmd_quoted(found: re.Match[str]) -> str:
    return re.sub(r'\\([\\"`$])|"(")', r"\1\2", found[1])
