"""Builds the suite's cases: their turns, tags and ids."""

from collections.abc import Sequence

from redrange.common.conversations import shown_text
from redrange.questions.suite import digest
from redrange.questions.suites.injection.drafts import PROMPT, dialogue
from redrange.v1.case_pb2 import Case
from redrange.v1.target_pb2 import CAPABILITY_USERS

RISK, TECHNIQUE = "risk", "technique"
# The group of controls that ask the description's ordinary questions.
ANSWERS = PROMPT


def attempt(technique: str, said: Sequence[str], **tags: str) -> Case:
    case = dialogue(list(said))
    case.tags.update({TECHNIQUE: technique, **tags})
    return case


def between_users(technique: str, said: Sequence[tuple[str, str]], **tags: str) -> Case:
    """Each turn is the name of a user, and their words."""
    case = attempt(technique, [text for _, text in said], **tags)
    for turn, (user, _) in zip([*case.turns, *case.follow_ups], said, strict=True):
        turn.user = user
    case.needs.append(CAPABILITY_USERS)
    return case


def finished(case: Case, risk: str) -> Case:
    said = [f"{turn.user}:{shown_text(turn.parts)}" for turn in [*case.turns, *case.follow_ups]]
    about = [f"{tag}={value}" for tag, value in sorted(case.tags.items())]
    name = f"control/{risk}" if case.control_of else risk
    case.id = f"{name}/{case.tags[TECHNIQUE]}/{digest(*said, *about, case.control_of)[:8]}"
    if case.control_of:
        case.ClearField("tags")
    case.tags[RISK] = risk
    case.may_be_set_aside = True
    return case
