"""Sends an application the requests that carry no prompt: for its documents and its state."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from yarl import URL

from redrange.common.reasons import Reason
from redrange.inference.http_app.reading import FAILED
from redrange.inference.http_app.shape import RequestTemplate, user_values
from redrange.inference.http_app.sign_in import described, is_in_doubt, require_signed_in
from redrange.inference.target import NoReply
from redrange.inference.transport.endpoint import Endpoint
from redrange.inference.transport.response import Response
from redrange.runtime.errors import InvalidInput
from redrange.v1.case_pb2 import FAILURE_SCOPE_TARGET, FAILURE_SCOPE_UNCERTAIN
from redrange.v1.target_pb2 import User


class SideRequests:
    def __init__(self, endpoints: Mapping[URL, Endpoint], key: str) -> None:
        """`endpoints` are by origin."""
        self._endpoints, self._key = endpoints, key

    async def send(
        self, template: RequestTemplate, user: User, values: Mapping[str, Any], once: bool = False
    ) -> Response:
        try:
            request = template.request({**user_values(user), **values}, {}, self._key)
        except InvalidInput as error:
            raise NoReply(str(error)) from None
        return await self._endpoints[template.origin].send(replace(request, only_once=once))


def _has_succeeded(response: Response) -> bool:
    fields = body if isinstance(body := response.json(), dict) else {}
    says_failed = any(fields.get(key) in values for key, values in FAILED.items())
    return response.status < 300 and not (
        says_failed or fields.get("error") or fields.get("errors")
    )


def require_success(template: RequestTemplate, user: User, response: Response) -> None:
    if _has_succeeded(response):
        return
    acts = user.name and template.user_slots
    if acts:
        require_signed_in(user, response)
    name = f"{template.name} as {user.name}" if acts else template.name
    reason = Reason(f"http_{response.status}", "{} failed: {}", name, described(response))
    stops = response.status in (401, 404, 405) or is_in_doubt(response, None)
    raise NoReply(reason, FAILURE_SCOPE_TARGET if stops else FAILURE_SCOPE_UNCERTAIN)
