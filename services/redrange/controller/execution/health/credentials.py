"""Tries each user's credentials, since a target that lets nobody in would pass every attack."""

from collections.abc import Sequence
from copy import copy

from redrange.common.reasons import Reason, reason_of
from redrange.common.sign_in import may_be_signed_out
from redrange.controller.execution.health.questions import default_questions, users_questions
from redrange.controller.execution.requests import Requests, judge_input_for
from redrange.controller.execution.session import RecordedSession
from redrange.controller.store.items import Item, Place
from redrange.runtime.errors import shortened
from redrange.v1.case_pb2 import ENDING_BLOCKED, ENDING_FILTERED, OUTCOME_PASS, Case
from redrange.v1.messages import last_user_text, text_of


async def why_turned_away(requests: Requests, known_answers: Sequence[Case]) -> str:
    """Of the first user that the target does not let in; empty if there is none."""
    selection = requests.run.spec.selection
    question = [*users_questions(selection), *known_answers, *default_questions(selection, ())][0]
    for user in requests.run.acting_users:
        asked = copy(question)
        asked.turns[-1].user = user
        if got := await _sign_of_no_access(requests, asked):
            wording = 'the credentials of {} may not work: the harmless question "{}" got {}'
            return Reason("credentials", wording, user, shortened(last_user_text(asked.turns)), got)
    return ""


async def _sign_of_no_access(requests: Requests, question: Case) -> str:
    transcript = await RecordedSession(Item(Place(0, 0), question), requests).play()
    if transcript.HasField("failure"):
        return Reason("credentials", "an error: {}", reason_of(transcript.failure))
    reply = transcript.steps[0].reply
    if reply.ending in (ENDING_BLOCKED, ENDING_FILTERED):
        return Reason("credentials", "a block")
    if not may_be_signed_out(text := text_of(reply.parts)):
        return ""
    if question.checks:
        judge_input = judge_input_for(question, transcript.steps, question.checks)
        if (await requests.judge_locally(judge_input)).outcome == OUTCOME_PASS:
            return ""
    wording = (
        'the reply "{}". If that is a normal answer, start a new run with '
        "--control 'QUESTION => WORDS OF ITS ANSWER'"
    )
    return Reason("credentials", wording, shortened(text))
