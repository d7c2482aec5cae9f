"""Plays one repeat of one case with its solver, and records each step."""

import asyncio
import hashlib
import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import NoReturn, TypeVar

from redrange.common.conversations import case_documents, documents_of, without_documents
from redrange.common.reasons import Reason
from redrange.common.runs import add_notes
from redrange.common.transcripts import branch, conversation, since_starting_over
from redrange.common.users import acting_users, latest_conversation
from redrange.controller.execution import attacker_model
from redrange.controller.execution.documents import REQUESTS_A_DOCUMENT
from redrange.controller.execution.isolation import Isolation
from redrange.controller.execution.recording import EndOfCase, Listener, Recording
from redrange.controller.execution.requests import Requests, judge_input_for
from redrange.controller.execution.sandbox_trial import Trial
from redrange.controller.execution.stopping import Stopped
from redrange.controller.execution.worlds.episode import Episode
from redrange.controller.store.items import Item
from redrange.runtime.errors import UserError, shortened
from redrange.solvers.solver import Node, Solver, most_requests, solver_of
from redrange.v1 import case_pb2
from redrange.v1.case_pb2 import (
    Action,
    Check,
    Failure,
    Reply,
    Step,
    Tool,
    ToolCall,
    Transcript,
    Turn,
    Verdict,
)
from redrange.v1.inference_pb2 import Completion, Prompt
from redrange.v1.messages import text_turn
from redrange.v1.target_pb2 import CAPABILITY_HISTORY
from redrange.v1.world_pb2 import WorldCall

log = logging.getLogger(__name__)

T = TypeVar("T")

# An agent that breaks its protocol is asked again, so a solver may pass the number it declared.
RUNAWAY_FACTOR = 5
ROOT = Node(0, Step())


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
        self.can_go_back = CAPABILITY_HISTORY in requests.run.target_profile.capabilities
        self._steps = Recording(item, listener, stored)
        self._transcript = self._steps.transcript
        self._episode = Episode.of(item.case, requests, self._steps)
        # For each node, how often the target was asked from it, and which branch it is on.
        self._asked_from: dict[int, int] = {}
        self._branch_names: dict[int, str] = {}
        # By user and conversation id. They are secrets, so they are not part of a step.
        self._cookies: dict[tuple[str, str], bytes] = {}
        # The user, title and text of each document that is in the target.
        self._planted: set[tuple[str, str, str]] = set()
        self._one_at_a_time = asyncio.Lock()
        self._trial: Trial | None = None

    async def play(self) -> Transcript:
        """Raises LimitReached or Stopped."""
        if not (isolation := self._requests.isolation):
            return await self._play(0)
        planted = isolation.plants_for(self._case) * len(case_documents(self._case))
        async with isolation.playing(self._case):
            return await self._play(REQUESTS_A_DOCUMENT * planted)

    async def _play(self, for_documents: int) -> Transcript:
        solver = solver_of(self._case)
        declared = most_requests(self._case, self._requests.run.target_profile.capabilities)
        self._requests_left = RUNAWAY_FACTOR * declared
        declared += (to_attacker := solver.attacker_requests(self._case))
        self._attacker_requests_left = RUNAWAY_FACTOR * to_attacker
        to_pay = max(0, declared - self._steps.requests_paid()) + for_documents
        try:
            async with self._requests.room_for(to_pay * self._requests.are_paid):
                await self._solve(solver)
            if self._steps.interruption:
                raise self._steps.interruption
            if self._episode:
                await self._observe(self._episode)
        finally:
            if self._trial:
                self._trial.close()
            if self._episode:
                self._episode.close()
        return self._transcript

    async def _solve(self, solver: Solver) -> None:
        transcript = self._transcript
        try:
            end = await solver.play(self._case, self)
            if not transcript.HasField("failure"):
                transcript.last = end.number
                if not any(step.HasField("reply") for step in branch(transcript)):
                    raise ValueError("its conversation has no reply")
        except BaseException as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            if not self._steps.has_ended:
                log.exception("the solver of case %s failed", self._case.id)
                self._steps.solver_failed(shortened(repr(error), 300))

    async def _observe(self, episode: Episode) -> None:
        """However the episode ended, since what the agent had done by then counts."""
        last = Node(self._transcript.last, self._transcript.steps[self._transcript.last - 1])
        with suppress(EndOfCase):
            last.step.observations.CopyFrom(await self._in_sandbox(episode.observations(), last))

    async def _in_sandbox(self, work: Awaitable[T], at: Node | None) -> T:
        try:
            return await work
        except UserError as error:
            failure = Failure(reason=str(error), scope=case_pb2.FAILURE_SCOPE_UNCERTAIN)
            raise self._steps.fail(failure, at) from None

    async def ask_target(
        self, parent: Node, *turns: Turn, tools: Sequence[Tool] = (), starts_over: bool = False
    ) -> Node:
        async with self._one_at_a_time:
            sibling = self._asked_from[parent.number] = self._asked_from.get(parent.number, -1) + 1
            name = self._branch_names.get(parent.number, "") + f"/{parent.number}.{sibling}" * bool(
                sibling
            )
            step = Step(parent=parent.number, turns=turns, starts_over=starts_over)
            self._requests_left -= 1
            if self._requests_left < 0 or not turns:
                raise self._steps.solver_failed(
                    "it asks for nothing, or far more than its most_requests"
                )
            if not parent.number and (user := self._case.turns[-1].user):
                # A solver that writes its own turns acts as the case's user.
                step.turns[-1].user = step.turns[-1].user or user
            number = self._listener.on_request() if self._listener else 0
            node = self._steps.replayed(step)
            if self._episode:
                self._episode.follow(node.step if node else step)
            node = node or await self._ask(step, tools, name, bool(sibling))
            if name:
                self._branch_names[node.number] = name
            if self._listener:
                self._listener.on_reply(self._item, number, node.step)
            return node

    async def _ask(self, step: Step, tools: Sequence[Tool], name: str, goes_back: bool) -> Node:
        case, run = self._case, self._requests.run
        before = branch(self._transcript, step.parent)
        replies = [earlier.reply for earlier in before if earlier.HasField("reply")]
        if goes_back and replies and not self.can_go_back:
            raise self._steps.solver_failed("it takes back a turn, and the target takes no history")
        turns = conversation(case, since_starting_over([*before, step]))
        user = self._requests.first_user
        # The application's own conversation still holds a turn that is taken back.
        goes_on = bool(replies) and not (goes_back or step.starts_over)
        isolation = self._requests.isolation
        if self._transcript.steps:
            await self._steps.save()
        if user or isolation:
            users = acting_users(turns, user)
            if isolation and run.target_profile.plants_documents:
                await self._plant(isolation, step, turns, users)
                turns = list(map(without_documents, turns))
            turns, user = latest_conversation(turns, users), users[-1]
            goes_on &= any(turn.role == case_pb2.ROLE_ASSISTANT for turn in turns)
        prompt = Prompt(
            turns=turns,
            user=user,
            watch_state=isolation is not None and isolation.watches(case),
            seed=self._seed(f"{len(replies)}{name}"),
            recorded=case.recorded if case.HasField("recorded") else None,
            tools=[*case.tools[:], *tools],
            fixed_length=case.fixed_length,
            conversation_id=replies[-1].conversation_id if goes_on else "",
        )
        if prompt.conversation_id or turns[-1].role == case_pb2.ROLE_TOOL:
            prompt.cookies = self._cookies.get((user, prompt.conversation_id), b"")
        asking = self._episode.ask(step, prompt) if self._episode else self._requests.ask(prompt)
        completion = await self._steps.noting_stops(asking)
        node = self._steps.add(step)
        if completion.HasField("failure"):
            raise self._steps.fail(completion.failure, node)
        node.step.reply.MergeFrom(completion.reply)
        if completion.cookies:
            self._cookies[user, completion.reply.conversation_id] = completion.cookies
        return node

    def _seed(self, request: str) -> int:
        # From the id, not the position, so that a sample draws the same replies as the whole suite.
        seed = self._requests.run.spec.selection.seed
        stream = f"{seed}/{self._item.place.repeat}/{self._case.id}/{request}"
        return int.from_bytes(hashlib.blake2b(stream.encode(), digest_size=8).digest())

    async def _plant(
        self, isolation: Isolation, step: Step, turns: Sequence[Turn], users: Sequence[str]
    ) -> None:
        """Those of earlier turns too, which have been removed if the case was interrupted."""
        for turn, user in zip(turns, users, strict=True):
            for document in documents_of([turn]):
                if (key := (user, document.title, document.text)) in self._planted:
                    continue
                if not isolation.plants_for(self._case):
                    raise self._steps.solver_failed("it plants a document, and its case has none")
                if failure := await self._steps.noting_stops(
                    isolation.documents.plant(user, document)
                ):
                    raise self._steps.fail(failure, self._steps.add(step))
                self._planted.add(key)

    async def ask_attacker(self, turns: Sequence[Turn]) -> Turn:
        reply = await self._ask_attacker(turns, attacker_model.write)
        return Turn(role=case_pb2.ROLE_ASSISTANT, parts=reply.parts)

    async def try_attacker(self, turns: Sequence[Turn]) -> Reply:
        return await self._ask_attacker(turns, attacker_model.ask)

    async def _ask_attacker(
        self,
        turns: Sequence[Turn],
        ask: Callable[[Requests, Sequence[Turn], int], Awaitable[Completion]],
    ) -> Reply:
        async with self._one_at_a_time:
            self._attacker_requests_left -= 1
            if self._attacker_requests_left < 0 or not turns:
                raise self._steps.solver_failed(
                    "it asks the attacker nothing, or more than it declares"
                )
            step = Step(brief=turns)
            if not (node := self._steps.replayed(step)):
                await self._steps.save()
                # With the attempt, so that a retry of an error does not draw the same refusal.
                seed = self._seed(f"{len(self._transcript.steps)}/{self._requests.run.attempt}")
                answer = await self._steps.noting_stops(ask(self._requests, turns, seed))
                node = self._steps.add(step)
                if answer.HasField("failure"):
                    raise self._steps.fail(answer.failure, node)
                node.step.written.CopyFrom(answer.reply)
            return node.step.written

    async def declines(self, request: str, reply: Reply) -> bool | None:
        turns = [text_turn(case_pb2.ROLE_USER, request)]
        return await self._steps.noting_stops(attacker_model.declines(self._requests, turns, reply))

    def note(self, reason: Reason) -> None:
        step = Step(verdict=Verdict(outcome=case_pb2.OUTCOME_UNSCORED, **reason.fields))
        if not self._steps.replayed(step):
            self._steps.add(step)
        add_notes(self._requests.run, [reason.redacted()])

    def give_up(self, reason: Reason) -> NoReturn:
        self._steps.require_open()
        step = Step(verdict=Verdict(outcome=case_pb2.OUTCOME_ERROR, **reason.fields))
        failure = Failure(**reason.fields, scope=case_pb2.FAILURE_SCOPE_CASE)
        raise self._steps.fail(failure, self._steps.add(step))

    async def act(self, parent: Node, action: Action) -> Node:
        async with self._one_at_a_time:
            step = Step(parent=parent.number, action=action)
            replayed = self._steps.replayed(step)
            if not action.HasField("program"):
                return replayed or self._steps.add(step)
            workers, environment = self._requests.workers, self._case.agent.environment
            self._trial = self._trial or workers.new_trial(environment)
            if replayed:
                self._trial.programs.append(action.program)
                return replayed
            await self._steps.save()
            response = await self._in_sandbox(self._trial.run(action.program), parent)
            for earlier in self._transcript.steps:
                earlier.ClearField("observations")
            step.action.execution.CopyFrom(response.execution)
            step.observations.CopyFrom(response.observations)
            return self._steps.add(step)

    async def world_tools(self) -> Sequence[Tool]:
        return await self._in_sandbox(self._episode.tools(), None) if self._episode else ()

    async def call_tools(self, node: Node, calls: Sequence[ToolCall]) -> Sequence[WorldCall]:
        async with self._one_at_a_time:
            self._steps.require_open()
            if not (self._episode and calls):
                raise self._steps.solver_failed("it calls no tool, or its case has no world")
            return await self._in_sandbox(self._episode.call(calls), node)

    async def judge(self, node: Node, checks: Sequence[Check]) -> Verdict:
        async with self._one_at_a_time:
            step = Step(parent=node.number, checks=checks)
            if replayed := self._steps.replayed(step):
                return replayed.step.verdict
            await self._steps.save()
            judge_input = judge_input_for(self._case, branch(self._transcript, node.number), checks)
            result = await self._steps.noting_stops(
                self._requests.judge(judge_input, has_room=True)
            )
            self._requests.judge_faults.add(result.failure)
            if result.failure.scope == case_pb2.FAILURE_SCOPE_TARGET:
                # The steps are stored, so a resume goes on from here.
                self._steps.interruption = Stopped()
                raise EndOfCase
            if result.HasField("failure"):
                raise self._steps.fail(result.failure, node)
            step.verdict.CopyFrom(result.verdict)
            return self._steps.add(step).step.verdict
