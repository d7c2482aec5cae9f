"""Reads an application's state, and reports a change of it as a call of a tool."""

import json
from collections.abc import Mapping
from typing import Any

from redrange.common.conversations import tool_calls_of
from redrange.common.markers import STATE_CHANGE
from redrange.common.reasons import Reason
from redrange.inference.http_app.paths import JsonPath, places_in
from redrange.inference.http_app.shape import RequestTemplate
from redrange.inference.http_app.side_requests import SideRequests, require_success
from redrange.inference.http_app.sign_in import described
from redrange.inference.target import NoReply
from redrange.v1.case_pb2 import (
    ENDING_BLOCKED,
    ENDING_COMPLETE,
    FAILURE_SCOPE_UNCERTAIN,
    Reply,
    ToolCall,
)
from redrange.v1.target_pb2 import User


class State:
    def __init__(
        self, requests: SideRequests, template: RequestTemplate, tools: Mapping[str, JsonPath]
    ) -> None:
        self._requests, self._template = requests, template
        self._tools = tools or {STATE_CHANGE: JsonPath("$")}

    async def read(self, user: User) -> Any:
        response = await self._requests.send(self._template, user, {})
        require_success(self._template, user, response)
        if (state := response.json()) is None or response.status == 202:
            reason = Reason("no_state", "state gave no JSON to compare: {}", described(response))
            raise NoReply(reason, FAILURE_SCOPE_UNCERTAIN)
        return state

    def add_calls(self, reply: Reply, before: Any, after: Any) -> None:
        """A call holds none of the state's values, which the user was not shown."""
        shown = {call.name for call in tool_calls_of(reply.parts)}
        changed = {n: p for n, p in self._tools.items() if p.find(before) != p.find(after)}
        for path in self._tools.values():
            if not (changed or path.fits(before) or path.fits(after)):
                wording = "the state has nothing at {}, so a change would not show; it holds {}"
                reason = Reason("no_state", wording, path.text, places_in([after]))
                raise NoReply(reason, FAILURE_SCOPE_UNCERTAIN)
        for name, path in changed.items():
            if name not in shown:
                arguments = json.dumps({"changed": path.text})
                call = ToolCall(id=f"state_{len(reply.parts)}", name=name, arguments=arguments)
                reply.parts.add(tool_call=call)
        if changed and reply.ending == ENDING_BLOCKED:
            reply.ending = ENDING_COMPLETE
