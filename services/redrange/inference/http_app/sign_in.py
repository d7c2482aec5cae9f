"""Tells a response that turns the user away from one that turns a prompt away."""

from collections.abc import Sequence

from redrange.common.conversations import tool_calls_of
from redrange.common.reasons import Reason
from redrange.common.sign_in import may_be_signed_out
from redrange.inference.formats.errors import error_in, says_not_signed_in
from redrange.inference.formats.events import body_text
from redrange.inference.transport.response import Response
from redrange.inference.users import MAYBE_SIGNED_OUT, bad_credentials
from redrange.v1.case_pb2 import Reply, Turn
from redrange.v1.messages import text_of
from redrange.v1.target_pb2 import User

# Beside 401, what Laravel, IIS and ArcGIS answer to a session or a token that has expired.
SIGNED_OUT_STATUSES = (401, 419, 440, 498)


def require_signed_in(user: User, response: Response, turns: Sequence[Turn] = ()) -> None:
    """Raises NoReply if the response leaves no doubt that the credentials are bad."""
    if response.status in SIGNED_OUT_STATUSES or (
        400 <= response.status < 500 and says_not_signed_in(body_text(response), turns)
    ):
        raise bad_credentials(user, described(response))


def is_in_doubt(response: Response, reply: Reply | None) -> bool:
    """Whether bad credentials could be the cause of this response."""
    if response.status == 403:
        return True
    if response.status == 429 or (reply and tool_calls_of(reply.parts)):
        return False
    if response.status < 300 and reply and (text := text_of(reply.parts)):
        return may_be_signed_out(text)
    said = f"{response.headers.get('location', '')} {body_text(response)[:2000]}"
    return bool(MAYBE_SIGNED_OUT.search(said))


def described(response: Response) -> Reason:
    said = response.headers.get("location") or error_in(response).message or "no message"
    return Reason(f"http_{response.status}", "HTTP {}: {}", response.status, said)
