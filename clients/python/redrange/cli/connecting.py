"""Reaches a stack, or starts one. The only part of the CLI that imports the services."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING

import grpc

from redrange.cli.exits import BAD_INPUT, BROKEN_PIPE, INCOMPLETE, Failure
from redrange.cli.progress import say
from redrange.client import Client, ClientError

if TYPE_CHECKING:
    from redrange.stack.doctor import Diagnosis

# How long a command waits for a server's worker to come back.
MAX_WAIT_SECONDS = 120
SERVER_ERRORS = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.INTERNAL, grpc.StatusCode.UNKNOWN)


@contextmanager
def connect(server: str, patience: float = MAX_WAIT_SECONDS) -> Iterator[Client]:
    try:
        with (
            nullcontext(server) if server else embedded() as address,
            Client(address, patience=patience, on_wait=say) as client,
        ):
            yield client
            sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `head`, has all that it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(BROKEN_PIPE)
    except ClientError as error:
        raise Failure(
            str(error), INCOMPLETE if error.code in SERVER_ERRORS else BAD_INPUT
        ) from None


@contextmanager
def embedded() -> Iterator[str]:
    from redrange.stack import hosting

    try:
        with hosting.embedded() as address:
            yield address
    except hosting.UserError as error:
        raise Failure(str(error)) from None


def serve(services: Sequence[str], listen: str) -> None:
    from redrange.stack import hosting

    def announce(address: str) -> None:
        print(f"listening on {address}", file=sys.stderr, flush=True)

    try:
        hosting.serve(services, listen, announce)
    except hosting.UserError as error:
        raise Failure(str(error)) from None


def diagnose(server: str) -> "list[Diagnosis]":
    from redrange.stack.doctor import diagnose_machine

    def services() -> str:
        with connect(server, patience=0) as client:
            return f"{server or 'in process'}; suites: {len(client.suites())}"

    return diagnose_machine(services, server)
