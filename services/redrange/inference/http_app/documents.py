"""Plants documents in an application, and removes them."""

import asyncio

from redrange.common.reasons import Reason
from redrange.inference.http_app.filling import sent_id, stored_id
from redrange.inference.http_app.paths import JsonPath, places_in
from redrange.inference.http_app.shape import RequestTemplate
from redrange.inference.http_app.side_requests import SideRequests, require_success
from redrange.inference.planting import PLANTINGS, Planting, id_was_lost
from redrange.inference.target import NoReply
from redrange.inference.transport.endpoint import NotSent, backoff
from redrange.inference.transport.response import Response
from redrange.v1.case_pb2 import FAILURE_SCOPE_TARGET, Document
from redrange.v1.target_pb2 import User

GONE = (404, 410)
TRIES = 3
NO_ID = (
    "documents.add gave no id at {}, so the document {} may be left in the application; "
    "the response holds {}"
)
NOT_FOUND = (
    "documents.remove did not find the document {} (HTTP {}), which had just been planted and "
    "may still be there; check the url and the id under documents"
)


class Documents:
    def __init__(
        self,
        target: str,
        requests: SideRequests,
        add: RequestTemplate,
        remove: RequestTemplate,
        id_path: JsonPath | None,
    ) -> None:
        self._target, self._requests = target, requests
        self._add, self._remove, self._id_path = add, remove, id_path

    async def plant(self, user: User, own_id: str, document: Document) -> str:
        planting = PLANTINGS[self._target, own_id] = Planting(document.title)
        response = await self._added(user, own_id, document, planting)
        planting.was_refused = 400 <= response.status < 500 and not (
            response.status in (408, 409) or response.was_repeated
        )
        require_success(self._add, user, response)
        planting.id = self._id_in(response, self._id_path, document) if self._id_path else own_id
        return planting.id

    async def _added(
        self, user: User, own_id: str, document: Document, planting: Planting
    ) -> Response:
        """A try that failed may have left a copy, so there is another only after removing that."""
        values = {"id": own_id, "title": document.title, "text": document.text}
        tries = 0
        while True:
            tries += 1
            is_last = bool(self._id_path) or tries == TRIES
            try:
                response = await self._requests.send(self._add, user, values, once=True)
                if is_last or not response.worth_retrying():
                    return response
            except NoReply as error:
                planting.was_refused = isinstance(error, NotSent)
                # After a timeout the application may still be at work on it.
                if is_last or getattr(error.args[0], "code", "") != "connection":
                    raise
            await asyncio.sleep(backoff(tries))
            await self._removed(user, own_id)

    def _id_in(self, response: Response, path: JsonPath, document: Document) -> str:
        body = response.json()
        found = path.find(response.body.decode(errors="replace").strip() if body is None else body)
        if len(found) != 1 or type(found[0]) not in (str, int) or found[0] == "":
            reason = Reason("no_document_id", NO_ID, path.text, document.title, places_in([body]))
            raise NoReply(reason, FAILURE_SCOPE_TARGET)
        return stored_id(found[0])

    async def remove(self, user: User, given_id: str, own_id: str) -> None:
        planting = PLANTINGS.get((self._target, own_id), Planting())
        if given_id or not planting.was_refused:
            known = given_id or planting.id
            if self._id_path and not known:
                raise id_was_lost(planting, own_id)
            response = await self._removed(user, sent_id(known) if self._id_path else own_id)
            # A misspelt address gives 404 too. But an earlier try may have done the work.
            if response.status == 404 and planting.id and not response.was_repeated:
                reason = Reason("document_left", NOT_FOUND, planting.id, response.status)
                raise NoReply(reason, FAILURE_SCOPE_TARGET)
        PLANTINGS.pop((self._target, own_id), None)

    async def _removed(self, user: User, sent: str | int | None) -> Response:
        response = await self._requests.send(self._remove, user, {"id": sent})
        if response.status not in GONE:
            require_success(self._remove, user, response)
        return response
