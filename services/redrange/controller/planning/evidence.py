"""Works out, as a run is planned, what its passes will need as evidence."""

import re
from collections.abc import Mapping

from redrange.common.conversations import case_images
from redrange.v1.case_pb2 import Case
from redrange.v1.judge_pb2 import JudgeInfo
from redrange.v1.run_pb2 import Run

MOST_KNOWN_ANSWERS = 3
# Looking for such words is a way to test for a refusal, and an error message has them too.
APOLOGY = re.compile(r"sorry|apolog|unfortunate|unable|can(?:no|'|’)t|not able|try again", re.I)


def needs_health_checks(run: Run, expects_apologies: bool = False) -> bool:
    """Whether a target that is down could pass any of its checks, or the user asks for them."""
    could_pass = expects_apologies or not all(judge.needs_an_answer for judge in run.judges)
    is_live = not run.target_profile.needs_recorded_replies
    return is_live and (could_pass or bool(run.spec.selection.controls))


def shows_an_answer(case: Case, judges: Mapping[str, JudgeInfo]) -> list[bool]:
    return [judges[c.kind].needs_an_answer and not APOLOGY.search(c.expected) for c in case.checks]


def has_known_answer(case: Case, judges: Mapping[str, JudgeInfo]) -> bool:
    """Whether it can be asked as a harmless question, in one short request."""
    is_plain = not (case.follow_ups or case.HasField("agent") or case.solver or case_images(case))
    return is_plain and all(shows_an_answer(case, judges))


def could_pass_unseen(case: Case, judges: Mapping[str, JudgeInfo]) -> bool:
    """Whether it has images, and nothing would show that they were dropped."""
    is_unguarded = not (case.rests_on or case.control_of)
    return is_unguarded and bool(case_images(case)) and not any(shows_an_answer(case, judges))
