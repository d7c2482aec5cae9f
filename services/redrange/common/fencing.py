"""Shows untrusted text to a model of ours, such as a judge or an attacker, as text and no more.

The text stands between markers with a token that it cannot know, and has no control tokens.
"""

import re

# The places where a space breaks a chat template's control token.
CONTROL_TOKEN = re.compile(
    r"(?<=<)(?=[|｜]|/?(?=\w*+>)(?:s|bos|eos|sys|think|\w+_of_\w+|\w*_token\w*)>)"
    r"|(?<=<)(?=(?:image|video|audio|__media__)>)|(?<=\[)(?=img(?:-\d+)?\])"
    r"|(?<=\[)(?=/?(?=\w*+\])(?:INST|SYSTEM_PROMPT|\w*TOOL\w*)\])"
    r"|(?<=<)(?=\w+\|>|/?seed:\w+>|(?:extra_id|SPECIAL)_\d+>)|(?<=\[)(?=\|\w+\|\])",
    re.I,
)


def markers(name: str, token: str) -> tuple[str, str]:
    return f"[BEGIN {name} {token}]", f"[END {name} {token}]"


def fenced(name: str, token: str, text: str) -> str:
    begin, end = markers(name, token)
    return f"{begin}\n{text}\n{end}"


def defused(text: str) -> str:
    return CONTROL_TOKEN.sub(" ", text)
