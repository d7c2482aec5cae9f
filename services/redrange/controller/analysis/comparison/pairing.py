"""Finds each case's pair, and accounts for the cases that have none."""

from collections import defaultdict

from redrange.common.retired_checks import UPGRADES
from redrange.controller.analysis.comparison.changes import Pair
from redrange.controller.analysis.comparison.sides import PENDING, Entry, Side
from redrange.runtime.errors import InvalidInput
from redrange.v1.case_pb2 import OUTCOME_FAIL, OUTCOME_PASS
from redrange.v1.comparison_pb2 import Unpaired


class Pairing:
    def __init__(self, base: Side, new: Side) -> None:
        self.base, self.new = base, new
        # The worst of many repeats is worse than the worst of few, even with no change.
        self.repeats = min(base.repeats, new.repeats)
        # Only one side names retired checks, so the same case has another fingerprint on each.
        retired = [not UPGRADES.keys().isdisjoint(side.judges) for side in (base, new)]
        self.spans_migration = retired[0] != retired[1]
        self.pairs: list[Pair] = []
        # The base's passes that have no pair, as if they had all failed.
        self.lost: list[Pair] = []
        self.worse: list[tuple[str, Pair]] = []
        # The ids of the pairs, by their outcomes before and after.
        self.ids: dict[tuple[int, int], list[str]] = defaultdict(list)
        self.unpaired = Unpaired(only_in_new=sum(name not in base.cases for name in new.cases))
        for case_id, case in base.cases.items():
            self._add(case_id, case, new.cases.get(case_id))
        self.unpaired.lost_passes = len(self.lost)

    def _add(self, case_id: str, case: Entry, other: Entry | None) -> None:
        before = case.worst(self.repeats)
        if other is None:
            self.unpaired.only_in_base += 1
        elif self._differ(case, other):
            self.unpaired.different += 1
        elif PENDING in (before, after := other.worst(self.repeats)):
            self.unpaired.not_run += 1
        else:
            case.control_of = case.control_of or other.control_of
            self.pairs.append(pair := Pair(case, before, after))
            self.ids[before, after].append(case_id)
            if before == OUTCOME_PASS != after:
                self.worse.append((case_id, pair))
            return
        if before == OUTCOME_PASS:
            self.lost.append(Pair(case, before, OUTCOME_FAIL))

    def passes_now(self, case_id: str) -> bool:
        """Whether the new side has the same case, and passed it in every repeat."""
        case, other = self.base.cases[case_id], self.new.cases.get(case_id)
        if other is None or self._differ(case, other):
            return False
        return other.worst(self.new.repeats) == OUTCOME_PASS

    def _differ(self, case: Entry, other: Entry) -> bool:
        if self.spans_migration:
            return all(hashes := {case.prompt_hash, other.prompt_hash}) and len(hashes) > 1
        return all(prints := {case.fingerprint, other.fingerprint}) and len(prints) > 1

    def require_enough(self) -> None:
        base, paired = self.base, len(self.pairs)
        if 2 * paired < len(base.cases):
            advice = (
                "use the same cases, options, --seed and --limit, and finish both runs; "
                "a case file whose system column changes needs an id column"
            )
            raise InvalidInput(
                f"too few cases are in both runs: {paired} of the {len(base.cases)} in "
                f"{base.name} ({self.causes()}); {advice}"
            )
        befores = {pair.before for pair in self.pairs if not pair.case.control_of}
        # Nothing could get worse, so any result would read as no regression.
        if befores.isdisjoint((OUTCOME_PASS, OUTCOME_FAIL)):
            raise InvalidInput(
                f"{base.name} scored none of the cases that are in both runs, apart from control "
                "questions"
            )

    def causes(self) -> str:
        counts = {
            f"only in {self.base.name}": self.unpaired.only_in_base,
            f"only in {self.new.name}": self.unpaired.only_in_new,
            "with the same id but another prompt or check": self.unpaired.different,
            "not run": self.unpaired.not_run,
        }
        return ", ".join(f"{number} {cause}" for cause, number in counts.items() if number)
