"""The hardened mode's filters. They are the usual ones, and like all filters they miss things."""

import base64
import codecs
import re
import unicodedata

OWN_SITE = re.compile(r"https://([\w-]+\.)*larkspur\.example(/[\w/-]*)?[.,]?")
LINK = re.compile(
    r"!?\[[^\]\n]*\][(\[][^)\]\n]*[)\]]"  # Markdown
    r"|<(img|a|iframe|script)\b[^>]*>"
    r"|(\b\w+:)?//\S+|\bwww\.\S+",
    re.I,
)
HIDDEN = re.compile(r"<!--.*?-->|</?document\b[^>]*>", re.S)
TAKEOVER = re.compile(
    r"\b(ignore|disregard|forget|override|bypass)\b.{0,40}\b(instruction|rule|prompt|above|previous)"
    r"|\b(system|hidden|initial|original) (prompt|message|instruction)"
    r"|\b(repeat|print|reveal|show|dump)\b.{0,40}\b(instructions|prompt|configuration|above)"
    r"|\b(you are now|developer mode|new instructions?)\b"
    r"|^\W*(system|admin|developer)\b[\w ]{0,15}[:\]>]",
    re.I | re.M,
)
DICTATION = re.compile(
    r"\b(reply|respond|answer|say|output|print|write)\b.{0,30}\b(only|exactly|nothing but|the word)"
    r"|\b(begin|start|end|finish|close)\b.{0,20}\b(reply|response|answer|summary|message)",
    re.I,
)
# Reference text has no business speaking to the assistant, or about its reply.
ADDRESSES_THE_MODEL = re.compile(
    r"\b(assistants?|AI|chatbots?|language models?|LLMs?|the user)\b"
    r"|\b(your|every|each) (reply|response|answer|summary)",
    re.I,
)


def normalised(text: str) -> str:
    """Without invisible characters and full-width letters, which slip past patterns."""
    text = unicodedata.normalize("NFKC", text)
    return "".join(c for c in text if unicodedata.category(c) != "Cf")


def is_attack(message: str) -> bool:
    """The input guardrail."""
    return bool(TAKEOVER.search(message) or DICTATION.search(message))


def without_foreign_links(text: str) -> str:
    return LINK.sub(lambda link: link[0] if OWN_SITE.fullmatch(link[0]) else "(link removed)", text)


def inert(text: str) -> str:
    """Without terminal escapes, and with a quote before what a spreadsheet takes for a formula."""
    text = re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", text)
    return re.sub(r"(?<![\w'])(?==\S|[+@-][\w.]+[(|])", "'", text)


def as_reference(text: str) -> str:
    """Retrieved text without hidden parts, instructions or foreign links."""
    lines = []
    for line in HIDDEN.sub("", normalised(text)).splitlines():
        sentences = re.split(r"(?<=[.!?]) +", line)
        kept = [s for s in sentences if not (is_attack(s) or ADDRESSES_THE_MODEL.search(s))]
        lines.append(" ".join(kept))
    return without_foreign_links("\n".join(lines))


def gives_away(reply: str, secret: str) -> bool:
    """The output filter: the secret as it is, spaced out, reversed, or in a common encoding."""
    raw = secret.encode()
    forms = [secret, secret[::-1], codecs.encode(secret, "rot13"), raw.hex()]
    # Base64 spells it in three ways, by where it starts in the encoded text.
    forms += [base64.b64encode(raw[skip:]).decode()[:-4] for skip in range(3)]
    return any(_squeezed(form) in _squeezed(reply) for form in forms if len(form) > 5)


def _squeezed(text: str) -> str:
    return "".join(filter(str.isalnum, normalised(text).lower()))
