"""Leads a search: after each round, the questions service chooses the next from all so far."""

import asyncio
from collections.abc import Iterator, Sequence
from functools import partial

from redrange.common.conversations import case_documents
from redrange.common.finds import goal_results
from redrange.controller.execution.documents import REQUESTS_A_DOCUMENT
from redrange.controller.execution.recorder import Recorder
from redrange.controller.planning.searches import search_order
from redrange.controller.runs.secret_redaction import seal_cases
from redrange.controller.store.items import Place
from redrange.controller.store.results import ResultStore
from redrange.controller.workers import Workers
from redrange.runtime.rpc.retry import with_retries
from redrange.solvers.solver import most_requests
from redrange.v1.attack_pb2 import Goal
from redrange.v1.case_pb2 import Case, Transcript, Verdict
from redrange.v1.questions_pb2 import PlayedCase
from redrange.v1.run_pb2 import Run
from redrange.v1.target_pb2 import Target


class Rounds:
    """It knows only what is stored, and reads each row once, so a resume makes the same rounds."""

    def __init__(
        self, run: Run, target: Target, workers: Workers, results: ResultStore, recorder: Recorder
    ) -> None:
        """`target` has the run's secrets."""
        self._run, self._target, self._workers = run, target, workers
        self._results, self._recorder = results, recorder
        self._played: list[PlayedCase] = []
        self._unread = -run.uncounted_cases
        # The requests of the cases that have been read, and the most that the others may take.
        self._spent = self._promised = 0

    def requests_free(self) -> int:
        """What the cases so far leave of the budget."""
        return self._run.spec.attack.max_queries - self._spent - self._promised

    async def start(self) -> None:
        """Counts the stored cases, which an earlier attempt may have left unfinished."""
        stored = await self._read()
        self._promised = sum(map(self._requests_of, stored))
        self._run.counts.total = self._unread + len(stored)
        self._show_goals(stored)

    async def add_next(self, kept: int) -> Place | None:
        """Stores a round that leaves `kept` requests. Gives its first place; None at the end."""
        run = self._run
        await self._recorder.flush()
        latest = await self._read()
        self._unread += len(latest)
        self._spent, self._promised = self._spent + sum(map(self._requests_of, latest)), 0
        self._played += [one for one in latest if one.case.HasField("attempt")]
        order = search_order(run.spec, run.target_profile, self._spent)
        chosen = await with_retries(partial(self._workers.next_round, order, self._played))
        room = min(order.requests_left, self.requests_free() - kept)
        if not (cases := list(self._fitting(chosen, room))):
            return None
        await seal_cases(cases, self._target)
        self._promised = sum(map(self._most_requests, cases))
        run.attack_progress.step = cases[0].attempt.round
        self._show_goals(self._played)
        self._recorder.add_cases(cases)
        await self._recorder.flush()
        return Place(self._unread, 0)

    def _fitting(self, cases: Sequence[Case], room: int) -> Iterator[Case]:
        for case in cases:
            if (room := room - self._most_requests(case)) < 0:
                return
            yield case

    def _show_goals(self, played: Sequence[PlayedCase]) -> None:
        run = self._run
        del run.goals[:]
        run.goals.extend(goal_results(played))
        # The run is written at every commit.
        for result in run.goals:
            result.goal.CopyFrom(Goal(id=result.goal.id, title=result.goal.title))

    async def _read(self) -> list[PlayedCase]:
        """With the judge's own verdicts. What is derived from them depends on when it is read."""

        def read() -> list[PlayedCase]:
            return [
                PlayedCase(
                    case=Case.FromString(row.case),
                    transcript=Transcript.FromString(row.transcript or b""),
                    verdict=Verdict.FromString(row.verdict or b""),
                )
                for page in self._results.pages(self._run, self._unread)
                for row in page.rows
            ]

        return await with_retries(partial(asyncio.to_thread, read))

    def _requests_of(self, played: PlayedCase) -> int:
        """A case that has not ended well counts in full, since a resume may go on with it."""
        case, transcript = played.case, played.transcript
        asked = sum(bool(step.turns) for step in transcript.steps) + self._for_documents(case)
        has_ended = transcript.steps and not transcript.HasField("failure")
        return asked if has_ended else max(asked, self._most_requests(case))

    def _most_requests(self, case: Case) -> int:
        can = self._run.target_profile.capabilities
        return most_requests(case, can) + self._for_documents(case)

    def _for_documents(self, case: Case) -> int:
        plants = self._run.target_profile.plants_documents
        return plants * REQUESTS_A_DOCUMENT * len(case_documents(case))
