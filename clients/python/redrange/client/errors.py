"""The one error that the client raises."""

from collections.abc import Iterator
from contextlib import contextmanager

import grpc


class ClientError(Exception):
    """A call failed. The message names the cause, and `code` is the gRPC status."""

    def __init__(
        self, message: str, code: grpc.StatusCode = grpc.StatusCode.INVALID_ARGUMENT
    ) -> None:
        super().__init__(message)
        self.code = code


@contextmanager
def as_client_error(prefix: str = "") -> Iterator[None]:
    """The helpers that clients share with the services raise ValueError for bad input."""
    try:
        yield
    except ValueError as error:
        raise ClientError(f"{prefix}{error}") from None
