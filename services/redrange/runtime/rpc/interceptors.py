"""What happens around every call: the caller is identified, and errors get their status."""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import aclosing, asynccontextmanager, contextmanager
from typing import Any

import grpc

from redrange.common.transport import ANSWERED, PART_UNAVAILABLE
from redrange.runtime import errors
from redrange.runtime.access.authentication import Authenticator
from redrange.runtime.rpc.context import RUN_KEY, current_caller, current_run, set_current_run
from redrange.runtime.telemetry.meters import CALL_SECONDS, CALLS

log = logging.getLogger(__name__)

STATUS_CODES = {
    errors.InvalidInput: grpc.StatusCode.INVALID_ARGUMENT,
    errors.NotFound: grpc.StatusCode.NOT_FOUND,
    errors.WrongState: grpc.StatusCode.FAILED_PRECONDITION,
    errors.ServiceFailed: grpc.StatusCode.UNAVAILABLE,
}
# Details travel percent-encoded in a header; a long one would replace the status itself.
MAX_DETAILS = 600

FOR_EVERY_CALLER = ("/redrange.v1.ControllerService/", "/grpc.reflection.")

Context = grpc.aio.ServicerContext[Any, Any]


class CallInterceptor(grpc.aio.ServerInterceptor):
    def __init__(self, authenticator: Authenticator) -> None:
        self._authenticator = authenticator

    async def intercept_service(
        self,
        continuation: Callable[[grpc.HandlerCallDetails], Awaitable[Any]],
        handler_call_details: grpc.HandlerCallDetails,
    ) -> Any:
        handler = await continuation(handler_call_details)
        # Health stays open, for probes that cannot send a token.
        if handler is None or handler_call_details.method.startswith("/grpc.health."):
            return handler
        requests = "stream" if handler.request_streaming else "unary"
        responses = "stream" if handler.response_streaming else "unary"
        behaviour = getattr(handler, f"{requests}_{responses}")

        async def unary(request: Any, context: Context) -> Any:
            with _counted(handler_call_details.method, context):
                async with self._authenticated(handler_call_details, context):
                    return await behaviour(request, context)

        async def stream(request: Any, context: Context) -> AsyncIterator[Any]:
            with _counted(handler_call_details.method, context):
                async with (
                    self._authenticated(handler_call_details, context),
                    aclosing(behaviour(request, context)) as messages,
                ):
                    async for message in messages:
                        yield message

        return getattr(grpc, f"{requests}_{responses}_rpc_method_handler")(
            stream if handler.response_streaming else unary,
            handler.request_deserializer,
            handler.response_serializer,
        )

    @asynccontextmanager
    async def _authenticated(
        self, call: grpc.HandlerCallDetails, context: Context
    ) -> AsyncIterator[None]:
        metadata = dict(call.invocation_metadata)
        caller = self._authenticator.identify(
            str(metadata.get("authorization", "")),
            context.auth_context().get("x509_common_name", ()),
        )
        if caller is None:
            await context.abort(
                grpc.StatusCode.UNAUTHENTICATED,
                "the server wants a bearer token that it knows; set REDRANGE_TOKEN",
            )
        if not (caller.is_operator or call.method.startswith(FOR_EVERY_CALLER)):
            await context.abort(
                grpc.StatusCode.PERMISSION_DENIED, "only the operator may call a worker"
            )
        # Each call is a task of its own, so this holds for that call alone.
        current_caller.set(caller)
        set_current_run(metadata.get(RUN_KEY) if caller.is_operator else None)
        try:
            yield
        except errors.UserError as error:
            code = next(code for kind, code in STATUS_CODES.items() if isinstance(error, kind))
            answered = PART_UNAVAILABLE if isinstance(error, errors.Unavailable) else "1"
            await context.abort(code, str(error)[:MAX_DETAILS], ((ANSWERED, answered),))
        except grpc.aio.AbortError:
            raise
        except Exception as error:
            log.exception("%s failed", call.method)
            await context.abort(
                grpc.StatusCode.INTERNAL, f"internal error ({type(error).__name__}); see the log"
            )


@contextmanager
def _counted(method: str, context: Context) -> Iterator[None]:
    status = grpc.StatusCode.CANCELLED
    try:
        with CALL_SECONDS.timing(method):
            yield
        status = grpc.StatusCode.OK
    except grpc.aio.AbortError:
        status = context.code()
        # Not the details, which may quote a case.
        if current_run.get():
            log.info("%s ended as %s", method, status.name)
        raise
    finally:
        CALLS.add(1, method, status.name)
