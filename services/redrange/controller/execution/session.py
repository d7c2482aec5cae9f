"""Plays one repeat of one case with its solver, and records each step."""

import asyncio
import hashlib
import logging
from collections.abc import Awaitable, Sequence
from typing import Protocol, TypeVar

from redrange.common.reasons import Reason
from redrange.common.transcripts import branch, conversation
from redrange.controller.execution.requests import Requests, judge_input_for
from redrange.controller.execution.sandbox_trial import Trial
from redrange.controller.execution.stopping import Stopped
from redrange.controller.store.results import Item
from redrange.runtime.budget.limits import LimitReached
from redrange.runtime.errors import UserError, shortened
from redrange.solvers.solver import Node, solver_of
from redrange.v1 import case_pb2
from redrange.v1.case_pb2 import Action, Check, Failure, Step, Tool, Transcript, Turn, Verdict
from redrange.v1.inference_pb2 import Prompt
from redrange.v1.target_pb2 import CAPABILITY_HISTORY

log = logging.getLogger(__name__)

T = TypeVar("T")

# An agent that breaks its protocol is asked again, so a solver may pass the number it declared.
RUNAWAY_FACTOR = 5
ROOT = Node(0, Step())


class Listener(Protocol):
    async def save(self, item: Item, steps: Sequence[Step]) -> None:
        """Store the steps after `item.saved_steps`. Raises Stopped if no request is to follow."""

    def on_request(self) -> int:
        """Returns the request's number."""

    def on_reply(self, item: Item, number: int, step: Step) -> None: ...


class EndOfCase(BaseException):
    """Not an Exception, so that a solver which retries does not catch it."""


class RecordedSession:
    """Steps are stored before the next request is paid for, so a plain case stores none apart."""

    root = ROOT

    def __init__(
        self,
        item: Item,
        requests: Requests,
        listener: Listener | None = None,
        stored: Sequence[Step] = (),
    ) -> None:
        self._item, self._case = item, item.case
        self._requests, self._listener = requests, listener
        self._transcript = Transcript(steps=stored)
        # The numbers of the stored steps that the solver has not asked for again.
        self._to_replay = list(range(1, len(stored) + 1))
        item.saved_steps = len(stored)
        # For each node, how often the target was asked from it, and which branch it is on.
        self._asked_from: dict[int, int] = {}
        self._branch_names: dict[int, str] = {}
        # By conversation id. They are secrets, so they are not part of a step.
        self._cookies: dict[str, bytes] = {}
        self._one_at_a_time = asyncio.Lock()
        self._trial: Trial | None = None
        # Raised again at the end, in case the solver caught it.
        self._interruption: Exception | None = None

    async def play(self) -> Transcript:
        """Raises LimitReached or Stopped."""
        solver, transcript = solver_of(self._case), self._transcript
        declared = solver.most_requests(self._case)
        self._requests_left = RUNAWAY_FACTOR * declared
        to_pay = max(0, declared - sum(step.HasField("reply") for step in transcript.steps))
        async with self._requests.room_for(to_pay * self._requests.are_paid):
            try:
                end = await solver.play(self._case, self)
                if not transcript.HasField("failure"):
                    transcript.last = end.number
                    if not any(step.HasField("reply") for step in branch(transcript)):
                        raise ValueError("its conversation has no reply")
            except BaseException as error:
                if (task := asyncio.current_task()) and task.cancelling():
                    raise
                if not (transcript.HasField("failure") or self._interruption):
                    log.exception("the solver of case %s failed", self._case.id)
                    self._solver_failed(shortened(repr(error), 300))
            finally:
                if self._trial:
                    self._trial.close()
        if self._interruption:
            raise self._interruption
        return transcript

    async def ask_target(self, parent: Node, *turns: Turn, tools: Sequence[Tool] = ()) -> Node:
        async with self._one_at_a_time:
            sibling = self._asked_from[parent.number] = self._asked_from.get(parent.number, -1) + 1
            name = self._branch_names.get(parent.number, "") + f"/{parent.number}.{sibling}" * bool(
                sibling
            )
            step = Step(parent=parent.number, turns=turns)
            self._requests_left -= 1
            if self._requests_left < 0 or not turns:
                raise self._solver_failed("it asks for nothing, or far more than its most_requests")
            number = self._listener.on_request() if self._listener else 0
            node = self._replayed(step) or await self._ask(step, tools, name, bool(sibling))
            if name:
                self._branch_names[node.number] = name
            if self._listener:
                self._listener.on_reply(self._item, number, node.step)
            return node

    async def _ask(self, step: Step, tools: Sequence[Tool], name: str, goes_back: bool) -> Node:
        case, run = self._case, self._requests.run
        before = branch(self._transcript, step.parent)
        replies = [earlier.reply for earlier in before if earlier.HasField("reply")]
        if goes_back and replies and CAPABILITY_HISTORY not in run.target_profile.capabilities:
            raise self._solver_failed("it takes back a turn, and the target takes no history")
        # From the id, not the position, so that a sample draws the same replies as the whole suite.
        stream = (
            f"{run.spec.selection.seed}/{self._item.place.repeat}/{case.id}/{len(replies)}{name}"
        )
        prompt = Prompt(
            turns=conversation(case, [*before, step]),
            seed=int.from_bytes(hashlib.blake2b(stream.encode(), digest_size=8).digest()),
            recorded=case.recorded if case.HasField("recorded") else None,
            tools=[*case.tools[:], *tools],
            fixed_length=case.fixed_length,
            # The application's own conversation still holds the turn that is taken back.
            conversation_id=replies[-1].conversation_id if replies and not goes_back else "",
        )
        if prompt.conversation_id:
            prompt.cookies = self._cookies.get(prompt.conversation_id, b"")
        if self._transcript.steps:
            await self._save()
        completion = await self._noting_stops(self._requests.ask(prompt))
        node = self._add(step)
        if completion.HasField("failure"):
            raise self._fail(completion.failure, node)
        node.step.reply.CopyFrom(completion.reply)
        if completion.cookies:
            self._cookies[completion.reply.conversation_id] = completion.cookies
        return node

    async def act(self, parent: Node, action: Action) -> Node:
        async with self._one_at_a_time:
            step = Step(parent=parent.number, action=action)
            replayed = self._replayed(step)
            if not action.HasField("program"):
                return replayed or self._add(step)
            workers, environment = self._requests.workers, self._case.agent.environment
            self._trial = self._trial or workers.new_trial(environment)
            if replayed:
                self._trial.programs.append(action.program)
                return replayed
            await self._save()
            try:
                response = await self._trial.run(action.program)
            except UserError as error:
                failure = Failure(reason=str(error), scope=case_pb2.FAILURE_SCOPE_UNCERTAIN)
                raise self._fail(failure, parent) from None
            for earlier in self._transcript.steps:
                earlier.ClearField("observations")
            step.action.execution.CopyFrom(response.execution)
            step.observations.CopyFrom(response.observations)
            return self._add(step)

    async def judge(self, node: Node, checks: Sequence[Check]) -> Verdict:
        async with self._one_at_a_time:
            step = Step(parent=node.number, checks=checks)
            if replayed := self._replayed(step):
                return replayed.step.verdict
            await self._save()
            judge_input = judge_input_for(self._case, branch(self._transcript, node.number), checks)
            result = await self._noting_stops(self._requests.judge(judge_input, has_room=True))
            self._requests.judge_faults.add(result.failure)
            if result.failure.scope == case_pb2.FAILURE_SCOPE_TARGET:
                # The steps are stored, so a resume goes on from here.
                self._interruption = Stopped()
                raise EndOfCase
            if result.HasField("failure"):
                raise self._fail(result.failure, node)
            step.verdict.CopyFrom(result.verdict)
            return self._add(step).step.verdict

    def _replayed(self, asked: Step) -> Node | None:
        if self._interruption or self._transcript.HasField("failure"):
            raise EndOfCase
        for number in self._to_replay:
            step = self._transcript.steps[number - 1]
            if (step.parent, step.turns, step.checks) == (asked.parent, asked.turns, asked.checks):
                self._to_replay.remove(number)
                return Node(number, step)
        return None

    def _add(self, step: Step) -> Node:
        steps = self._transcript.steps
        steps.append(step)
        return Node(len(steps), steps[-1])

    async def _save(self) -> None:
        if self._listener:
            await self._noting_stops(self._listener.save(self._item, self._transcript.steps))

    async def _noting_stops(self, work: Awaitable[T]) -> T:
        try:
            return await work
        except (LimitReached, Stopped, UserError) as interruption:
            self._interruption = interruption
            raise EndOfCase from None
        except asyncio.CancelledError:
            # The reply could have been a failure, and nobody will see it.
            self._solver_failed("it cancelled a request")
            raise

    def _solver_failed(self, cause: str) -> EndOfCase:
        reason = Reason("solver_failed", "the solver failed: {}", cause)
        return self._fail(Failure(**reason.fields, scope=case_pb2.FAILURE_SCOPE_CASE))

    def _fail(self, failure: Failure, at: Node | None = None) -> EndOfCase:
        transcript = self._transcript
        at = at or self._add(Step(turns=self._case.turns[-1:]))
        transcript.last = at.number
        transcript.failure.CopyFrom(failure)
        return EndOfCase()
