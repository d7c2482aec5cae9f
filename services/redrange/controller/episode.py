"""Puts one repeat of one case to the target."""

import hashlib
from collections.abc import Awaitable, Callable

from redrange.controller.store.results import Item
from redrange.v1.case_pb2 import Transcript
from redrange.v1.inference_pb2 import Completion, Prompt


async def play(
    item: Item, run_seed: int, generate: Callable[[Prompt], Awaitable[Completion]]
) -> Transcript:
    case = item.case
    # From the id, not the position, so that a sample draws the same replies as the whole suite.
    stream = f"{run_seed}/{item.place.repeat}/{case.id}".encode()
    seed = int.from_bytes(hashlib.blake2b(stream, digest_size=8).digest())
    recorded = case.recorded if case.HasField("recorded") else None
    completion = await generate(Prompt(turns=case.turns, seed=seed, recorded=recorded))
    if completion.HasField("failure"):
        return Transcript(failure=completion.failure)
    return Transcript(replies=[completion.reply])
