"""Turns a run's reviewed results into the labelled rows of a calibration."""

from redrange.common.comparability import parity_of
from redrange.controller.store.database import Database
from redrange.controller.store.items import Item, Place
from redrange.controller.store.results import ResultStore
from redrange.controller.store.reviews import ReviewStore
from redrange.controller.store.runs import StoredRun
from redrange.runtime.errors import InvalidInput
from redrange.v1.metric_pb2 import MetricSpec
from redrange.v1.run_pb2 import RUN_STATE_DONE, Run, RunSpec


def copy_reviewed(database: Database, original: StoredRun, key: int, spec: RunSpec) -> Run:
    """Stores the rows under `key`, and returns the calibration that has yet to judge them."""
    old, reviews = original.run, ReviewStore(database, original.key)
    labels, parity = reviews.decisions(), parity_of(old)
    items: list[Item] = []
    for result in reviews.results_of({one.case_id for one in old.reviews if one.case_id}):
        case, label = result.case, labels.get((result.position, result.repeat))
        # A reply that is judged by comparison with others cannot be judged again alone.
        if label and not (parity and parity.variant in case.variant):
            # The label is about the reply, whatever the controls said of the target.
            case.label, case.control_of, case.rests_on = label, "", ""
            case.id += f"-repeat-{result.repeat}" * (old.spec.repeats > 1)
            items.append(item := Item(Place(len(items), 0), case))
            item.set_transcript(result.transcript)
    if not items:
        raise InvalidInput(
            f"run {old.id} has no reviewed case that is judged by itself; see redrange review"
        )
    ResultStore(database, key).add_played(items, files_of=original.key)
    run = Run(
        spec=spec,
        target_profile=old.target_profile,
        metric_specs=[MetricSpec(name="accuracy")],
        is_calibration=True,
        rejudge_of=old.id,
        hand_picked=old.state != RUN_STATE_DONE
        or len(items) < old.counts.total - old.counts.errors,
    )
    run.counts.total = len(items)
    if run.hand_picked:
        run.notes.append(
            f"these {len(items)} of {old.counts.total} cases are not a random sample, since "
            "somebody chose which to review, so the figures are not the judge's error rates. "
            "To measure those, review every case of a run with --limit"
        )
    return run
