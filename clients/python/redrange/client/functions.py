"""Imports the functions that the user names, and offers them to the services in this process."""

import asyncio
import importlib.util
import inspect
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial, reduce
from pathlib import Path
from types import ModuleType
from typing import Any

from redrange.client.errors import ClientError, as_client_error
from redrange.common.functions import (
    CHECK_FUNCTIONS,
    NOT,
    PYTHON,
    TARGET_FUNCTIONS,
    Functions,
    last_line,
    names_a_function,
)

Named = str | Callable[..., Any]


class OfferedFunctions(ExitStack):
    """What it is given stays on offer until it is closed. Other names pass through unchanged."""

    def __init__(self, server: str, loop: asyncio.AbstractEventLoop | None = None) -> None:
        super().__init__()
        self._server, self._loop = server, loop
        self._names: dict[tuple[Functions, object], str] = {}

    def target(self, given: Named, folder: Path = Path()) -> str:
        """Its address. A file's path is made absolute, so that a resume works from any folder."""
        if isinstance(given, str):
            if not given.startswith(PYTHON):
                return given
            given = _with_path(given, lambda path: (folder / path).absolute())
        return self._offer(TARGET_FUNCTIONS, given, folder)

    def check(self, given: Named, folder: Path = Path()) -> str:
        """Its kind. That goes into the ids of cases, so a relative path stays relative."""
        if not isinstance(given, str):
            return self._offer(CHECK_FUNCTIONS, given, folder)
        if not names_a_function(name := given.strip()):
            return given
        plain = _with_path(name.removeprefix(NOT), lambda path: folder / path)
        return NOT * name.startswith(NOT) + self._offer(CHECK_FUNCTIONS, plain, folder)

    def _offer(self, functions: Functions, given: Named, folder: Path) -> str:
        if not (isinstance(given, str) or callable(given)):
            raise ClientError(f"a target or a check is text or a function, not {given!r:.80}")
        name = given if isinstance(given, str) else name_of(given)
        if self._server:
            raise ClientError(
                f"{name} can run only in this process, since a server runs no code that a client "
                "names; leave out the server (and REDRANGE_SERVER), or serve the function over "
                "HTTP and use an http: target"
            )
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
    if _is_file(where) and not Path(where).is_file():
        raise ClientError(f"cannot import {name}: there is no file {Path(where).absolute()}")
    try:
        module = _file(Path(where).resolve()) if _is_file(where) else _module(where, folder)
        found: Any = reduce(getattr, attribute.split("."), module)
    except (Exception, SystemExit) as error:
        raise ClientError(f"cannot import {name}: {last_line(error)}") from error
    if not callable(found) or inspect.isclass(found):
        raise ClientError(f"{name} is not a function")
    return found  # type: ignore[no-any-return]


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
