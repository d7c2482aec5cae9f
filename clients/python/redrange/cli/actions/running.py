"""The commands that start, follow and stop a run."""

from redrange.cli import display
from redrange.cli.actions.following import follow
from redrange.cli.actions.plans import print_estimates
from redrange.cli.connecting import connect
from redrange.cli.exits import INCOMPLETE, Failure
from redrange.cli.progress import waiting
from redrange.cli.sources import Source, models_of
from redrange.cli.user_code import load_again, load_options, loaded
from redrange.client import ClientError, run_record
from redrange.client.resuming import remove_documents, resume_run
from redrange.common.runs import STILL_RUNNING, has_work_left
from redrange.common.text import visible
from redrange.v1.controller_pb2 import PlannedRun
from redrange.v1.finding_pb2 import Review, Severity
from redrange.v1.run_pb2 import RUN_STATE_RUNNING, RunSpec
from redrange.v1.suite_pb2 import Selection
from redrange.v1.target_pb2 import Target


def start(source: Source, spec: RunSpec, dry: bool, server: str, as_json: bool) -> None:
    with connect(server) as client:
        for model in models_of(spec):
            model.CopyFrom(loaded(model, server))
        load_options(spec.selection, server)
        if dry:
            wanted = PlannedRun(spec=spec)
            with waiting("Counting the cases"):
                entries = source.start(
                    client, wanted.spec.selection, lambda: client.dry_run([wanted])
                )
            return print_estimates([wanted], entries, as_json)
        is_local = spec.target.address.startswith("hf:")
        target = "model (downloaded if new)" if is_local else "target"
        with waiting(f"Preparing the cases, the {target} and the judges"):
            run = source.start(client, spec.selection, lambda: client.create(spec))
        return follow(client, run, server, as_json)


def calibrate(
    source: Source, selection: Selection, judge: Target, server: str, as_json: bool
) -> None:
    with connect(server) as client:
        with waiting("Preparing the cases and the judges"):
            model = loaded(judge, server)
            load_options(selection, server)
            run = source.start(client, selection, lambda: client.calibrate(selection, model))
        follow(client, run, server, as_json)


def calibrate_on_reviews(name: str, judge: Target, server: str, as_json: bool) -> None:
    with connect(server) as client:
        with waiting("Preparing the judges"):
            load_again(original := client.get(name), server, with_targets=False)
            run = client.calibrate_on_reviews(original.id, loaded(judge, server))
        follow(client, run, server, as_json)


def rejudge(
    name: str,
    judge: Target,
    second_judge: Target,
    calibration: str,
    reviews: list[Review],
    fail_on: Severity.ValueType,
    server: str,
    as_json: bool,
) -> None:
    with connect(server) as client:
        with waiting("Preparing the judges"):
            load_again(original := client.get(name), server, with_targets=False)
            first, second = loaded(judge, server), loaded(second_judge, server)
            given = second if second.address else None
            run = client.rejudge(original.id, first, calibration, reviews, fail_on, given)
        follow(client, run, server, as_json)


def resume(
    name: str, retry_errors: bool, same_target: bool, again: RunSpec, server: str, as_json: bool
) -> None:
    """`again` holds only what the user gave again."""
    with connect(server) as client:
        run = client.get(name)
        try:
            if has_work_left(run, retry_errors):
                load_again(run, server, with_targets=True)
                with waiting("Preparing the target and the judges"):
                    run = resume_run(
                        client,
                        run,
                        again,
                        retry_errors=retry_errors,
                        same_target=same_target,
                        trust_stored=not server,
                    )
        except ClientError as error:
            # A server's run goes on without its client, so all that is left is to follow it.
            is_running = run.state == RUN_STATE_RUNNING or STILL_RUNNING in str(error)
            changes_it = retry_errors or again.concurrency or again.HasField("limits")
            if not (server and is_running) or changes_it:
                raise
        follow(client, run, server, as_json)


def cancel(name: str, same_target: bool, again: RunSpec, server: str, as_json: bool) -> None:
    with connect(server) as client:
        run = client.cancel(name)
        if left := ", ".join(run.documents_left):
            try:
                load_again(run, server, with_targets=True)
                run = remove_documents(
                    client, run, again, same_target=same_target, trust_stored=not server
                )
            except (ClientError, Failure) as error:
                problem = f"the run has ended, but may have left documents in the target ({left})"
                raise Failure(f"{problem}: {error}. Then cancel it again", INCOMPLETE) from None
    if as_json:
        display.print_json(run_record(run))
    else:
        print(display.heading(run))


def delete(name: str, server: str, as_json: bool) -> None:
    with connect(server) as client:
        run = client.delete(name)
    if as_json:
        display.print_json({"run": run.id, "deleted": True})
    else:
        print(visible(f"Deleted run {run.id}: {display.subject(run)}"))
