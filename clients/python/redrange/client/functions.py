"""Offers the functions, commands and worlds that the user names to the services in this process."""

import asyncio
import importlib.util
import inspect
import os
import sys
import traceback
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial, reduce
from pathlib import Path
from types import ModuleType
from typing import Any

from redrange.client.commands import with_absolute_paths
from redrange.client.errors import ClientError, as_client_error
from redrange.common.functions import (
    CHECK_FUNCTIONS,
    COMMAND,
    COMMANDS,
    NOT,
    PYTHON,
    TARGET_FUNCTIONS,
    WORLD_FILE,
    WORLD_FILES,
    WORLD_OPTION,
    Functions,
    last_line,
    names_a_function,
    world_name,
)
from redrange.v1.suite_pb2 import Selection

Named = str | Callable[..., Any]
BEHIND_HTTP = "serve the {} over HTTP and use an http: target"


class OfferedFunctions(ExitStack):
    """What it is given stays on offer until it is closed. Other names pass through unchanged."""

    def __init__(self, server: str, loop: asyncio.AbstractEventLoop | None = None) -> None:
        super().__init__()
        self._server, self._loop = server, loop
        self._names: dict[tuple[Functions, object], str] = {}

    def target(self, given: Named, folder: Path = Path()) -> str:
        """Its address. A file's path is made absolute, so that a resume works from any folder."""
        if not isinstance(given, str):
            return self._offer(TARGET_FUNCTIONS, given, folder)
        if given.startswith(COMMAND):
            self._require_no_server("a cmd: target", BEHIND_HTTP.format("program"))
            given = COMMAND + with_absolute_paths(given.removeprefix(COMMAND), folder)
        elif given.startswith(PYTHON):
            given = _with_path(given, lambda path: (folder / path).absolute())
        return self.stored_target(given, folder)

    def stored_target(self, address: str, folder: Path = Path()) -> str:
        """One whose paths are settled, so that this folder's files cannot change a command."""
        if address.startswith(COMMAND):
            self._require_no_server("a cmd: target", BEHIND_HTTP.format("program"))
            return self.enter_context(COMMANDS.holding(address, True))
        is_a_function = address.startswith(PYTHON)
        return self._offer(TARGET_FUNCTIONS, address, folder) if is_a_function else address

    def worlds(self, selection: Selection, folder: Path = Path()) -> None:
        """Offers the files among the option `world`, and makes their paths absolute there."""
        if names := selection.options.get(WORLD_OPTION):
            offered = (self._world(name, folder) for name in names.split(","))
            selection.options[WORLD_OPTION] = ",".join(offered)

    def stored_worlds(self, selection: Selection) -> None:
        for name in selection.options.get(WORLD_OPTION, "").split(","):
            if self._world(name, Path()) != name:
                raise ClientError(
                    f"another run in this process has a world called {world_name(name)}; "
                    "wait for it to end"
                )

    def check(self, given: Named, folder: Path = Path()) -> str:
        """Its kind. That goes into the ids of cases, so a relative path stays relative."""
        if not isinstance(given, str):
            return self._offer(CHECK_FUNCTIONS, given, folder)
        if not names_a_function(name := given.strip()):
            return given
        plain = _with_path(name.removeprefix(NOT), lambda path: folder / path)
        return NOT * name.startswith(NOT) + self._offer(CHECK_FUNCTIONS, plain, folder)

    def _world(self, name: str, folder: Path) -> str:
        if not (found := WORLD_FILE.fullmatch(name.strip())):
            return name
        self._require_no_server(found["path"], "install the world on the server as a plug-in")
        path = (folder / os.path.expanduser(found["path"])).absolute()  # noqa: PTH111
        if "," in str(path):
            raise ClientError(f"move {path} to a folder without a comma, as commas separate worlds")
        world = _loaded(found["path"], str(path), "WORLD", folder)
        return str(path.parent / self.enter_context(WORLD_FILES.holding(world_name(name), world)))

    def _require_no_server(self, name: str, instead: str) -> None:
        if self._server:
            raise ClientError(
                f"{name} can run only in this process, since a server runs no code that a client "
                f"names; leave out the server (and REDRANGE_SERVER), or {instead}"
            )

    def _offer(self, functions: Functions, given: Named, folder: Path) -> str:
        if not (isinstance(given, str) or callable(given)):
            raise ClientError(f"a target or a check is text or a function, not {given!r:.80}")
        name = given if isinstance(given, str) else name_of(given)
        self._require_no_server(name, BEHIND_HTTP.format("function"))
        key = (functions, given if isinstance(given, str) else id(given))
        if key not in self._names:
            code = _imported(given, folder) if isinstance(given, str) else given
            with as_client_error(f"the function {name} "):
                self._names[key] = self.enter_context(functions.offering(name, code, self._loop))
        return self._names[key]


def name_of(code: Callable[..., Any]) -> str:
    """With angle brackets, as in <lambda>, unless importing the name gives this very function."""
    inner = code
    while isinstance(inner, partial):
        inner = inner.func
    module = getattr(inner, "__module__", None) or "unknown"
    name = getattr(inner, "__name__", type(inner).__name__)
    home = sys.modules.get(module)
    if module == "__main__" or getattr(home, name, None) is not code:
        name = f"<{name.strip('<>')}>"
    return f"{PYTHON}{module}:{name}"


def _parts(name: str) -> tuple[str, str]:
    """A number at the end tells apart the functions of runs that had the same name at once."""
    where, _, attribute = name.removeprefix(PYTHON).rpartition(":")
    return where, attribute.partition("#")[0]


def _is_file(where: str) -> bool:
    return where.endswith(".py") or "/" in where


def _with_path(name: str, change: Callable[[Path], Path]) -> str:
    where = _parts(name)[0]
    path = Path(os.path.expanduser(where))  # noqa: PTH111 - this never raises
    return name.replace(PYTHON + where, f"{PYTHON}{change(path)}", 1) if _is_file(where) else name


def _imported(name: str, folder: Path) -> Callable[..., Any]:
    where, attribute = _parts(name)
    if not (where and attribute):
        raise ClientError("name a function as python:FILE_OR_MODULE:NAME, as in python:bot.py:ask")
    if attribute.startswith("<"):
        raise ClientError(
            f"{name} was given to redrange.api, and cannot be imported; "
            "give the function again, with redrange.api.resume"
        )
    found = _loaded(name, where, attribute, folder)
    if not callable(found) or inspect.isclass(found):
        raise ClientError(f"{name} is not a function")
    return found  # type: ignore[no-any-return]


def _loaded(name: str, where: str, attribute: str, folder: Path) -> Any:
    if _is_file(where) and not Path(where).is_file():
        raise ClientError(f"cannot import {name}: there is no file {Path(where).absolute()}")
    try:
        module = _file(Path(where).resolve()) if _is_file(where) else _module(where, folder)
        return reduce(getattr, attribute.split("."), module)
    except (Exception, SystemExit) as error:
        raise ClientError(f"cannot import {name}: {last_line(error)}{_place(error)}") from error


def _place(error: BaseException) -> str:
    """The last line that ran in the imported file, or the line that Python could not read."""
    frames = traceback.extract_tb(error.__traceback__)
    imported = next((frame.filename for frame in frames if frame.name == "<module>"), "")
    places = [(frame.filename, frame.lineno) for frame in frames if frame.filename == imported]
    if isinstance(error, SyntaxError) and error.filename and error.filename.endswith(".py"):
        places.append((error.filename, error.lineno))
    return f" ({Path(places[-1][0]).name}, line {places[-1][1]})" if places else ""


def _module(name: str, folder: Path) -> ModuleType:
    _add_to_path(folder)
    return importlib.import_module(name)


def _file(path: Path) -> ModuleType:
    """It can import its neighbours, and if it is in a package, it is imported as part of that."""
    root = path.parent
    while (root / "__init__.py").is_file() and root != root.parent:
        root = root.parent
    _add_to_path(root)
    name = ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
    try:
        usual = importlib.util.find_spec(name)
    except (ModuleNotFoundError, ValueError):
        usual = None
    if usual and usual.origin and Path(usual.origin).resolve() == path:
        return importlib.import_module(name)
    # Another module has its name.
    if (name := str(path)) not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        if not (spec and spec.loader):
            raise ImportError("the file's name must end in .py")
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _add_to_path(folder: Path) -> None:
    if (entry := str(folder.resolve())) not in sys.path:
        sys.path.insert(0, entry)
    importlib.invalidate_caches()
