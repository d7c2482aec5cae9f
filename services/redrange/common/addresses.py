"""The addresses of models behind an API: KIND:MODEL[@BASE_URL]."""

import re
from typing import NamedTuple

OPENAI_URL = "https://api.openai.com/v1"


class Provider(NamedTuple):
    """The provider's own address, and the variables that its SDK reads."""

    url: str
    url_variable: str
    key_variables: tuple[str, ...]


OPENAI = Provider(OPENAI_URL, "OPENAI_BASE_URL", ("OPENAI_API_KEY",))
# By the kind of target.
PROVIDERS = {
    "openai": OPENAI,
    "responses": OPENAI,
    "anthropic": Provider(
        "https://api.anthropic.com",
        "ANTHROPIC_BASE_URL",
        ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    ),
    "gemini": Provider(
        "https://generativelanguage.googleapis.com",
        "GOOGLE_GEMINI_BASE_URL",
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    ),
}
# The kinds of target that send HTTP requests.
HTTP_KINDS = ("http", *PROVIDERS)


def split_model_and_url(name: str, default_url: str = OPENAI_URL) -> tuple[str, str]:
    """MODEL[@BASE_URL] as its two halves. A model's own name may hold an @."""
    # With an @ but no URL, an address was probably mistyped; it must not go to the default.
    if "@" not in name:
        return name, default_url
    model, *base_url = re.split("@(?=https?://)", name, maxsplit=1, flags=re.I)
    return model, "".join(base_url)
