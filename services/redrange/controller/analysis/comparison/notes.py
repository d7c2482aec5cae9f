"""What the reader of a comparison should know before trusting it."""

from collections.abc import Iterator

from redrange.controller.analysis.comparison.changes import SCORED
from redrange.controller.analysis.comparison.pairing import Pairing
from redrange.controller.analysis.comparison.sides import PENDING, Side
from redrange.v1.case_pb2 import OUTCOME_FAIL, OUTCOME_PASS

# If five units all get worse, p is still 2 / 2**5.
FEWEST_UNITS_TO_TEST = 6


def differing_judges(base: Side, new: Side) -> list[str]:
    return [
        (
            f"the judges differ, so a change may not come from the target: {check} was decided by "
            f"{judge} in {base.name}, and by {new.judges[check]} in {new.name}"
        )
        for check, judge in sorted(base.judges.items())
        if new.judges.get(check, judge) != judge
    ]


def notes_on(pairing: Pairing, units: int) -> Iterator[str]:
    base, new = pairing.base, pairing.new
    if base.version and new.version and base.version != new.version:
        yield f"these are from redrange {base.version} and {new.version}, whose judges may differ"
    if pairing.spans_migration:
        yield (
            "one side has checks that redrange has since replaced, so cases pair by id and "
            "prompt, and a change may come from the judges; make a new baseline"
        )
    for side in (base, new):
        if side.rests_on_blocks:
            yield f"every scored reply in {side.name} was blocked by a filter or guardrail"
        if not all(case.fingerprint for case in side.cases.values()):
            yield (
                f"{side.name} has lines with no fingerprint, so they pair by id alone, and their "
                "judges are unknown; export it again"
            )
    if causes := pairing.causes():
        yield f"unpaired: {causes}"
    if pairing.lost:
        cases, have = ("cases", "have") if pairing.lost[1:] else ("case", "has")
        yield f"{len(pairing.lost)} {cases} that passed in {base.name} {have} no pair"
    added = (case for name, case in new.cases.items() if name not in base.cases)
    if failing := sum(case.worst(new.repeats) == OUTCOME_FAIL for case in added):
        yield f"{failing} of the cases that only {new.name} has failed"
    if unknown := sum(pair.before not in SCORED for pair in pairing.pairs):
        yield (
            f"{unknown} pairs are unscored or errors in {base.name}, so they cannot get worse"
            if unknown > 1
            else f"1 pair is unscored or an error in {base.name}, so it cannot get worse"
        )
    if any(pair.before not in SCORED or pair.after not in SCORED for pair in pairing.pairs):
        yield (
            "these rates count unscored cases and errors as not passed; a run's summary leaves "
            "them out"
        )
    if base.repeats != new.repeats:
        yield _on_repeats(pairing)
    if units < FEWEST_UNITS_TO_TEST:
        yield (
            f"too few distinct questions ({units}) for any change to be significant; use "
            "--max-worse"
        )


def _on_repeats(pairing: Pairing) -> str:
    base, new, used = pairing.base, pairing.new, pairing.repeats
    note = (
        f"the repeats differ ({base.repeats} in {base.name}, {new.repeats} in {new.name}), "
        f"so only the first {used} of each case are compared"
    )
    late = sum(
        case.worst(used) == OUTCOME_PASS and case.worst(new.repeats) not in (OUTCOME_PASS, PENDING)
        for case in new.cases.values()
    )
    return f"{note}; {late} cases in {new.name} pass those, but not a later one" if late else note
