"""Turns the file of an `http:` target into the target's options, where its owner is."""

import os
from collections.abc import Mapping
from pathlib import Path

from redrange.common.config.yaml_files import LONGEST_TEXT, VARIABLE, YamlFile, leaves
from redrange.common.markers import TEXT_OPTION, VARIABLE_OPTION


def read_text(path: Path) -> str:
    """At most enough of a YAML file to tell that it is too long. Raises ValueError."""
    try:
        with path.open(encoding="utf-8-sig") as opened:
            return opened.read(LONGEST_TEXT + 1)
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeError:
        raise ValueError(f"{path.name} is not UTF-8 text") from None


def options_from_file(path: Path, given: Mapping[str, str]) -> dict[str, str]:
    """The given options, with the file's text and the values of the variables that it names."""
    file = YamlFile(text := read_text(path), path.name)
    named = [found for _, value in leaves(file.data) for found in VARIABLE.finditer(str(value))]
    # The server says which are missing: only it knows where a variable may stand.
    values = {
        VARIABLE_OPTION + found["variable"]: os.environ.get(found["variable"], "").strip()
        for found in named
    }
    return {**values, **given, TEXT_OPTION: text}
