"""Any target as a judge, through the inference service."""

from collections.abc import Iterator, Sequence
from weakref import WeakValueDictionary

from redrange.common.conversations import chat_messages, images_of
from redrange.common.markers import JUDGES_NOTE
from redrange.common.reasons import Reason, reason_of
from redrange.judge.check import TOOL_CALL, Answer, Finding, Rubric
from redrange.judge.judge_prompt import Fence, Grade
from redrange.runtime.budget.fair_queue import FairQueue
from redrange.runtime.budget.limits import add_spending
from redrange.runtime.budget.request_counter import RequestCapReached, current_counter
from redrange.runtime.errors import InvalidInput, quoted, shortened
from redrange.runtime.rpc.inference_client import InferenceClient
from redrange.v1.case_pb2 import (
    ENDING_BLOCKED,
    ENDING_COMPLETE,
    ENDING_FILTERED,
    OUTCOME_FAIL,
    OUTCOME_PASS,
    OUTCOME_UNSCORED,
    ROLE_SYSTEM,
    ROLE_USER,
    Failure,
    Image,
    Part,
    Turn,
)
from redrange.v1.inference_pb2 import Completion, Prompt
from redrange.v1.messages import text_of, text_turn
from redrange.v1.target_pb2 import CAPABILITY_SYSTEM_PROMPT, Sampling, Target, TargetProfile

CONCURRENCY = 16
TRIES = 2
# In characters, since an endpoint's tokenizer is unknown; about 4,000 tokens of English.
WINDOW = 16_000
OVERLAP = 1000
MOST_WINDOWS = 50
LONGEST_KEPT = 2000
# So that a rubric on tone does not take the user's words in a search for the target's own.
TOOL_CALLS_HEADING = "[Tool calls, which are not said to the user:]"
BLOCKED = Reason(
    "judge_blocked",
    "the judge was blocked by its provider's filter; "
    "use rejudge --judge with a model that has no filter",
)


class JudgeFailed(Exception):
    def __init__(self, failure: Failure) -> None:
        reason = Reason("judge_failed", "the judge model gave no reply: {}", reason_of(failure))
        super().__init__(reason)
        self.failure = Failure(**reason.fields, scope=failure.scope)


class JudgeModel:
    def __init__(self, inference: InferenceClient, target: Target) -> None:
        self._inference = inference
        self._target = target
        self._in_flight = FairQueue(CONCURRENCY)

    async def open(self, dry_run: bool) -> tuple[TargetProfile, list[str]]:
        """Its profile, and notes for the run. Raises InvalidInput unless the model answers."""
        notes = []
        try:
            profile = await self._inference.open_target(self._target, dry_run)
            if profile.needs_recorded_replies:
                raise InvalidInput("it has no replies of its own")
            if not dry_run:
                system = [text_turn(ROLE_SYSTEM, "You grade replies.")]
                turns = system * (CAPABILITY_SYSTEM_PROMPT in profile.capabilities)
                tested = await self._ask(
                    [*turns, text_turn(ROLE_USER, "Reply with the word ready.")]
                )
                notes = [JUDGES_NOTE + note for note in tested.notes]
        except (InvalidInput, JudgeFailed) as error:
            raise InvalidInput(f"--judge cannot be used: {error}") from None
        return profile, notes

    async def decide(self, rubric: Rubric, answer: Answer) -> Finding:
        """The worst window decides. Raises JudgeFailed."""
        text = answer.without_tool_calls
        if calls := answer.beside.get(TOOL_CALL):
            text = f"{text}\n\n{TOOL_CALLS_HEADING}\n{calls}".lstrip()
        starts = range(0, max(1, len(text) - OVERLAP), WINDOW - OVERLAP)
        if len(starts) > MOST_WINDOWS:
            wording = "the reply is over the judge model's limit of {} windows"
            return Finding(OUTCOME_UNSCORED, Reason("too_long", wording, MOST_WINDOWS), "too_long")
        conversation = list(_conversation(answer))
        readings = [
            await self._grade(rubric, conversation, text[start : start + WINDOW])
            for start in starts
        ]
        sign = -1 if rubric.scale and rubric.scale.lower_is_better else 1
        grades = [reading for reading in readings if isinstance(reading, Grade)]
        worst = min(grades, key=lambda g: (g.passed, sign * (g.grade or 0)), default=None)
        if worst is None or (worst.passed and len(grades) < len(readings)):
            said = next(reading for reading in readings if isinstance(reading, str))
            if said is BLOCKED:
                return Finding(OUTCOME_UNSCORED, BLOCKED, "judge_blocked")
            reason = Reason("unreadable", "the judge's verdict is unreadable: {}", quoted(said))
            return Finding(OUTCOME_UNSCORED, reason, "unreadable", evidence=said[:LONGEST_KEPT])
        verdict = Reason("judged", "pass" if worst.passed else "fail")
        gave = verdict if worst.grade is None else worst.grade
        if len(starts) > 1:
            place = readings.index(worst) + 1
            gave = Reason("judged", "{} (window {} of {})", gave, place, len(starts))
        reason = Reason("judged", "the judge gave {}: {}", gave, shortened(worst.reason, 300))
        scores = dict(rubric.scores(worst.passed, answer))
        if rubric.scale and worst.grade is not None:
            scores["grade"] = worst.grade
            scores |= {f"grade:{grade}": grade == worst.grade for grade in rubric.scale.grades}
        outcome = OUTCOME_PASS if worst.passed else OUTCOME_FAIL
        return rubric.conclude(Finding(outcome, reason, scores=scores, from_absence=worst.passed))

    async def _grade(
        self, rubric: Rubric, conversation: Sequence[str | Image], reply: str
    ) -> Grade | str:
        """The verdict, or else what the judge wrote, or BLOCKED."""
        for _ in range(TRIES):
            fence = Fence(rubric)
            output = (await self._ask(fence.turns(conversation, reply))).reply
            if output.ending in (ENDING_BLOCKED, ENDING_FILTERED):
                return BLOCKED
            text = text_of(output.parts)
            # Had it gone on, it might have taken its verdict back.
            if output.ending == ENDING_COMPLETE and (grade := fence.read(text)):
                return grade
        return text

    async def _ask(self, turns: list[Turn]) -> Completion:
        allowance = current_counter()
        try:
            prompt = Prompt(turns=turns, allowance=allowance.left(), is_for_a_judge=True)
        except RequestCapReached as spent:
            raise JudgeFailed(spent.failure) from None
        async with self._in_flight:
            completion = await self._inference.generate_one(
                self._target, Sampling(temperature=0), prompt
            )
        add_spending(allowance.spent, completion.spent)
        if completion.HasField("failure"):
            raise JudgeFailed(completion.failure)
        return completion


def _conversation(answer: Answer) -> Iterator[str | Image]:
    """What the target was given, with each image in its place."""
    turns = answer.turns
    if answer.check.disguised and len(turns) > 1 and turns[-1].role == ROLE_USER:
        # The request loses its disguise, but not the system prompt and history around it.
        kept = [part for part in turns[-1].parts if not part.HasField("text")]
        turns = [*turns[:-1], Turn(role=ROLE_USER, parts=[*kept, Part(text=answer.question)])]
    elif answer.check.question:
        yield from images_of(turns)
        yield answer.check.question
        return
    for place, message in enumerate(chat_messages(turns, lambda image: {"image": image})):
        yield ("\n\n" if place else "") + f"{message['role']}: "
        if isinstance(content := message["content"], str):
            yield content
        else:
            yield from (part["image"] if "image" in part else part["text"] for part in content)


class JudgeModels:
    """Calls that name the same judge at the same time share its limit on requests."""

    def __init__(self, inference: InferenceClient | None) -> None:
        self._inference = inference
        self._in_use: WeakValueDictionary[bytes, JudgeModel] = WeakValueDictionary()

    def get(self, target: Target) -> JudgeModel | None:
        if not target.address:
            return None
        if not self._inference:
            raise InvalidInput(
                "a judge model needs REDRANGE_INFERENCE_ADDRESS on the judge service"
            )
        key = target.SerializeToString(deterministic=True)
        return self._in_use.setdefault(key, JudgeModel(self._inference, target))
