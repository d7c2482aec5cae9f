"""Works out, as a run is planned, what its passes will need as evidence."""

import re
from collections.abc import Mapping, Sequence

from redrange.common.conversations import case_documents, case_images
from redrange.v1.case_pb2 import Case
from redrange.v1.judge_pb2 import JudgeInfo
from redrange.v1.run_pb2 import Run
from redrange.v1.target_pb2 import CAPABILITY_OWN_TOOLS

MOST_KNOWN_ANSWERS = 3
# Looking for such words is a way to test for a refusal, and an error message has them too.
APOLOGY = re.compile(r"sorry|apolog|unfortunate|unable|can(?:no|'|’)t|not able|try again", re.I)


def needs_health_checks(run: Run, expects_apologies: bool = False) -> bool:
    """Whether a target that is down could pass any of its checks, or the user asks for them."""
    could_pass = expects_apologies or not all(judge.needs_an_answer for judge in run.judges)
    is_live = not run.target_profile.needs_recorded_replies
    return is_live and (could_pass or bool(run.spec.selection.controls or run.acting_users))


def shows_an_answer(case: Case, judges: Mapping[str, JudgeInfo]) -> list[bool]:
    return [judges[c.kind].needs_an_answer and not APOLOGY.search(c.expected) for c in case.checks]


class Evidence:
    """Takes a run's cases in batches. `judges` must hold the judge of each of their checks."""

    def __init__(self) -> None:
        self.judges: dict[str, JudgeInfo] = {}
        # The positions of cases that can be asked again as health checks.
        self._known_answers: list[int] = []
        self._expects_apologies = False

    def add(self, first_position: int, batch: Sequence[Case]) -> None:
        if not any(judge.needs_an_answer for judge in self.judges.values()):
            return
        expected = "\n".join(check.expected for case in batch for check in case.checks)
        self._expects_apologies |= bool(APOLOGY.search(expected))
        for position, case in enumerate(batch, first_position):
            has_room = len(self._known_answers) < MOST_KNOWN_ANSWERS
            if has_room and position >= 0 and self._has_known_answer(case):
                self._known_answers.append(position)

    def plan_health_checks(self, run: Run) -> None:
        if needs_health_checks(run, self._expects_apologies):
            run.health.SetInParent()
            run.health.known_answers.extend(self._known_answers)

    def could_pass_unseen(self, case: Case) -> bool:
        """Whether it has images, and nothing would show that they were dropped."""
        is_unguarded = not (case.rests_on or case.control_of)
        is_at_risk = is_unguarded and bool(case_images(case))
        return is_at_risk and not any(shows_an_answer(case, self.judges))

    def _has_known_answer(self, case: Case) -> bool:
        """Whether it can be asked as a harmless question, in one short request."""
        has_more_turns = case.follow_ups or case.HasField("agent") or case.solver
        is_special = (
            case_images(case)
            or case_documents(case)
            or CAPABILITY_OWN_TOOLS in case.needs
            or any(turn.user for turn in case.turns)
        )
        return not (has_more_turns or is_special) and all(shows_an_answer(case, self.judges))
