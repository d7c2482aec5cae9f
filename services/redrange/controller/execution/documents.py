"""Plants a case's documents in the target, and removes them."""

import asyncio
import itertools
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from redrange.common.reasons import Reason, as_reason, prefixed, reason_of, set_reason
from redrange.controller.store.documents import DocumentStore, Planted
from redrange.runtime.budget.limits import Budget
from redrange.runtime.errors import UserError
from redrange.runtime.rpc.inference_client import InferenceClient
from redrange.runtime.rpc.retry import with_retries
from redrange.v1.case_pb2 import Document, Failure
from redrange.v1.run_pb2 import Run
from redrange.v1.target_pb2 import Target

T = TypeVar("T")

# One to plant it, and one to remove it.
REQUESTS_A_DOCUMENT = 2
NOT_PLANTED = Reason("not_planted", "the case's document could not be planted: ")


class Documents:
    """A case with documents is played alone, so all that are in the target are that case's."""

    def __init__(
        self,
        run: Run,
        target: Target,
        inference: InferenceClient,
        store: DocumentStore,
        budget: Budget,
        giving_up: Callable[[], bool],
    ) -> None:
        """`target` has its secrets. Once `giving_up`, a service that is away is not waited for."""
        self._run, self._target, self._inference = run, target, inference
        self._store, self._budget, self._giving_up = store, budget, giving_up
        self._planted: list[Planted] = []
        self._planting: asyncio.Task[Failure | None] | None = None
        self._numbers = itertools.count(1)

    async def remove_earlier_ones(self) -> str:
        """Those that earlier attempts left. Returns as `remove_all` does."""
        self._planted = await self._stored(self._store.left)
        return await self.remove_all()

    async def why_not_clean(self) -> str:
        """Another run's document could be retrieved in place of a case's own."""
        other = await self._stored(partial(self._store.other_run_with_some_left, self._run))
        wording = (
            "run {} left a planted document in the target, which could decide this run's cases. "
            "Remove it with: redrange cancel {}. If it is gone already, delete that run"
        )
        return other and Reason("document_left", wording, other, other)

    async def plant(self, user: str, document: Document) -> Failure | None:
        # Never cut short: the request could reach the target after the one that removes it.
        self._planting = asyncio.create_task(self._plant(user, document))
        return await asyncio.shield(self._planting)

    async def _plant(self, user: str, document: Document) -> Failure | None:
        run = self._run
        planted = Planted(f"redrange-{run.id}-{run.attempt}-{next(self._numbers)}", user)
        await self._stored(partial(self._store.add, planted))
        self._planted.append(planted)
        answer = await self._inference.plant_document(self._target, user, planted.own_id, document)
        self._budget.add(answer.spent, run.spent)
        if answer.id:
            planted.given_id = answer.id
            await self._stored(partial(self._store.update, planted))
        if not answer.HasField("failure"):
            return None
        set_reason(answer.failure, prefixed(NOT_PLANTED, reason_of(answer.failure)))
        return answer.failure

    async def remove_all(self) -> str:
        """Even past the run's limits. Returns why one is left; empty if none is."""
        if self._planting:
            await asyncio.wait([self._planting])
        problem = ""
        for planted in list(self._planted):
            if why := await self._remove(planted):
                wording = "the planted document {} could not be removed: {}"
                problem = problem or Reason("document_left", wording, planted.name, why)
        return problem

    async def _remove(self, planted: Planted) -> str:
        ids = (planted.user_name, planted.given_id, planted.own_id)
        remove = partial(self._inference.remove_document, self._target, *ids)
        try:
            answer = await with_retries(remove, self._giving_up)
            self._budget.add(answer.spent, self._run.spent)
            if answer.HasField("failure"):
                return reason_of(answer.failure) or "no reason was given"
            await self._stored(partial(self._store.forget, planted))
        except UserError as error:
            return as_reason(error)
        self._planted.remove(planted)
        return ""

    async def _stored(self, work: Callable[[], T]) -> T:
        return await with_retries(partial(asyncio.to_thread, work), self._giving_up)
