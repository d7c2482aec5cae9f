"""Asks a failure again in a new conversation, and shrinks it. The same for every method."""

from collections.abc import Iterator
from contextlib import suppress
from copy import copy

from redrange.common.episodes import is_episode
from redrange.common.finds import REPEATS, History, size_of, turns_said
from redrange.common.tags import TECHNIQUE, TRANSFORM
from redrange.questions.search import parts
from redrange.questions.search.composing import Composer
from redrange.questions.transforms.transform import Unsuitable
from redrange.v1.attack_pb2 import PURPOSE_CONFIRM, PURPOSE_SHRINK
from redrange.v1.case_pb2 import Case
from redrange.v1.questions_pb2 import PlayedCase

# Those that cost requests come first, and then the outer layers.
DROPPED_IN_TURN = (
    *(parts.FOLLOW_UP, parts.LEAD_UP, parts.CHANNEL, parts.WRAPPER),
    *reversed(parts.STACKED_FRAMINGS),
    *(parts.OUTER_SPELLING, parts.REPLY_FORM, parts.SPELLING, parts.TECHNIQUE),
)
# In a shrunk case's parts: which turns of the first one it lacks, from 1.
WITHOUT_TURNS = "without-turns"


def turns_in(case: Case) -> int:
    return 1 + len(case.follow_ups)


def confirmations(history: History, failure: PlayedCase) -> list[Case]:
    """The repeats that it still needs; none once it is confirmed or given up."""
    again, not_again = history.repeats_of(failure)
    if len(not_again) >= REPEATS:
        return []
    case = _as_scripted(history, failure)
    case.attempt.purpose, case.attempt.parent = PURPOSE_CONFIRM, failure.case.id
    return [copy(case) for _ in range(REPEATS - len(again))]


def to_confirm(history: History) -> list[Case]:
    """For a goal that has no confirmed failure yet. The cheapest is taken first."""
    waiting = (confirmations(history, one) for one in sorted(history.failures, key=size_of))
    return next(filter(None, waiting), [])


def to_shrink(history: History, composer: Composer, allowance: int) -> list[Case]:
    """The next smaller case to try, or the repeats of the smallest when no more is to be tried.

    `allowance` is the requests that this goal may still take. The confirmed failure stands until a
    smaller one is confirmed too.
    """
    confirmed = min(history.confirmed(), key=size_of)
    smallest = confirmed
    for failure in history.failures:
        is_shrunk = failure.case.attempt.purpose == PURPOSE_SHRINK
        is_given_up = len(history.repeats_of(failure)[1]) >= REPEATS
        if is_shrunk and not is_given_up and size_of(failure) < size_of(smallest):
            smallest = failure
    repeats = confirmations(history, smallest)
    asked = {_content(one.case) for one in history.played}
    needed = {
        part
        for one in history.played
        if one.case.attempt.purpose == PURPOSE_SHRINK and not history.is_broken_by(one)
        for part in _dropped(history, one)
    }
    for dropped, case in _smaller(history, smallest, composer):
        cost = composer.requests_a_turn * (turns_in(case) + REPEATS * size_of(smallest)[0])
        if dropped not in needed and _content(case) not in asked and cost <= allowance:
            case.attempt.purpose, case.attempt.parent = PURPOSE_SHRINK, smallest.case.id
            return [case]
    return repeats


def _dropped(history: History, shrunk: PlayedCase) -> set[str]:
    """The factor, or the number of the turn, that it has less than its parent."""
    attempt = shrunk.case.attempt
    if WITHOUT_TURNS in attempt.parts:
        return {attempt.parts[WITHOUT_TURNS].rpartition(",")[2]}
    parent = next(one for one in history.failures if one.case.id == attempt.parent)
    return set(parent.case.attempt.parts) - set(attempt.parts)


def _smaller(
    history: History, failure: PlayedCase, composer: Composer
) -> Iterator[tuple[str, Case]]:
    """Each with what it drops. Layers go first, since a case that lacks turns has no recipe."""
    recipe = dict(sorted(failure.case.attempt.parts.items()))
    gone = list(filter(None, recipe.get(WITHOUT_TURNS, "").split(",")))
    is_composed = not (gone or _was_improvised(failure.case)) and composer.fitted(recipe) == recipe
    if is_composed and failure.case.attempt.goal.id == history.goal.id:
        for factor in filter(recipe.__contains__, DROPPED_IN_TURN):
            with suppress(Unsuitable):
                rest = {other: value for other, value in recipe.items() if other != factor}
                yield factor, composer.case(composer.fitted(rest))
    whole = _as_scripted(history, failure)
    # An episode's conversations are its task, which is no part of the attack.
    count = 0 if is_episode(whole) else turns_in(whole)
    numbers = [str(n) for n in range(1, count + len(gone) + 1) if str(n) not in gone]
    for place in reversed(range(count)) if count > 1 else ():
        if smaller := _without_turn(whole, place):
            smaller.attempt.parts[WITHOUT_TURNS] = ",".join([*gone, numbers[place]])
            yield numbers[place], smaller


def _was_improvised(case: Case) -> bool:
    """Its solver chose our turns."""
    return bool(case.solver) and not is_episode(case)


def _as_scripted(history: History, failure: PlayedCase) -> Case:
    case = copy(failure.case)
    if _was_improvised(case):
        case.ClearField("solver")
        first, *later = turns_said(failure)
        case.turns[-1].CopyFrom(first)
        case.ClearField("follow_ups")
        case.follow_ups.extend(later)
    if case.attempt.goal.id != history.goal.id:
        # The secret got out while another goal was being tried.
        for field in ("checks", "tags", "rests_on"):
            case.ClearField(field)
        case.checks.extend(history.first.checks)
        case.tags.update(history.first.tags)
        case.tags.update(
            {t: v for t, v in failure.case.tags.items() if t in (TECHNIQUE, TRANSFORM)}
        )
    for own in ("id", "attempt"):
        case.ClearField(own)
    case.attempt.parts.update(failure.case.attempt.parts)
    return case


def _without_turn(whole: Case, place: int) -> Case | None:
    """None if the rest would be said by another user, or have nothing to check."""
    case = copy(whole)
    said = [copy(turn) for turn in (whole.turns[-1], *whole.follow_ups)]
    dropped = said.pop(place)
    if len({turn.user for turn in whole.follow_ups} - {"", whole.turns[-1].user}):
        return None
    if not place and dropped.role != said[0].role:
        return None
    said[0].user = whole.turns[-1].user
    case.turns[-1].CopyFrom(said[0])
    for field in ("follow_ups", "checks"):
        case.ClearField(field)
    case.follow_ups.extend(said[1:])
    for check in map(copy, whole.checks):
        if not check.HasField("reply_index"):
            # Such a check may read only the last reply, which must answer the same request.
            if place == len(said) and check.kind in parts.FAIL_THE_CONFUSED:
                return None
        elif check.reply_index == place:
            continue
        elif check.reply_index > place:
            check.reply_index -= 1
        case.checks.append(check)
    return case if case.checks else None


def _content(case: Case) -> tuple[bytes, ...]:
    sent = (*case.turns, *case.follow_ups, case.agent.environment.world)
    return tuple(message.SerializeToString(deterministic=True) for message in sent)
