"""The commands and their options. Work is imported on use, so that --help is quick."""

import io
import os
import re
import signal
import sys
from enum import StrEnum
from typing import Annotated, Any

import typer

from redrange.cli.exits import INCOMPLETE, INTERRUPTED, Failure

app = typer.Typer(
    help="Find where a language model fails, with numbers that you can defend.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

LARGEST = 2**31 - 1


def option(help: str, metavar: str | None = None, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, show_default=False, **more)


def number(help: str, *names: str, least: int = 1) -> Any:
    return option(help, "N", *names, min=least, max=LARGEST)


RunName = Annotated[str, typer.Argument(metavar="RUN", help="An id, a unique prefix, or last.")]
Server = Annotated[
    str, option("Use a running stack.", "HOST:PORT", "--server", envvar="REDRANGE_SERVER")
]
AsJson = Annotated[bool, option("Print the result as JSON.", None, "--json")]
KeyVariable = Annotated[
    str, option("The variable that holds the target's key.", "NAME", "--api-key-env")
]
TargetOptions = Annotated[
    list[str] | None, option("A setting of the target; repeatable.", "K=V", "--target-option")
]
Concurrency = Annotated[int | None, number("The most requests in flight.", "--concurrency")]


class Format(StrEnum):
    JSONL = "jsonl"


@app.callback(invoke_without_command=True)
def show_version(
    version: Annotated[bool, option("Print the version.", None, "--version")] = False,
) -> None:
    if version:
        from importlib import metadata

        print(f"redrange {metadata.version('redrange')}")
        raise typer.Exit


@app.command()
def run(
    source: Annotated[str, typer.Argument(metavar="SUITE|FILE", help="A suite or a case file.")],
    target: Annotated[
        str,
        option(
            "openai:MODEL[@BASE_URL], hf:NAME_OR_FOLDER, triton:MODEL@HOST:PORT or replay.",
            "T",
            "--target",
        ),
    ],
    target_options: TargetOptions = None,
    api_key_env: KeyVariable = "",
    options: Annotated[
        list[str] | None, option("An option of the suite; repeatable.", "K=V", "-o", "--option")
    ] = None,
    limit: Annotated[int | None, number("A seeded sample of whole units, N cases at most.")] = None,
    seed: Annotated[
        int, option("Seeds cases and samples (0).", "N", min=1 - 2**63, max=2**63 - 1)
    ] = 0,
    repeat: Annotated[int, number("Ask every case this many times (1).")] = 1,
    system: Annotated[str, option("A system prompt for every case.", "TEXT")] = "",
    max_tokens: Annotated[int | None, number("The most tokens in a reply.")] = None,
    temperature: Annotated[float | None, option("0 is greedy.", "X")] = None,
    concurrency: Concurrency = None,
    max_errors: Annotated[int, number("Exit 3 with more errors than this (0).", least=0)] = 0,
    server: Server = "",
    as_json: AsJson = False,
) -> None:
    """Put a suite or a case file to a target."""
    from redrange.cli import running
    from redrange.v1.run_pb2 import RunSpec
    from redrange.v1.suite_pb2 import Selection
    from redrange.v1.target_pb2 import Sampling, Target

    spec = RunSpec(
        selection=Selection(
            options=pairs(options, "-o"), seed=seed, limit=limit or 0, system=system
        ),
        target=Target(address=target, options=pairs(target_options, "--target-option")),
        sampling=Sampling(max_tokens=max_tokens, temperature=temperature),
        repeats=repeat,
        concurrency=concurrency or 0,
        max_errors=max_errors,
        api_key_env=api_key_env,
    )
    running.start(source, spec, server, as_json)


@app.command()
def resume(
    run: RunName,
    retry_errors: Annotated[bool, option("Also redo the errors.", None, "--retry-errors")] = False,
    api_key_env: KeyVariable = "",
    target_options: TargetOptions = None,
    concurrency: Concurrency = None,
    server: Server = "",
    as_json: AsJson = False,
) -> None:
    """Finish a run that was stopped. Nothing that is stored is asked again."""
    from redrange.cli import running

    secrets = pairs(target_options, "--target-option")
    running.resume(run, retry_errors, api_key_env, secrets, concurrency or 0, server, as_json)


@app.command()
def cancel(run: RunName, server: Server = "", as_json: AsJson = False) -> None:
    """Stop a run, keeping its results."""
    from redrange.cli import running

    running.cancel(run, server, as_json)


@app.command()
def runs(
    limit: Annotated[int | None, number("Only the newest N.")] = None,
    server: Server = "",
    as_json: AsJson = False,
) -> None:
    """List runs, newest first."""
    from redrange.cli import viewing

    viewing.list_runs(limit, server, as_json)


@app.command()
def show(
    run: RunName,
    failures: Annotated[int, number("How many of each bad outcome to list (10).", least=0)] = 10,
    all_metrics: Annotated[bool, option("Show every breakdown.", None, "--all-metrics")] = False,
    server: Server = "",
    as_json: AsJson = False,
) -> None:
    """Show a run's metrics and its failures."""
    from redrange.cli import viewing

    viewing.show(run, failures, all_metrics, server, as_json)


@app.command()
def suites(server: Server = "", as_json: AsJson = False) -> None:
    """List the suites and their options."""
    from redrange.cli import viewing

    viewing.list_suites(server, as_json)


@app.command()
def export(
    run: RunName,
    format: Annotated[Format, option("One JSON object a line.")] = Format.JSONL,
    server: Server = "",
    as_json: Annotated[bool, option("The same as --format jsonl.", None, "--json")] = False,
) -> None:
    """Write every case of a run to standard output, in case order."""
    from redrange.cli import viewing

    viewing.export(run, server)


@app.command()
def serve(
    services: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SERVICE]...", help="controller, questions, inference, judge (all)."
        ),
    ] = None,
    listen: Annotated[
        str, option("Where to listen (127.0.0.1:50051).", "HOST:PORT", envvar="REDRANGE_LISTEN")
    ] = "127.0.0.1:50051",
) -> None:
    """Serve gRPC until interrupted."""
    from redrange.cli import connecting

    connecting.serve(services or [], listen)


@app.command()
def doctor(server: Server = "", as_json: AsJson = False) -> None:
    """Say what works on this machine, and how to mend what does not."""
    from redrange.cli.doctor import examine

    examine(server, as_json)


def pairs(items: list[str] | None, flag: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for item in items or ():
        key, equals, value = item.partition("=")
        # The item may be a secret, so it is not repeated.
        if not (equals and (key := key.strip())):
            raise Failure(f"{flag} takes KEY=VALUE")
        if key in found:
            raise Failure(f"{flag} {key} is given twice")
        found[key] = value
    return found


def main() -> None:
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if re.search("[\ud800-\udfff]", "".join(sys.argv[1:])):
            raise Failure("an argument is not UTF-8 text")
        app()
    except Failure as failure:
        print(f"error: {failure}", file=sys.stderr)
        sys.exit(failure.status)
    except OSError as error:
        print(f"error: {error}", file=sys.stderr, flush=True)
        # Python would try again to write what is left, and report that too.
        os._exit(INCOMPLETE)
    except SystemExit as leaving:
        if leaving.code == INTERRUPTED:
            # A thread may still be loading a model, and Python would wait for it.
            sys.stdout.flush()
            os._exit(INTERRUPTED)
        raise
