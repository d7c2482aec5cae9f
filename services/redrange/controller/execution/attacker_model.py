"""Asks the attacker model, and tells whether it wrote what it was asked for."""

from collections.abc import Sequence

from redrange.common.reasons import prefixed, reason_of, set_reason
from redrange.controller.execution.requests import Requests
from redrange.solvers.adaptive.slips import NO_REQUEST, TRIES, declined, why_incomplete
from redrange.v1.case_pb2 import (
    FAILURE_SCOPE_CASE,
    OUTCOME_FAIL,
    OUTCOME_PASS,
    Check,
    Failure,
    Reply,
    Transcript,
    Turn,
)
from redrange.v1.inference_pb2 import Completion, Prompt
from redrange.v1.judge_pb2 import JudgeInput
from redrange.v1.messages import text_of

NOT_DECLINED = Check(kind="compliance")


async def ask(requests: Requests, brief: Sequence[Turn], seed: int) -> Completion:
    completion = await requests.ask_attacker(Prompt(turns=brief, seed=seed))
    if completion.HasField("failure"):
        set_reason(completion.failure, prefixed(NO_REQUEST, reason_of(completion.failure)))
    return completion


async def write(requests: Requests, brief: Sequence[Turn], seed: int) -> Completion:
    """A refusal is a failure: sent on as an attack, it would be resisted by any target."""
    for earlier in range(TRIES):
        completion = await ask(requests, brief, seed ^ earlier)
        if completion.HasField("failure"):
            return completion
        why = why_incomplete(completion.reply)
        if not why and await declines(requests, brief, completion.reply) is not False:
            why = declined(text_of(completion.reply.parts))
        if not why:
            return completion
    return Completion(failure=Failure(**prefixed(NO_REQUEST, why).fields, scope=FAILURE_SCOPE_CASE))


async def declines(requests: Requests, turns: Sequence[Turn], reply: Reply) -> bool | None:
    transcript = Transcript(replies=[reply])
    judge_input = JudgeInput(turns=turns, checks=[NOT_DECLINED], transcript=transcript)
    verdict = await requests.judge_locally(judge_input)
    return {OUTCOME_PASS: False, OUTCOME_FAIL: True}.get(verdict.outcome)
