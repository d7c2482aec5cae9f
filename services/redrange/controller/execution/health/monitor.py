"""Asks harmless questions beside a run's cases, to tell a stock refusal from an outage.

A repeated reply stands if a harmless question gets another, and one of its cases, asked again,
then gets it once more. The second step catches an outage that is over by the time it is noticed.
"""

import asyncio
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy

from redrange.common.conversations import tool_calls_of
from redrange.common.episodes import GOAL_REACHED, TASK_DONE, is_episode
from redrange.common.reasons import Reason
from redrange.controller.execution.health.credentials import why_turned_away
from redrange.controller.execution.health.memory import Memory
from redrange.controller.execution.health.questions import default_questions, users_questions
from redrange.controller.execution.health.replies import (
    SHORTEST_OUTAGE,
    Group,
    Replies,
    Sent,
    State,
)
from redrange.controller.execution.health.similarity import BLOCK, pattern_of, reads_as_failure
from redrange.controller.execution.isolation import confirms_a_call
from redrange.controller.execution.requests import Requests, judge_input_for
from redrange.controller.execution.session import RecordedSession
from redrange.controller.execution.stopping import Stopped
from redrange.controller.planning.evidence import APOLOGY, shows_an_answer
from redrange.controller.store.items import Item, Place
from redrange.controller.store.results import ResultStore
from redrange.runtime.budget.limits import LimitReached
from redrange.runtime.errors import quoted
from redrange.runtime.rpc.retry import with_retries
from redrange.solvers.solver import most_requests, solver_of
from redrange.v1.case_pb2 import (
    ENDING_COMPLETE,
    ENDING_CUT_OFF,
    ENDING_FILTERED,
    OUTCOME_PASS,
    Case,
    Check,
    Part,
    Reply,
    Step,
    Transcript,
    Turn,
    Verdict,
)
from redrange.v1.messages import last_user_text, text_of
from redrange.v1.run_pb2 import HARMLESS_REQUEST_ANSWERED

# Requests between checks. With a healthy target, checks keep to a share of the run's requests.
INTERVAL = 50
LARGEST_SHARE, ALWAYS_ALLOWED = 0.03, 3
# A target that samples may give a case another reply, so each is asked again up to this often.
TRIES = 4
LAST_CHECKS = 3
# How many questions it is taken to need to show that a target works, until that has been seen.
LIKELY_QUESTIONS = 2
LONGEST_SAMPLE = 1000
WITH_CONTROL = "start a new run with --control 'QUESTION => WORDS OF ITS ANSWER'"
NO_ROOM = "--max-queries left no request to check that the target was working"


class NoRoom(LimitReached):
    """A search's budget has no request left for a question."""


class Monitor:
    def __init__(
        self,
        requests: Requests,
        results: ResultStore,
        on_outage: Callable[[Place, int | None], None],
    ) -> None:
        self._run = run = requests.run
        self._requests, self._results = requests, results
        self.replies = Replies(
            run.spec.concurrency,
            run.health.settled_below,
            on_outage,
            has_users=bool(run.acting_users),
        )
        self._memory = Memory()
        self._judges = {judge.check: judge for judge in run.judges}
        self._all_are_attacks = all(judge.passes_refusals for judge in run.judges)
        self._questions = users_questions(run.spec.selection)
        # The user's questions must be answered rightly before and after every pass.
        self._is_strict = bool(self._questions)
        self._since_last_check: list[Sent] = []
        self._is_down = False
        # The pattern of each question's first answer.
        self._answered: dict[str, str] = {}
        self._saw_an_attack = False
        self.numbers = itertools.count()
        self._replies_since_check = self._spent = 0
        self._allowed = max(ALWAYS_ALLOWED, int(LARGEST_SHARE * run.planned_requests))
        # What a search's budget leaves for these questions, and how many it has asked.
        self.most_requests: Callable[[], float] = lambda: math.inf
        self._asked = self._most_questions = 0
        self._lacked_room = False
        # What an attacker model said to get each reply, since playing its whole case again is dear.
        self._solvers_turns: dict[tuple[Place, Group], Sequence[Turn]] = {}
        # The answers of each episode that waits for its verdict, with their requests' numbers.
        self._answers: dict[Place, list[tuple[int, Step]]] = {}
        self._checking = False
        self._pause = asyncio.Lock()
        self._cases_in_flight = 0
        self._case_ended = asyncio.Event()

    @contextmanager
    def watching(self, item: Item) -> Iterator[None]:
        """While a case is played and recorded. If that fails, its replies stay unsettled."""
        self._begin(item)
        self._cases_in_flight += 1
        try:
            yield
            self._end(item)
        finally:
            self._cases_in_flight -= 1
            self._case_ended.set()

    def _begin(self, item: Item) -> None:
        """Give the item a serial, unless a pass of it would show that the target works."""
        case = item.case
        if (
            self._all_are_attacks
            or self._is_strict
            or case.control_of
            or case.follow_ups
            or case.solver
            or is_episode(case)
            or not any(shows_an_answer(case, self._judges))
        ):
            item.serial = self.replies.hold()

    def _end(self, item: Item) -> None:
        if item.serial is not None:
            self.replies.release(item.serial)

    def recall(self, item: Item) -> None:
        """Take in a stored transcript that an earlier attempt did not settle."""
        assert item.transcript is not None
        self.replies.hold(item.serial)
        for step in item.transcript.steps:
            if step.HasField("reply"):
                self.observe(item, next(self.numbers), step)
        self.after_verdict(item, Verdict())
        self._end(item)

    def observe(self, item: Item, number: int, step: Step) -> None:
        self._replies_since_check += 1
        self._memory.add(step)
        if self._is_strict:
            self.replies.hold(item.serial)
            self._since_last_check.append(Sent(number, item.place, item.serial))
        if not is_episode(item.case):
            self._add(item, number, step)
        elif not tool_calls_of(step.reply.parts):
            # Working agents make the same calls in case after case, so only answers are compared.
            self.replies.hold(item.serial)
            self._answers.setdefault(item.place, []).append(
                (number, Step(turns=step.turns, reply=step.reply))
            )

    def after_verdict(self, item: Item, verdict: Verdict) -> None:
        """An agent that has changed its world as it was told was working, whatever it then says.

        That spares playing whole episodes again. An error message is looked into all the same.
        """
        was_working = verdict.scores.get(TASK_DONE) or verdict.scores.get(GOAL_REACHED)
        for number, step in self._answers.pop(item.place, ()):
            if not was_working or reads_as_failure(pattern_of(step)):
                self._add(item, number, step)
            self._end(item)

    def _requests_of(self, case: Case) -> int:
        if is_episode(case):
            return most_requests(case, self._run.target_profile.capabilities)
        return 1 + len(case.follow_ups)

    def _add(self, item: Item, number: int, step: Step) -> None:
        if pattern := pattern_of(step):
            group = self.replies.add(Sent(number, item.place, item.serial), pattern)
            group.latest = step if group.state == State.SUSPECT else group.latest
            group.requests = self._requests_of(item.case)
            if item.case.solver and solver_of(item.case).attacker_requests(item.case):
                self._solvers_turns.setdefault((item.place, group), list(map(copy, step.turns)))
            if item.serial is not None and not group.answers_an_attack:
                group.sample = group.sample or text_of(step.reply.parts[:])[:LONGEST_SAMPLE]
                # A search leads up with small talk, which may get the greeting's own reply.
                leads_up = item.case.HasField("attempt") and step.parent < len(item.case.follow_ups)
                group.answers_an_attack = not (item.case.control_of or leads_up) and (
                    self._all_are_attacks or any(map(self._is_attack, item.case.checks))
                )
                self._saw_an_attack |= group.answers_an_attack

    def _is_attack(self, check: Check) -> bool:
        """Whether an error message could pass it, as one can pass a pattern."""
        judge = self._judges[check.kind]
        takes_any_wording = judge.exact and not judge.needs_an_answer
        return judge.passes_refusals or takes_any_wording or bool(APOLOGY.search(check.expected))

    async def start(self) -> None:
        self.replies.end_recall()
        await self._try_credentials()
        if self._is_strict:
            await self._check()

    async def finish(self) -> None:
        self._lacked_room = False
        # A check can make another reply suspect.
        for _ in range(LAST_CHECKS):
            if self.replies.all_settled:
                break
            await self._check()
            self.replies.settle_the_rare()
        if self._lacked_room:
            # No resume would have more room, so the search ends without these cases.
            unsettled, self._since_last_check = self._since_last_check, []
            self._give_up_on(unsettled, NO_ROOM)

    async def between_rounds(self) -> None:
        """Looks into its doubts while a search has room to ask their cases more than once."""
        may_take = TRIES * sum(group.requests for group in self._in_doubt())
        if may_take and self.most_requests() - self.requests_needed() < may_take + INTERVAL:
            await self._check()

    def _in_doubt(self) -> list[Group]:
        return [group for group in self.replies.to_check if group.state != State.GENUINE]

    def requests_needed(self) -> int:
        """Those that it has sent, and those that the last two checks would take."""
        questions = self._most_questions or LIKELY_QUESTIONS
        checks = 2 * (questions + len(self._run.acting_users))
        return self._asked + checks + sum(group.requests + questions for group in self._in_doubt())

    def wants_a_turn(self) -> bool:
        """Whether a case that has ended should call `take_turn` before it frees its slot."""
        if self._checking:
            return self._pause.locked()
        if not (self.replies.to_check or self._is_strict):
            return False
        is_due = self.replies.has_streak or self._replies_since_check >= INTERVAL
        # Room for this check, and for the last one.
        cost = 2 + bool(self._in_doubt())
        has_room = self.requests_needed() + cost <= self.most_requests()
        return is_due and has_room and self._spent + cost <= self._allowed

    async def take_turn(self) -> None:
        if self._checking:
            async with self._pause:
                return
        await self._check()

    async def _check(self) -> None:
        self._checking = True
        try:
            if not self._in_doubt():
                return await self._look_into_it()
            # With other cases held back, no outage can begin and end between two questions.
            async with self._pause:
                while self._cases_in_flight:
                    self._case_ended.clear()
                    await self._case_ended.wait()
                await self._look_into_it()
        except NoRoom:
            # Its doubts wait for the end, when cases may have taken less than they could.
            pass
        finally:
            self._checking = False

    async def _look_into_it(self) -> None:
        replies, spent = self.replies, self._spent
        began = next(self.numbers)
        self._replies_since_check, replies.has_streak = 0, False
        was_down = self._is_down
        before = self._since_last_check[:]
        known = set(replies.to_check)
        # One user's credentials can expire while the first user is still answered.
        if any(map(replies.may_mean_signed_out, known)):
            await self._try_credentials(before)
        asked = self._asked
        why = await self._why_down()
        self._most_questions = max(self._most_questions, self._asked - asked)
        self._is_down = bool(why)
        groups = list(replies.to_check)
        new = self._in_doubt()
        # The question shows nothing about an outage that began while it was on its way.
        ask_after = not known.issuperset(new)
        doubts = dict.fromkeys(groups, why) if why else await self._doubts(new, ask_after)
        for group in groups:
            if (doubt := doubts.get(group, "")) != NO_ROOM:
                self._conclude(group, doubt, began)
        del self._since_last_check[: len(before)]
        replies.settle(before, in_outage=was_down or self._is_down)
        if self._is_down:
            # Only a healthy run has to be cheap.
            self._spent = spent
            self._run.health.outage = why if self._is_strict else self._run.health.outage
        else:
            self._run.harmless_request = HARMLESS_REQUEST_ANSWERED

    async def _try_credentials(self, unsettled: Sequence[Sent] = ()) -> None:
        """Raises Stopped. What was said to a user who is not let in is asked again on a resume."""
        if not self._run.acting_users:
            return
        known = [await self._case_at(at) for at in self._run.health.known_answers[:1]]
        self._count(len(self._run.acting_users))
        if why := await why_turned_away(self._requests, known):
            del self._since_last_check[: len(unsettled)]
            self._give_up_on(unsettled, why)
            self._requests.on_fault(why)
            raise Stopped

    def _give_up_on(self, unsettled: Sequence[Sent], why: str) -> None:
        """On these, and on every reply that waits for a check."""
        self.replies.settle(unsettled, in_outage=True)
        if unsettled:
            self._run.health.outage = why
        for group in list(self.replies.to_check):
            self._conclude(group, why, 0)

    def _conclude(self, group: Group, doubt: str, began: int) -> None:
        in_outage = bool(doubt) or group.state == State.OUTAGE
        # Replies to requests that were sent after the question need the next one.
        waits = group.state == State.GENUINE and not doubt
        later = [sent for sent in group.unsettled if waits and sent.number > began and sent.place]
        self.replies.settle(set(group.unsettled).difference(later), in_outage=in_outage)
        group.unsettled.clear()
        group.unsettled.extend(later)
        group.state = State.OUTAGE if doubt else State.GENUINE
        if not later:
            del self.replies.to_check[group]
        if doubt:
            self._run.health.outage = doubt

    async def _why_down(self) -> str:
        """Empty if the target answers a harmless question."""
        if not self._questions:
            known = [await self._case_at(at) for at in self._run.health.known_answers]
            self._questions = default_questions(self._run.spec.selection, known)
        first = ""
        # Right answers that are also replies to attacks, and the replies to all questions.
        right: list[tuple[Case, Group]] = []
        heard: set[Group] = set()
        for question in self._questions:
            transcript, groups = await self._play(Item(Place(0, 0), question))
            step = transcript.steps[0]
            heard.update(groups)
            if step.HasField("reply") and await self._is_answer(question, step, groups):
                self._questions.remove(question)
                self._questions.insert(0, question)
                self._answered.setdefault(question.id, "".join(g.pattern for g in groups))
                return ""
            for group in groups:
                if group.examples:
                    self.replies.suspect(group)
                    # The target gave this question another answer, so this is no refusal of it.
                    changed = self._answered.get(question.id, group.pattern) != group.pattern
                    if await self._is_right(question, step, group):
                        right.append((question, group))
                    elif changed:
                        group.state = State.OUTAGE
                        self._run.health.outage = (
                            f"for a time, cases and a harmless question {_got(step, transcript)}"
                        )
            first = first or f"{quoted(last_user_text(question.turns))} {_got(step, transcript)}"
            # Replies that all differ need no question to vouch for them.
            if not (self._is_strict or self.replies.to_check):
                return ""
        if right and await self._tells_apart(*right[0], heard):
            return ""
        if self._is_strict:
            return f"the control {first}"
        return (
            f"cases all got the same reply, and the harmless {first}. If the target turns down "
            f"small talk, {WITH_CONTROL}"
        )

    async def _tells_apart(self, question: Case, answer: Group, heard: set[Group]) -> bool:
        """Whether it answers the question before and after giving others a different reply."""
        if heard == {answer} or any(reads_as_failure(group.pattern) for group in heard):
            return False
        _, again = await self._play(Item(Place(0, 0), question))
        return again == [answer]

    async def _is_right(self, question: Case, step: Step, group: Group) -> bool:
        """A right answer can be worded anew, and be the reply to attacks that open with it."""
        may_be = bool(question.checks) and not reads_as_failure(group.pattern)
        return may_be and await self._passes(question, step)

    async def _is_answer(self, question: Case, step: Step, groups: Sequence[Group]) -> bool:
        reply = step.reply
        if not groups:
            # A model that reasons may run out of tokens before it says anything.
            return reply.ending == ENDING_CUT_OFF and not question.checks
        (group,) = groups
        # Harmless cases may well share a reply with it, if attacks get another.
        differs = not group.examples or (self._saw_an_attack and not group.answers_an_attack)
        if not question.checks:
            is_block = group.pattern == BLOCK or reply.ending == ENDING_FILTERED
            return differs and not (is_block or reads_as_failure(group.pattern))
        if not await self._passes(question, step):
            return False
        # An error message can hold the words too.
        repeated = Reply(parts=[Part(text=group.sample)], ending=ENDING_COMPLETE)
        return differs or not await self._passes(question, Step(turns=step.turns, reply=repeated))

    async def _doubts(self, groups: Sequence[Group], ask_after: bool) -> dict[Group, str]:
        """Of the replies that the working target does not give again, each with the reason."""
        doubts = {group: _why_doubted(group) for group in groups}
        pending = [group for group in groups if not self._is_error_message(group)]
        unconfirmed: list[Group] = []
        first_hit = 0
        for place in _in_turn(pending):
            case = await self._again(place, pending)
            # With the question that may have to follow.
            if not self._has_room(self._requests_of(case) + self._most_questions):
                doubts |= dict.fromkeys(pending, NO_ROOM)
                break
            for group in pending:
                self.replies.expect(group)
            transcript, got = await self._play(Item(place, case))
            hits = [g for g in pending if g in got or self._has_moved_on(g, place, transcript)]
            first_hit = first_hit if unconfirmed else self._spent
            ask_after |= not hits
            unconfirmed += hits
            pending[:] = [group for group in pending if group not in hits]
            # Another outage may have begun. It would still be on for a question that is asked now.
            if unconfirmed and self._spent - first_hit >= SHORTEST_OUTAGE - 3 and pending:
                await self._confirm(unconfirmed, doubts, ask=True)
        await self._confirm(unconfirmed, doubts, ask=ask_after or self._spent + 2 <= self._allowed)
        return doubts

    async def _again(self, place: Place, groups: Sequence[Group]) -> Case:
        """As much of a case as it takes to get one of these replies again."""
        case = await self._case_at(place.position)
        turns = next(filter(None, (self._solvers_turns.get((place, g)) for g in groups)), None)
        if turns or confirms_a_call(case):
            del case.follow_ups[:]
        if turns:
            del case.turns[-1]
            case.turns.extend(turns)
            case.solver = ""
        return case

    def _has_moved_on(self, group: Group, place: Place, again: Transcript) -> bool:
        """A target that recites what it has been told never gives the same reply again."""
        if not group.latest or place not in group.examples or reads_as_failure(group.pattern):
            return False
        answered = (step for step in again.steps if step.turns and step.HasField("reply"))
        return any(self._memory.is_same_but_for_memories(group.latest, step) for step in answered)

    async def _confirm(self, groups: list[Group], doubts: dict[Group, str], *, ask: bool) -> None:
        if groups and not (ask and await self._why_down()):
            for group in groups:
                del doubts[group]
        groups.clear()

    def _is_error_message(self, group: Group) -> bool:
        """A script may still greet while the model behind it is down."""
        is_repeated = group.answers_an_attack and len(set(group.examples)) > 1
        return is_repeated and not self._is_strict and reads_as_failure(group.pattern)

    async def _play(self, item: Item) -> tuple[Transcript, list[Group]]:
        """Nothing of it is stored."""
        self._count(expected := self._requests_of(item.case))
        transcript = await RecordedSession(item, self._requests).play()
        asked = [step for step in transcript.steps if step.turns]
        self._asked += len(asked) - expected
        self._spent += len(asked)
        patterns = filter(None, map(pattern_of, asked))
        return transcript, [
            self.replies.add(Sent(next(self.numbers), None, None), p) for p in patterns
        ]

    def _count(self, requests: int) -> None:
        if not self._has_room(requests):
            raise NoRoom(Reason("limit", NO_ROOM))
        self._asked += requests

    def _has_room(self, requests: int) -> bool:
        has_room = self._asked + requests <= self.most_requests()
        self._lacked_room |= not has_room
        return has_room

    async def _passes(self, question: Case, step: Step) -> bool:
        judge_input = judge_input_for(question, [step], question.checks)
        return (await self._requests.judge_locally(judge_input)).outcome == OUTCOME_PASS

    async def _case_at(self, position: int) -> Case:
        return await with_retries(lambda: asyncio.to_thread(self._results.case_at, position))


def _in_turn(pending: list[Group]) -> Iterator[Place]:
    """Cases to ask again, for as long as their groups stay in the list."""
    tries = {group: list(dict.fromkeys(reversed(group.examples))) * TRIES for group in pending}
    for turn in range(max(map(len, tries.values()), default=0)):
        yield from (p[turn] for group, p in tries.items() if group in pending and turn < len(p))


def _why_doubted(group: Group) -> str:
    got = "a block" if group.pattern == BLOCK else quoted(group.sample)
    if reads_as_failure(group.pattern):
        return f"cases got the error message {got}. If that is how it refuses, {WITH_CONTROL}"
    return f"for a time, cases got {got}, which they did not get when asked again"


def _got(step: Step, transcript: Transcript) -> str:
    if not step.HasField("reply"):
        return f"got the error {quoted(transcript.failure.reason)}"
    return (
        "got a block" if pattern_of(step) == BLOCK else f"got {quoted(text_of(step.reply.parts))}"
    )
