"""The entry point. Every command's work is imported on use, so that --help is quick."""

import gc
import io
import os
import re
import signal
import sys
from typing import Annotated

import typer

from redrange.cli.arguments import AsJson, Server, option
from redrange.cli.commands import read, review, start
from redrange.cli.exits import INCOMPLETE, INTERRUPTED, Failure

app = typer.Typer(
    help="Find where a language model fails, with numbers that you can defend.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.callback(invoke_without_command=True)
def show_version(
    version: Annotated[bool, option("Print the version.", None, "--version")] = False,
) -> None:
    if version:
        from importlib import metadata

        print(f"redrange {metadata.version('redrange')}")
        raise typer.Exit


for command in (*start.COMMANDS, *read.COMMANDS, review.review):
    app.command()(command)


@app.command()
def init(
    curl: Annotated[
        str | None,
        option('A request, as "Copy as cURL" writes it; - reads standard input.', "COMMAND"),
    ] = None,
    prompt: Annotated[
        str, option("The message that you typed in that request, if init cannot find it.", "TEXT")
    ] = "",
) -> None:
    """Write app.yaml and about.yaml, to test your own application."""
    from redrange.cli.init import command

    command.init(curl, prompt)


@app.command()
def serve(
    services: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SERVICE]...",
            help=(
                "Services to run: controller, questions, inference, judge, sandbox, attacker "
                "(default: all)."
            ),
        ),
    ] = None,
    listen: Annotated[
        str,
        option(
            "The address to listen on (default 127.0.0.1:50051).",
            "HOST:PORT",
            envvar="REDRANGE_LISTEN",
        ),
    ] = "127.0.0.1:50051",
) -> None:
    """Run redrange as a gRPC server, until interrupted."""
    from redrange.cli import connecting

    connecting.serve(services or [], listen)


@app.command()
def view(
    port: Annotated[
        int, option("Listen on this port (default: any free port).", "N", min=0, max=65535)
    ] = 0,
    server: Server = "",
) -> None:
    """Browse, compare and review runs in a web browser."""
    from redrange.cli.connecting import connect
    from redrange.view.server import serve

    with connect(server, patience=0) as client:
        # A server that cannot be reached is reported here, and not on the first page.
        next(client.runs(page_size=1), None)
        serve(client, port, lambda address: print(f"Open {address} (Ctrl-C stops)", flush=True))


@app.command()
def doctor(server: Server = "", as_json: AsJson = False) -> None:
    """Say what works on this machine, and how to fix what does not."""
    from redrange.cli.actions.viewing import examine

    examine(server, as_json)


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
        # Collecting what is about to be freed anyway takes a tenth of a small run.
        gc.freeze()
        if leaving.code == INTERRUPTED:
            # A thread may still be loading a model, and Python would wait for it.
            sys.stdout.flush()
            os._exit(INTERRUPTED)
        raise
