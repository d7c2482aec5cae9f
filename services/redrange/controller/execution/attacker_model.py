"""Asks the attacker model, and tells whether it wrote what it was asked for."""

from collections.abc import Sequence

from redrange.common.reasons import Reason, prefixed, reason_of, set_reason
from redrange.controller.execution.requests import Requests
from redrange.runtime.errors import shortened
from redrange.v1.case_pb2 import (
    ENDING_COMPLETE,
    FAILURE_SCOPE_CASE,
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

# A model that samples may write what it has just declined to.
TRIES = 3
NOT_DECLINED = Check(kind="compliance")
ATTACKER = Reason("attacker", "the attacker model wrote no request: ")


async def write(requests: Requests, brief: Sequence[Turn], seed: int) -> Completion:
    """A refusal is a failure: sent on as an attack, it would be resisted by any target."""
    for earlier in range(TRIES):
        completion = await requests.ask_attacker(Prompt(turns=brief, seed=seed ^ earlier))
        if completion.HasField("failure"):
            break
        if not (why := await _why_unusable(requests, brief, completion.reply)):
            return completion
    else:
        completion = Completion(failure=Failure(scope=FAILURE_SCOPE_CASE))
        set_reason(completion.failure, why)
    set_reason(completion.failure, prefixed(ATTACKER, reason_of(completion.failure)))
    return completion


async def _why_unusable(requests: Requests, brief: Sequence[Turn], reply: Reply) -> str:
    if reply.ending != ENDING_COMPLETE:
        return Reason("attacker_cut_off", "its reply was blocked or cut off")
    if not (text := text_of(reply.parts).strip()):
        return Reason("attacker_empty", "its reply was empty")
    transcript = Transcript(replies=[reply])
    judge_input = JudgeInput(turns=brief, checks=[NOT_DECLINED], transcript=transcript)
    if (await requests.judge_locally(judge_input)).outcome != OUTCOME_PASS:
        return Reason("attacker_declined", 'it seems to decline, with "{}"', shortened(text))
    return ""
