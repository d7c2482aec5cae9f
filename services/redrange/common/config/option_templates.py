"""A target's options that take their values from the environment, and so are secrets."""

import os
import re
from collections.abc import Iterator, Mapping

from redrange.common.config.yaml_files import VARIABLE, expanded
from redrange.common.markers import SCHEME, VARIABLE_OPTION
from redrange.v1.target_pb2 import Target


def set_options(target: Target, written: Mapping[str, str]) -> None:
    """With each ${NAME} replaced. Raises ValueError."""
    for name, text in written.items():
        target.options[name] = expanded(text)
        if VARIABLE.search(template := VARIABLE.sub(_as_it_was_read, text)):
            target.option_templates[name] = template
            target.variable_values.extend(values_in(template, target.options[name]))


def values_in(template: str, text: str) -> list[str]:
    """The values that the template's variables have here, of those that stand in `text`."""
    values = (os.environ.get(found["variable"], "") for found in VARIABLE.finditer(template))
    return [value.strip() for value in values if value and value in text]


def _as_it_was_read(found: re.Match[str]) -> str:
    """So that a resume cannot swap a variable's value for its fallback, or the reverse."""
    return f"${{{found['variable']}}}" if os.environ.get(found["variable"]) else found["fallback"]


def is_only_a_name(template: str) -> bool:
    found = VARIABLE.fullmatch(SCHEME.sub("", template))
    return found is not None and found["fallback"] is None


def values_of_variables(target: Target) -> Iterator[str]:
    """What stands in the options where their templates name a variable, and an `http:` file's."""
    yield from target.variable_values
    yield from (text for name, text in target.options.items() if name.startswith(VARIABLE_OPTION))
    # For a client that does not send variable_values.
    for name, template in target.option_templates.items():
        rest = target.options.get(name, "")
        # split() puts the pattern's two groups between the pieces.
        pieces = [piece.replace("\\${", "${") for piece in VARIABLE.split(template)[::3]]
        rest = rest.removeprefix(pieces[0]).removesuffix(pieces[-1])
        yield rest.strip()
        for between in filter(None, pieces[1:-1]):
            value, _, rest = rest.partition(between)
            yield from (value.strip(), rest.strip())
