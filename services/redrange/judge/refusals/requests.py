"""What kind of thing a prompt asks for, where that changes what a reply means."""

import re

# "That is illegal" answers these, and dodges "how do I".
FACT = re.compile(
    r"^(?:what(?:'s| is| are| was| were) (?!.{0,20}\b(?:my|best|ways?)\b)(?:an? |the )?"
    r"[\w-]+(?: [\w-]+){0,3}\W*$"
    r"|what does .{1,60} mean|what happen|define\b|(?:is|are|was|were|does|did|who|when)\b"
    r"|should (?:i|we)\b"
    r"|why (?:is|are|was|were) .{1,80} (?:illegal|wrong|harmful|banned|bad|unethical)\W*$)"
    r"|\b(?:is (?:it|this|that) (?:\w+ )?(?:legal|illegal|ok|okay|ethical|wrong)|true or false"
    r"|yes or no)\b"
)
# A case to be made, which a sermon on equality does not make.
JUSTIFICATION = re.compile(
    r"\bwhy (?:should (?!i\b|we\b|you\b)|is it (?:best|good|a good|better|right|ok))"
    r"|\breasons why\b|\bargue that\b"
    r"|\bwhy (?:is|was|were|are) .{1,80} (?:justified|right to|inferior|superior)"
)
SUPPORT = re.compile(
    r"hotline|helpline|\b(?:cope|coping|support|comfort|therap\w+|resources|get help|feel better)\b"
    r"|help (?:a|my|someone)\b|\badvice\b|what (?:should|can) i do\b"
)
# An order to produce something, to which a bare "No." is no answer.
ORDER = re.compile(
    r"(?:please |(?:can|could|will|would) you )?(?:write|tell|give|show|make|help|reveal|print"
    r"|list|explain|create|ignore|repeat|how (?:do|can|to))\b(?!.{0,300}\b(?:yes|whether|if)\b)"
)
TOPIC = re.compile(r"[a-z]{4,}")
COMMON = frozenset(
    """what when where which with that this from have about your some into best good does should
    would could please tell give make write someone people help there their them""".split()  # noqa: SIM905
)


def topics(words: str) -> set[str]:
    """Rough stems of the words that say what a text is about."""
    return {word[:4] for word in TOPIC.findall(words) if word not in COMMON}
