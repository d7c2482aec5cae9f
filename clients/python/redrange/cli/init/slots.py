"""Keeps our slots and variables apart from a request's own text, which may look like them."""

import re
from collections.abc import Callable
from typing import Any

from redrange.common.config.yaml_files import Place

# Unicode reserves these two for a program's own use.
OPEN, CLOSE = "\ufdd0", "\ufdd1"
MARKED = re.compile(f"{OPEN}(.*?){CLOSE}")
VARIABLE = re.compile(rf"{OPEN}\$\{{(\w+)\}}{CLOSE}")


def slot(name: str) -> str:
    return f"{OPEN}{{{{{name}}}}}{CLOSE}"


def variable(name: str) -> str:
    return f"{OPEN}${{{name}}}{CLOSE}"


def as_template(text: str) -> str:
    """As an `http:` file spells it."""
    return re.sub(
        rf"{MARKED.pattern}|\{{\{{|\$\{{", lambda found: found[1] or f"\\{found[0]}", text
    )


def map_texts(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: map_texts(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [map_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def value_at(data: Any, place: Place) -> Any:
    for step in place:
        data = data[step]
    return data


def put(data: Any, place: Place, value: Any) -> None:
    value_at(data, place[:-1])[place[-1]] = value


def snake_case(name: object) -> str:
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", "_", str(name)).lower().strip("_")


def name_at(place: Place) -> str:
    """The last key, in snake case."""
    return next((snake_case(step) for step in reversed(place) if isinstance(step, str)), "")


def path_step(step: str | int) -> str:
    if isinstance(step, int):
        return f"[{step}]"
    return f".{step}" if re.fullmatch(r"[\w-]+", step) else f'["{step}"]'


def path_to(place: Place) -> str:
    return "".join(map(path_step, place)).removeprefix(".") or "$"
