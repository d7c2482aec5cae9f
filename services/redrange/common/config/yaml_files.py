"""Reads a YAML file into a model, with messages that name the line."""

import os
import re
from collections.abc import Iterator
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from redrange.common.config.yaml_comments import CUT_BY_COMMENT, Comments

LONGEST_TEXT = 1 << 20
# In the file of an `http:` target: ${NAME} or ${NAME:-default}, unless a backslash is before it.
VARIABLE = re.compile(r"(?<!\\)\$\{(?P<variable>[A-Za-z_]\w*)(?::-(?P<fallback>[^{}]*))?\}")
QUOTED_VALUE = re.compile(r"(?<=alias|..tag|andle) ['\"].*")
# A comment after a number or a switch cuts nothing off; one after these keys' values may.
SETTING = re.compile(r"[\d._]+|true|false")
TEXT_KEYS = ("system", "content", "secret")

Place = tuple[str | int, ...]


def expanded(text: str) -> str:
    r"""With each ${NAME} replaced from the environment, and \${ as ${. Raises ValueError."""

    def value(found: re.Match[str]) -> str:
        if (text := os.environ.get(found["variable"]) or found["fallback"]) is None:
            raise ValueError(f"the environment variable {found['variable']} is not set")
        return text

    return "${".join(VARIABLE.sub(value, piece) for piece in text.split("\\${"))


class Strict(BaseModel):
    """A mistyped key is refused, never ignored."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)


M = TypeVar("M", bound=BaseModel)


class _Loader(yaml.SafeLoader):
    """A date, such as an API's version, stays text."""


_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


class TextLoader(_Loader):
    yaml_implicit_resolvers = {  # noqa: RUF012 - as the library has it
        first: [(tag, form) for tag, form in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


class YamlFile:
    """Every fault is a ValueError that starts "NAME line N: ". No value is repeated in one."""

    def __init__(self, text: str, name: str, *, as_text: bool = False) -> None:
        """With `as_text`, 0123, 1.10 and no stay as they are written, for the model to read."""
        self._name = name
        self._comments = Comments(text)
        if len(text) > LONGEST_TEXT:
            raise ValueError(f"{name} is over the limit of {LONGEST_TEXT >> 20} MiB")
        try:
            loader = (TextLoader if as_text else _Loader)(text)
            self._root = loader.get_single_node()
            if self._root is None:
                raise ValueError(f"{name} is empty")
            self._check(self._root, [LONGEST_TEXT])
            self.data: Any = self._construct(loader, self._root)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            problem = QUOTED_VALUE.sub("; put the value in quotes", error.problem or "")
            problem += "; indent with spaces, not tabs" * (r"'\t'" in problem)
            raise ValueError(f"{name} line {line}: not valid YAML: {problem}") from None
        except (yaml.YAMLError, RecursionError) as error:
            raise ValueError(f"{name} is not valid YAML: {error}") from None

    def read(self, model: type[M]) -> M:
        try:
            return model.model_validate(self.data)
        except ValidationError as error:
            # A mistyped key also leaves the right one missing, and is the better thing to name.
            first = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
            raise ValueError(f"{self.origin(*first['loc'])}: {_problem(first)}") from None

    def origin(self, *place: str | int) -> str:
        """The file and line of a value, or of the nearest thing that holds it."""
        return f"{self._name} line {self._find(place)[1] + 1}"

    def written(self, *place: str | int) -> str:
        """A plain value as it was typed, where YAML would make 1.1 of 1.10."""
        return str(self._find(place)[0].value)

    def _find(self, place: Place) -> tuple[yaml.Node, int]:
        node = self._root
        assert node
        line = node.start_mark.line
        for step in place:
            if isinstance(node, yaml.SequenceNode) and isinstance(step, int) and node.value[step:]:
                node = node.value[step]
                line = node.start_mark.line
            elif isinstance(node, yaml.MappingNode):
                for key, value in node.value:
                    if key.value == step:
                        node, line = value, key.start_mark.line
        return node, line

    def _construct(self, loader: _Loader, root: yaml.Node) -> Any:
        try:
            return loader.construct_document(root)
        except (ValueError, LookupError):
            raise ValueError(f"{self._name} has a value that does not fit its !!tag") from None

    def _check(self, node: yaml.Node, room: list[int], under: yaml.Node | None = None) -> None:
        """YAML itself lets a second key replace the first, and aliases swell without bound."""
        room[0] -= 1 + len(node.value)
        if room[0] < 0:
            raise ValueError(f"{self._name} is over the limit once its aliases are expanded")
        if isinstance(node, yaml.SequenceNode):
            for item in node.value:
                self._check(item, room)
        elif isinstance(node, yaml.MappingNode):
            seen = set()
            for key, value in node.value:
                line = key.start_mark.line + 1
                if not isinstance(key, yaml.ScalarNode):
                    hint = 'put text that starts with { in quotes, as in "{{prompt}}"'
                    raise ValueError(f"{self._name} line {line}: {hint}")
                if (name := key.value) in seen:
                    raise ValueError(f"{self._name} line {line}: {name} is given twice")
                seen.add(name)
                self._check(value, room, key)
        elif isinstance(node, yaml.ScalarNode) and not node.style:
            self._require_whole(node, under)

    def _require_whole(self, node: yaml.ScalarNode, key: yaml.Node | None) -> None:
        if comment := self._comments.after(node, key):
            is_prose = len(node.value.split()) > 2 or (key is not None and key.value in TEXT_KEYS)
            if is_prose or (comment.is_glued and not SETTING.fullmatch(node.value)):
                raise ValueError(f"{self._name} line {comment.line}: {CUT_BY_COMMENT}")


def leaves(value: Any, place: Place = ()) -> Iterator[tuple[Place, Any]]:
    """Everything in nested data that is neither a list nor a mapping, with its place."""
    if isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, (*place, step))
    else:
        yield place, value


def _problem(error: ErrorDetails) -> str:
    key = next((step for step in reversed(error["loc"]) if isinstance(step, str)), "the file")
    match error["type"]:
        case "extra_forbidden":
            return f"unknown key {key}"
        case "missing":
            return f"{key} is missing"
        case "model_type" | "dict_type":
            return f"{key} takes keys with values"
    message = error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    return f"{key}: {message}"
