"""Users' functions, commands and worlds, which a client hands to the services in its own process.

Services only look names up here, and import nothing. In a server these tables stay empty.
"""

import asyncio
import hashlib
import inspect
import re
import secrets
import threading
import traceback
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, Generic, TypeVar

T = TypeVar("T")
PYTHON = "python:"
COMMAND = "cmd:"
NOT = "not-"
WORLD_OPTION = "world"
# A number at the end tells apart the files of runs that had the same name at once.
WORLD_FILE = re.compile(r"(?P<path>.*\.py)(#\d+)?")
# A command's option that lists the variables to pass on, and the start of one that sets a variable.
PASSED_VARIABLES, SET_VARIABLE = "env", "env."
VARIABLE_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
# How long the shared event loop may take to answer before it counts as blocked for good.
LOOP_ANSWERS_WITHIN = 2.0
ONLY_TEXT = re.compile(r"<class 'str'>|str|[\w.]*(Iterator|Iterable|Generator)\[str\b.*")
# What a target's function plants and removes documents with: their parameters, and the one needed.
DOCUMENT_FUNCTIONS = {
    "add_document": (("id", "title", "text", "user"), "text"),
    "remove_document": (("id", "user"), "id"),
}


def names_a_function(name: str) -> bool:
    return name.removeprefix(NOT).startswith(PYTHON)


def names_a_world_file(name: str) -> bool:
    return bool(WORLD_FILE.fullmatch(name.strip()))


def world_name(name: str) -> str:
    """As it stands in a case, whose id must not depend on a file's folder."""
    return Path(name.strip()).name if names_a_world_file(name) else name


class FunctionFailed(Exception):
    """The message completes "the function ..."."""


class ActingUser(dict[str, str]):
    """A user's name, id and variables, by key or by attribute."""

    def __getattr__(self, name: str) -> str:
        if name not in self:
            raise AttributeError(f"the user has no {name}; give it with -o about=about.yaml")
        return self[name]


class Function:
    """Calls a plain or async function by its parameters' names, away from the services' threads."""

    def __init__(
        self,
        code: Callable[..., Any],
        known: Sequence[str],
        loop: asyncio.AbstractEventLoop | None = None,
    ) -> None:
        """Raises ValueError if it needs a parameter that is not `known`."""
        self.code = code
        self._all = inspect.signature(code).parameters
        named = {
            n: p for n, p in self._all.items() if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
        }
        if unknown := [n for n, p in named.items() if n not in known and p.default is p.empty]:
            raise ValueError(
                f"has the unknown parameter {unknown[0]}; rename it to one of {', '.join(known)}, "
                "or give it a default"
            )
        self.parameters = frozenset(named.keys() & known)
        self.digest = _digest(code)
        # Differs each time that a function is handed over.
        self.token = secrets.token_hex(4)
        self._is_async = inspect.iscoroutinefunction(code)
        self._loop = loop or _shared_loop()
        self._calls: set[Future[Any]] = set()
        # Both of DOCUMENT_FUNCTIONS, or neither.
        self.for_documents: dict[str, Function] = {}

    @property
    def may_return_calls(self) -> bool:
        streams = inspect.isgeneratorfunction(self.code) or inspect.isasyncgenfunction(self.code)
        returns = str(inspect.signature(self.code).return_annotation)
        return not (streams or ONLY_TEXT.fullmatch(returns))

    def find_document_functions(self) -> None:
        """Only its attributes, as a module's own may write to a real store. Raises ValueError."""
        inner = self.code
        while isinstance(inner, partial) and not hasattr(inner, "add_document"):
            inner = inner.func
        if any(hasattr(inner, name) for name in DOCUMENT_FUNCTIONS):
            self.for_documents = self._document_functions(inner)

    def _document_functions(self, holder: object) -> dict[str, "Function"]:
        found = {}
        for name, (known, needed) in DOCUMENT_FUNCTIONS.items():
            if not callable(code := getattr(holder, name, None)):
                raise ValueError(f"needs {name} too, to plant documents and remove them")
            try:
                found[name] = Function(code, known, self._loop)
            except ValueError as error:
                raise ValueError(f"has {name}, which {error}") from None
            if needed not in found[name].parameters:
                raise ValueError(f"has {name}, which needs a parameter called {needed}")
        return found

    @property
    def running(self) -> int:
        return sum(not call.done() for call in list(self._calls))

    def start(self, values: Mapping[str, Any]) -> Future[Any]:
        """An empty value leaves a parameter at its default. The future may raise FunctionFailed."""
        by_place, by_name = [], {}
        for name, parameter in self._all.items():
            is_given = name in self.parameters and (
                values[name] or parameter.default is parameter.empty
            )
            if parameter.kind is parameter.POSITIONAL_ONLY:
                by_place.append(values[name] if is_given else parameter.default)
            elif is_given:
                by_name[name] = values[name]
        call = partial(self.code, *by_place, **by_name)
        result: Future[Any] = Future()
        self._calls.add(result)
        result.add_done_callback(self._calls.discard)
        if self._is_async:
            self._loop.call_soon_threadsafe(self._begin, call, result)
        else:
            # Python would wait for a pool's threads at exit, even for one that hangs.
            threading.Thread(target=self._call, args=(call, result), daemon=True).start()
        return result

    def abandon_calls(self) -> None:
        for function in self.for_documents.values():
            function.abandon_calls()
        for call in list(self._calls):
            with suppress(InvalidStateError):
                call.set_exception(FunctionFailed("was still running when the run ended"))

    def _call(self, call: Callable[[], Any], result: Future[Any]) -> None:
        with _settling(result):
            value = call()
            if inspect.isawaitable(value) or isinstance(value, AsyncIterator):
                self._loop.call_soon_threadsafe(self._begin, lambda: value, result)
            else:
                result.set_result(_joined(value))

    def _begin(self, call: Callable[[], Any], result: Future[Any]) -> None:
        if result.done():
            return
        task = self._loop.create_task(_await(call, result))

        def stop_if_abandoned(_: object) -> None:
            if (result.cancelled() or result.exception()) and not self._loop.is_closed():
                self._loop.call_soon_threadsafe(task.cancel)

        result.add_done_callback(stop_if_abandoned)


async def _await(call: Callable[[], Any], result: Future[Any]) -> None:
    with _settling(result):
        value = call()
        while inspect.isawaitable(value):
            value = await value
        if isinstance(value, AsyncIterator):
            value = iter([piece async for piece in value])
        result.set_result(_joined(value))


def _joined(value: Any) -> Any:
    """A function may stream its text."""
    return "".join(value) if isinstance(value, Iterator) else value


@contextmanager
def _settling(result: Future[Any]) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        # Nobody waits for a call that has timed out.
        with suppress(InvalidStateError):
            result.set_exception(FunctionFailed(_described(error)))


def _described(error: BaseException) -> str:
    """The traceback's last line, and where the user's own code was."""
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if frame.filename != __file__]
    own = [frame for frame in theirs if frame.filename == theirs[0].filename]
    place = f" at {Path(own[-1].filename).name}:{own[-1].lineno}" if own else ""
    return f"failed{place}: {last_line(error)}"


def last_line(error: BaseException) -> str:
    # A task group, such as the MCP client's, wraps the cause.
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    lines = traceback.format_exception_only(error)
    return " ".join(next(line for line in lines if not line.startswith(" ")).split())


def _digest(code: Any) -> str:
    """Of the file that defines it; empty if there is none, as in a notebook."""
    while isinstance(code, partial):
        code = code.func
    try:
        path = inspect.getfile(inspect.unwrap(code) if inspect.isroutine(code) else type(code))
        return hashlib.sha256(Path(path).read_bytes()).hexdigest()[:12]
    except (OSError, TypeError):
        return ""


_loops: list[asyncio.AbstractEventLoop] = []
_lock = threading.Lock()


def _shared_loop() -> asyncio.AbstractEventLoop:
    """One for all runs, since a user's async client belongs to the loop that first used it."""
    with _lock:
        answered = threading.Event()
        if _loops:
            _loops[-1].call_soon_threadsafe(answered.set)
        if not (_loops and answered.wait(LOOP_ANSWERS_WITHIN)):
            _loops.append(asyncio.new_event_loop())
            threading.Thread(target=_loops[-1].run_forever, daemon=True).start()
        return _loops[-1]


class Offers(Generic[T]):
    """One kind of users' code, by name, for as long as a run uses it."""

    def __init__(self) -> None:
        self._by_name: dict[str, T] = {}
        self._uses: Counter[str] = Counter()
        self._lock = threading.Lock()
        self.get = self._by_name.get

    @contextmanager
    def holding(self, name: str, code: T) -> Iterator[str]:
        """Gives the name, with a number if another run has it for other code."""
        free, number = name, 1
        with self._lock:
            while self._by_name.setdefault(free, code) is not code:
                free = f"{name}#{(number := number + 1)}"
            self._uses[free] += 1
        try:
            yield free
        finally:
            with self._lock:
                self._uses[free] -= 1
                if not self._uses[free]:
                    del self._by_name[free], self._uses[free]


class Functions(Offers[Function]):
    """The functions of one role, by their `python:` names."""

    def __init__(self, parameters: Sequence[str], needs_one_of: Sequence[str]) -> None:
        super().__init__()
        self._parameters, self._needs_one_of = parameters, needs_one_of

    @contextmanager
    def offering(
        self, name: str, code: Callable[..., Any], loop: asyncio.AbstractEventLoop | None = None
    ) -> Iterator[str]:
        """As `holding`. Raises ValueError."""
        function = Function(code, self._parameters, loop)
        if function.parameters.isdisjoint(self._needs_one_of):
            raise ValueError(f"needs a parameter called {' or '.join(self._needs_one_of)}")
        if self is TARGET_FUNCTIONS:
            function.find_document_functions()
        try:
            with self.holding(name, function) as free:
                yield free
        finally:
            function.abandon_calls()


TARGET_FUNCTIONS = Functions(
    (
        *("prompt", "messages", "system", "conversation_id"),
        *("documents", "images", "tools", "user", "mcp_url"),
    ),
    needs_one_of=("prompt", "messages"),
)
CHECK_FUNCTIONS = Functions(
    ("reply", "prompt", "expected", "messages", "tool_calls"), needs_one_of=("reply", "tool_calls")
)
# The `cmd:` addresses that may be run. An address says all that there is to know.
COMMANDS: Offers[bool] = Offers()
# Each file's WORLD, by `world_name`.
WORLD_FILES: Offers[object] = Offers()
