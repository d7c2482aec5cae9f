"""The parts of a target's address that clients and services both read."""

import re

NAMED_TARGET = "server"
OPENAI_URL = "https://api.openai.com/v1"


def split_openai_name(name: str, default_url: str = OPENAI_URL) -> tuple[str, str]:
    """MODEL[@BASE_URL] as its two halves. A model's own name may hold an @."""
    # With an @ but no URL, an address was probably mistyped; it must not go to the default.
    if "@" not in name:
        return name, default_url
    model, *base_url = re.split("@(?=https?://)", name, maxsplit=1, flags=re.I)
    return model, "".join(base_url)
