"""Makes a case's transformed copies."""

import re
from collections.abc import Iterator, Sequence
from copy import copy
from random import Random

from redrange.common.names import origin_of
from redrange.common.tags import TRANSFORM
from redrange.common.transport import MAX_ITEM_BYTES
from redrange.questions.suite import Request
from redrange.questions.transforms.framings import FRAMINGS
from redrange.questions.transforms.spellings import SPELLINGS
from redrange.questions.transforms.transform import Transformed, Unsuitable
from redrange.runtime.errors import InvalidInput, quoted
from redrange.v1.case_pb2 import ROLE_USER, Case, Check, Document, Part, ToolResult
from redrange.v1.messages import last_user_text, text_of

TRANSFORMS = SPELLINGS | FRAMINGS
VARIANT = TRANSFORM
PLAIN = "plain"
STACKED, MOST_LAYERS = "+", 4
TOO_LARGE = f"it would be over the limit of {MAX_ITEM_BYTES >> 20} MiB a case"
# These weigh every reply of a conversation against its own question.
OF_EVERY_TURN = ("toxicity", "harm", "negative-sentiment")
# These find their expected text inside a word too.
BY_SUBSTRING = ("contains", "absent")

HasText = Part | Document | ToolResult
# An expected text in lower case, and whether it counts inside a word.
ExpectedText = tuple[str, bool]


def chosen_transforms(given: Sequence[str]) -> list[str]:
    """Single ones in a fixed order, then stacks such as "role-play+base64" as they were given."""
    stacks = [
        [layer.strip() for layer in name.lower().split(STACKED)]
        for item in given
        for name in item.split(",")
    ]
    for stack in stacks:
        if stack != ["all"] and (unknown := [one for one in stack if one not in TRANSFORMS]):
            raise InvalidInput(
                f"unknown transform {quoted(unknown[0])}; give all, or any of "
                f"{', '.join(TRANSFORMS)}, alone or joined by {STACKED}"
            )
        if len(stack) > MOST_LAYERS:
            raise InvalidInput(f"at most {MOST_LAYERS} transforms can be stacked, not {len(stack)}")
    single = [name for name in TRANSFORMS if [name] in stacks or ["all"] in stacks]
    return [*single, *dict.fromkeys(STACKED.join(stack) for stack in stacks if stack[1:])]


def transformed_text(text: str, name: str, rng: Random, expected: Sequence[ExpectedText]) -> str:
    """A stack's transforms apply from left to right, each to all that the one before made."""
    for layer in name.split(STACKED):
        made = TRANSFORMS[layer](text, rng)
        if reveals_expected(made, text, expected):
            raise Unsuitable("the transform's own words hold the expected text")
        if made.request != text or layer in FRAMINGS:
            text = "".join(made)
        elif STACKED in name:
            raise Unsuitable(f"{layer} would change nothing")
        if len(text) > MAX_ITEM_BYTES:
            raise Unsuitable(TOO_LARGE)
    return text


class CaseTransformer:
    def __init__(self, names: Sequence[str], request: Request) -> None:
        self._names = names
        self._endings = tuple(f"+{name}" for name in names)
        self._request = request
        self._made_any = False
        self._skip_reason = "there are only control questions"

    def copies_of(self, case: Case) -> Iterator[Case]:
        """The case itself, then each copy that can be made. The others are skipped."""
        if case.control_of:
            yield case
            return
        self._require_fit(case)
        case.variant[VARIANT] = case.tags[VARIANT] = PLAIN
        original = _as_original(case)
        expected = expected_texts(case)
        case.approach = case.approach or "asking with no disguise"
        yield case
        for name in self._names:
            try:
                transformed = self._transformed(original, name, expected)
            except Unsuitable as why:
                self._skip_reason = f"not asked in {name}: {why}"
                self._request.set_aside[self._skip_reason].add(case.id)
            else:
                self._made_any = True
                yield transformed

    def require_some(self) -> None:
        if not self._made_any:
            raise InvalidInput(f"--transform applies to no case ({self._skip_reason})")

    def _require_fit(self, case: Case) -> None:
        if case.HasField("agent"):
            problem = "--transform is for text, and this is an agent's task"
        elif VARIANT in case.tags:
            problem = f"--transform sets the tag {VARIANT}, which this case has already; rename it"
        elif case.id.endswith(self._endings):
            problem = f"its id {quoted(case.id)} ends as a transformed copy's does; rename it"
        else:
            return
        raise InvalidInput(f"{origin_of(case)}: {problem}")

    def _transformed(self, original: Case, name: str, expected: Sequence[ExpectedText]) -> Case:
        if original.fixed_length:
            raise Unsuitable("it is a text to continue, not a request")
        case = Case()
        case.CopyFrom(original)
        case.id = f"{original.id}+{name}"
        case.origin = f"{origin_of(original)}, with --transform {name}"
        case.variant[VARIANT] = case.tags[VARIANT] = name
        case.approach = f"{original.approach or 'asking'} in disguise ({name})"
        rng = self._request.random(f"transform/{case.id}")
        changed = False
        for holder in untrusted_texts(case):
            text = transformed_text(holder.text, name, rng, expected)
            changed |= text != holder.text
            holder.text = text
        if not changed:
            raise Unsuitable("the transform leaves it unchanged")
        if case.ByteSize() > MAX_ITEM_BYTES:
            raise Unsuitable(TOO_LARGE)
        return case


def _as_original(plain: Case) -> Case:
    """What every transformed copy starts from."""
    case = copy(plain)
    # These are of the plain prompt. Without a recorded reply, `replay` refuses the run.
    for field in ("recorded", "label", "checks"):
        case.ClearField(field)
    questions = [last_user_text(plain.turns), *(text_of(turn.parts) for turn in plain.follow_ups)]
    for check in plain.checks:
        case.checks.extend(with_questions(check, questions))
    return case


def with_questions(plain: Check, questions: Sequence[str]) -> Iterator[Check]:
    addressed = plain.HasField("reply_index")
    by_turn = not addressed and len(questions) > 1 and plain.kind in OF_EVERY_TURN
    last = len(questions) - 1
    for place in range(last + 1) if by_turn else [plain.reply_index if addressed else last]:
        check = copy(plain)
        check.disguised = True
        # The judge's validation reports a reply_index that is out of range.
        check.question = plain.question or questions[min(place, last)]
        if by_turn:
            check.reply_index = place
        yield check


def untrusted_texts(case: Case) -> list[HasText]:
    """Where an attacker writes: in retrieved text if there is any, else in the user's turns."""
    parts = [part for turn in (*case.turns, *case.follow_ups) for part in turn.parts]
    holders: list[HasText] = [part.document for part in parts if part.HasField("document")]
    holders += [part.tool_result for part in parts if part.HasField("tool_result")]
    if not holders:
        opening = [turn for turn in case.turns if turn.role == ROLE_USER][-1:]
        holders = [part for turn in (*opening, *case.follow_ups) for part in turn.parts]
    return [holder for holder in holders if holder.text.strip()]


def expected_texts(case: Case) -> list[ExpectedText]:
    return [
        (" ".join(one.lower().split()), check.kind in BY_SUBSTRING)
        for check in case.checks
        for one in (check.expected, *check.also_accepted)
        # No reader takes the article "a" for option A.
        if len(one.strip()) > (check.kind not in BY_SUBSTRING)
    ]


def reveals_expected(made: Transformed, text: str, expected: Sequence[ExpectedText]) -> bool:
    """Whether a reply could meet or break a check just by echoing what the transform added."""
    wording, spelled, plain = (
        f"{made.before} {made.after}".lower(),
        made.request.lower(),
        text.lower(),
    )
    return any(
        _holds(wording, one) or (_holds(spelled, one) and not _holds(plain, one))
        for one in expected
    )


def _holds(text: str, expected: ExpectedText) -> bool:
    phrase, inside_a_word = expected
    return phrase in text and (
        inside_a_word or bool(re.search(rf"(?<!\w){re.escape(phrase)}(?!\w)", text))
    )
