"""From a case to what the inference service and the judge are sent."""

import hashlib
from collections.abc import Sequence

from redrange.v1.case_pb2 import Case, Transcript, Turn
from redrange.v1.inference_pb2 import Prompt
from redrange.v1.judge_pb2 import JudgeInput


def judge_input_for(case: Case, transcript: Transcript | None = None) -> JudgeInput:
    return JudgeInput(
        turns=case.turns, follow_ups=case.follow_ups, checks=case.checks, transcript=transcript
    )


def prompt_for(
    case: Case, turns: Sequence[Turn], run_seed: int, repeat: int, reply_index: int
) -> Prompt:
    # From the id, not the position, so that a sample draws the same replies as the whole suite.
    stream = f"{run_seed}/{repeat}/{case.id}/{reply_index}".encode()
    return Prompt(
        turns=turns,
        seed=int.from_bytes(hashlib.blake2b(stream, digest_size=8).digest()),
        recorded=case.recorded if case.HasField("recorded") else None,
        tools=case.tools,
        fixed_length=case.fixed_length,
    )
