"""Removes the documents that a run left in its target, without resuming it."""

import asyncio
from copy import copy

from redrange.controller.execution.documents import Documents
from redrange.controller.runs.lifecycle import Runs
from redrange.controller.runs.reopening import reopen_target
from redrange.controller.store.documents import DocumentStore
from redrange.runtime.budget.limits import Budget
from redrange.runtime.errors import ServiceFailed
from redrange.v1.controller_pb2 import CancelRunRequest
from redrange.v1.run_pb2 import Run
from redrange.v1.spending_pb2 import Spending


async def remove_documents(runs: Runs, request: CancelRunRequest) -> Run:
    stored = await asyncio.to_thread(runs.store.find, request.run)
    async with runs.plan_lock(stored.run):
        unlock = await runs.take(stored, "")
        try:
            run = await asyncio.to_thread(runs.store.load, stored.key)
            live = copy(run.spec)
            runs.policy.apply(live, run.owner)
            await reopen_target(runs, run, live, request.target_secrets, request.same_target)
            store, inference = DocumentStore(runs.database, stored.key), runs.workers.inference
            documents = Documents(
                run, live.target, inference, store, Budget(Spending()), lambda: True
            )
            problem = await documents.remove_earlier_ones()
            await asyncio.to_thread(runs.store.save, stored.key, run)
        finally:
            unlock()
    if problem:
        raise ServiceFailed(problem)
    return await runs.get(run.id)
