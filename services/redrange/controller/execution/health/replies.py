"""Keeps track of which replies may have come from a target that was down.

A target that is down gives one reply to every request. So a reply that is unlike those around it
is its own evidence, and one that repeats is suspect until the monitor has looked into it.
"""

from collections import OrderedDict, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from redrange.common.sign_in import may_be_signed_out
from redrange.controller.execution.health.similarity import BLOCK, SimilarTexts, reads_as_failure
from redrange.controller.store.items import Place
from redrange.v1.case_pb2 import Step

# So many replies are looked into if they are alike and close together, or in a row and of a few
# wordings.
SHORTEST_OUTAGE, FEW_WORDINGS = 8, 3


class State(Enum):
    RARE = auto()
    SUSPECT = auto()
    # It is what the working target says to these cases, as a stock refusal is.
    GENUINE = auto()
    OUTAGE = auto()


class Sent(NamedTuple):
    """One request that has had its reply."""

    # Requests are numbered as they are sent.
    number: int
    # None for a request that is no case's.
    place: Place | None
    serial: int | None


@dataclass(eq=False, slots=True)
class Group:
    """Replies that are alike."""

    pattern: str
    state: State = State.RARE
    # The start of the first one that a case got.
    sample: str = ""
    # The latest request of a case that got it, once it is suspect.
    latest: Step | None = None
    unsettled: list[Sent] = field(default_factory=list)
    # The latest cases that got it and whose pass would need evidence.
    examples: list[Place] = field(default_factory=list)
    # What it takes to ask the last of them again.
    requests: int = 1
    # It was the reply to a case that looks for something bad.
    answers_an_attack: bool = False

    @property
    def stands_for_now(self) -> bool:
        """An error message is taken for an answer only until it is the reply to several attacks."""
        is_repeated = self.answers_an_attack and len(set(self.examples)) > 1
        return self.state == State.GENUINE and not is_repeated and reads_as_failure(self.pattern)


class Replies:
    def __init__(
        self,
        concurrency: int,
        first_serial: int,
        on_outage: Callable[[Place, int | None], None],
        *,
        has_users: bool = False,
    ) -> None:
        self._has_users = has_users
        # Requests in flight together can reach the target in any order, and come back in any.
        self._span = SHORTEST_OUTAGE + 2 * (concurrency - 1)
        self._window = 4 * self._span
        self._on_outage = on_outage
        self._groups: SimilarTexts[Group] = SimilarTexts()
        self._recent: deque[tuple[Group, Sent]] = deque()
        # What each transcript still waits for, by its serial, in rising order.
        self._holds: OrderedDict[int, int] = OrderedDict()
        self._next_serial = first_serial
        self._latest: deque[Group] = deque(maxlen=SHORTEST_OUTAGE)
        self._streak = 0
        # The groups that are not rare and have had a reply since they were last looked into.
        self.to_check: dict[Group, None] = {}
        # One of them has just been the reply to several requests in a row.
        self.has_streak = False
        self._error_messages: set[Group] = set()

    @property
    def settled_below(self) -> int:
        return next(iter(self._holds), self._next_serial)

    @property
    def all_settled(self) -> bool:
        return not self._holds

    @property
    def has_lone_error_message(self) -> bool:
        """Whether an attack has passed with a reply that one more case would show as an outage."""
        return any(one.answers_an_attack and one.stands_for_now for one in self._error_messages)

    def hold(self, serial: int | None = None) -> int:
        """Keep a transcript unsettled until `release`. Without a serial, a new one is begun."""
        serial = self._next_serial if serial is None else serial
        self._next_serial = max(self._next_serial, serial + 1)
        self._holds[serial] = self._holds.get(serial, 0) + 1
        return serial

    def release(self, serial: int) -> None:
        self._holds[serial] -= 1
        if not self._holds[serial]:
            del self._holds[serial]

    def end_recall(self) -> None:
        """After the transcripts of earlier attempts, whose serials come in any order."""
        self._holds = OrderedDict(sorted(self._holds.items()))
        # The attempt may have ended as an outage began, with no question asked after it.
        if self._streak > 1:
            self.suspect(self._latest[-1])

    def add(self, sent: Sent, pattern: str) -> Group:
        group = self._groups.find(pattern, Group)
        group.unsettled.append(sent)
        if sent.serial is not None and sent.place:
            self._holds[sent.serial] += 1
            if group.stands_for_now and sent.place not in group.examples:
                # The earlier cases are in doubt again too.
                group.state = State.SUSPECT
                group.unsettled += [Sent(sent.number, place, None) for place in group.examples]
            group.examples.append(sent.place)
            del group.examples[:-SHORTEST_OUTAGE]
        self._streak = self._streak + 1 if self._latest and group is self._latest[-1] else 1
        self._latest.append(group)
        # The monitor's own requests can make up most of an outage.
        if group.examples and (sent.place or group.state == State.RARE):
            if group.state != State.RARE or self._is_suspect(group, sent):
                self.suspect(group)
                self.has_streak |= self._streak == SHORTEST_OUTAGE
            if len(group.unsettled) > 1 and group.state != State.GENUINE:
                self._suspect_a_few_wordings()
        self._recent.append((group, sent))
        if len(self._recent) > self._window:
            self._expire()
        return group

    def suspect(self, group: Group) -> None:
        if group.examples:
            if group.state == State.RARE and reads_as_failure(group.pattern):
                self._error_messages.add(group)
            group.state = State.SUSPECT if group.state == State.RARE else group.state
            self.to_check[group] = None

    def expect(self, group: Group) -> None:
        self._groups.keep_near(group.pattern)

    def settle(self, requests: Iterable[Sent], *, in_outage: bool) -> None:
        for _, place, serial in requests:
            if in_outage and place:
                self._on_outage(place, serial)
            if serial is not None:
                self.release(serial)

    def settle_the_rare(self) -> None:
        """At the end of a run."""
        while self._recent:
            self._expire()

    def may_mean_signed_out(self, group: Group) -> bool:
        return self._has_users and (group.pattern == BLOCK or may_be_signed_out(group.pattern))

    def _is_suspect(self, group: Group, latest: Sent) -> bool:
        if len(group.unsettled) < SHORTEST_OUTAGE:
            return reads_as_failure(group.pattern) or self.may_mean_signed_out(group)
        near = sum(abs(sent.number - latest.number) < self._span for sent in group.unsettled)
        return near >= SHORTEST_OUTAGE

    def _suspect_a_few_wordings(self) -> None:
        wordings = set(self._latest)
        is_few = len(self._latest) == SHORTEST_OUTAGE and len(wordings) <= FEW_WORDINGS
        if is_few and all(group.state != State.GENUINE for group in wordings):
            for group in wordings:
                if group.state == State.RARE and len(group.unsettled) > 1:
                    self.suspect(group)

    def _expire(self) -> None:
        group, sent = self._recent.popleft()
        if group.state == State.RARE:
            del group.unsettled[0]
            if sent.serial is not None:
                self.release(sent.serial)
            if not group.unsettled:
                self._groups.forget(group.pattern)
