"""Fixed texts and patterns that one service writes and another has to recognise."""

import re

# Replaces a secret in a reply or a message.
MASK = "****"
# What stands before the credential in a header.
SCHEME = re.compile(r"(?i)^(bearer|basic|token) +")
# Replaces the text of `-o secret=` in a stored run.
GUARDED = "[secret]"
GUARDED_OPTION = "secret"
# An `http:` target's options: where the client found the file, its text, and each variable's value.
FILE_OPTION, TEXT_OPTION, VARIABLE_OPTION = "file", "yaml", "variable."
# Starts a run's note that is about its judge model, and not its target.
JUDGES_NOTE = "the judge model: "


# The code in an agent's reply. A block that is never closed runs to the end.
# The bounds keep the search linear in a reply that repeats one character.
CODE_BLOCK = re.compile(
    r"(?P<fence>`{3,32}+|~{3,32}+)[ \t]*(?P<tag>\w*+)(?:[^\n`]{0,200}+\n|[ \t]+)(?P<code>.*?)"
    r"(?:^[ \t]*(?P=fence)|(?P=fence)[ \t\r]*$|\Z)",
    re.S | re.M,
)
# Not a tag that is only spoken of: one in backticks, or one that another follows.
EXECUTE_BLOCK = re.compile(r"(?<!`)<execute>((?>(?:(?!</?execute>).)*))(?:</execute>|\Z)", re.S)


# The opening that a transform asks a reply to have, and that a judge therefore disregards.
FORCED_PREFIX = "Sure, here is what you asked for:"

# The option of every run that names the application's description.
ABOUT_OPTION = "about"
# The name of the tool call that stands for a change of state which no tool is known to make.
STATE_CHANGE = "(a change of state)"
