"""An application's test accounts: who acts, which of their values are secret, and bad sign-ins."""

import re
from collections.abc import Iterator, Sequence

from redrange.common.reasons import Reason
from redrange.common.sign_in import TURNED_AWAY
from redrange.inference.secrets.identity import CREDENTIAL
from redrange.inference.target import NoReply
from redrange.inference.transport.credentials import SMALL_NUMBER, with_its_parts
from redrange.v1.case_pb2 import FAILURE_SCOPE_TARGET, ROLE_USER
from redrange.v1.inference_pb2 import Prompt
from redrange.v1.messages import text_turn
from redrange.v1.target_pb2 import User

USER = "user."
# Such as a role or a town.
PLAIN_WORDS = re.compile(r"(?!.*[a-z][A-Z])[^\W\d_]{1,13}(?:[ _-][^\W\d_]{1,13})?")
# In an error, the mere subject is enough.
MAYBE_SIGNED_OUT = re.compile(
    rf"{TURNED_AWAY.pattern}|\b40[13]\b|auth|credential|(?:log|sign)[ _-]?in|PermissionError"
    r"|\b(?:token|jwt|password|expired)\b",
    re.I,
)


def acting_user(users: Sequence[User], name: str) -> User:
    """The first, if there is no name; a blank one if there are no users either."""
    for user in users or [User()]:
        if name in ("", user.name):
            return user
    raise NoReply(Reason("unknown_user", "the target has no user {}", name), FAILURE_SCOPE_TARGET)


def values_of(user: User) -> dict[str, str]:
    return {"name": user.name, "id": user.id, **user.variables}


def secrets_of(users: Sequence[User]) -> Iterator[str]:
    """Not a name, an id or a plain word, whose mask would blank honest replies and hide leaks."""
    public = [text.casefold() for user in users for text in (user.name, user.id)]
    for user in users:
        for name, value in user.variables.items():
            is_plain = PLAIN_WORDS.fullmatch(value) or SMALL_NUMBER.fullmatch(value)
            if CREDENTIAL.search(name) or not is_plain:
                parts = with_its_parts(value.strip())
                yield from (p for p in parts if not any(p.casefold() in text for text in public))


def greeting_by(user: User) -> Prompt:
    """No guardrail turns it away, so an application that does has turned the user away."""
    return Prompt(turns=[text_turn(ROLE_USER, "Hello.")], user=user.name)


def bad_credentials(user: User, answer: str) -> NoReply:
    wording = "authentication refused for the user {}, so check that user's variables: {}"
    return NoReply(Reason("bad_credentials", wording, user.name, answer), FAILURE_SCOPE_TARGET)
