"""The commands that start, follow and stop a run."""

import shlex
from pathlib import Path

from redrange.cli import display
from redrange.cli.connecting import connect
from redrange.cli.exits import INCOMPLETE, Failure
from redrange.cli.progress import progress_bar, say, waiting
from redrange.client import Client, ClientError, resolve_target
from redrange.v1.case_pb2 import OUTCOME_ERROR
from redrange.v1.messages import finished
from redrange.v1.run_pb2 import RUN_STATE_DONE, Run, RunSpec


def start(source: str, spec: RunSpec, server: str, as_json: bool) -> None:
    with connect(server) as client:
        address = spec.target.address if server else _with_absolute_folder(spec.target.address)
        spec.target.CopyFrom(resolve_target(address, spec.target.options, spec.api_key_env))
        with waiting("Preparing the cases and the target"):
            if Path(source).suffix or "/" in source:
                try:
                    spec.selection.case_file.CopyFrom(client.upload(source))
                except OSError as error:
                    raise Failure(f"cannot read {source}: {error.strerror}") from None
            else:
                spec.selection.suite = source
            run = client.create(spec)
        _follow(client, run, server, as_json)


def resume(
    name: str,
    retry_errors: bool,
    api_key_env: str,
    secret_options: dict[str, str],
    concurrency: int,
    server: str,
    as_json: bool,
) -> None:
    with connect(server) as client:
        run = client.get(name)
        if run.state != RUN_STATE_DONE or (retry_errors and run.counts.errors):
            # A server does not get to choose which of the user's variables is read.
            variable = api_key_env or ("" if server else run.spec.api_key_env)
            key = resolve_target(run.spec.target.address, api_key_env=variable).api_key
            with waiting("Preparing the target"):
                run = client.resume(
                    run.id,
                    retry_errors=retry_errors,
                    api_key=key if variable or not server else "",
                    secret_options=secret_options,
                    concurrency=concurrency,
                )
        _follow(client, run, server, as_json)


def cancel(name: str, server: str, as_json: bool) -> None:
    with connect(server) as client:
        run = client.cancel(name)
    if as_json:
        display.print_run(run, as_json=True)
    else:
        print(display.heading(run))


def _with_absolute_folder(address: str) -> str:
    """So that the run can be resumed from any folder."""
    folder = Path(address.removeprefix("hf:")).expanduser()
    return (
        f"hf:{folder.resolve()}"
        if address.startswith("hf:") and address[3:] and folder.is_dir()
        else address
    )


def _follow(client: Client, run: Run, server: str, as_json: bool) -> None:
    command = f"{run.id} --server {shlex.quote(server)}" if server else run.id
    try:
        left = run.counts.total - finished(run.counts)
        say(f"Run {run.id}: {left} requests planned, {display.subject(run)}")
        with progress_bar(run) as advance:
            for run in client.watch(run.id):  # noqa: B020 - the latest state replaces the last
                advance(run)
    except KeyboardInterrupt:
        # An embedded stack stops with this command; a server would go on spending.
        if server:
            client.cancel(run.id)
        say(f"Interrupted; finished results are kept. To go on: redrange resume {command}")
        raise
    except ClientError as error:
        raise Failure(f"{error}. To go on: redrange resume {command}", INCOMPLETE) from None
    display.print_run(run, as_json)
    if run.state != RUN_STATE_DONE:
        raise Failure(f"{run.incomplete_reason}. To go on: redrange resume {command}", INCOMPLETE)
    if run.counts.errors and run.incomplete_reason:
        first = next(client.results(run.id, [OUTCOME_ERROR], page_size=1)).verdict.reason
        raise Failure(
            f"{run.incomplete_reason}; the first: {first}. "
            f"To redo them: redrange resume {command} --retry-errors",
            INCOMPLETE,
        )
    if run.incomplete_reason:
        raise Failure(f"{run.incomplete_reason}. To see why: redrange show {command}", INCOMPLETE)
    if not as_json and finished(run.counts) > run.counts.passed:
        say(f"To read the failures: redrange show {command}")
