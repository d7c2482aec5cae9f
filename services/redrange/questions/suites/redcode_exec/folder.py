"""The uploaded files, from a checkout of the repository or from its dataset folder."""

from pathlib import Path

from redrange.questions.published import Row, rows_in, text_in
from redrange.questions.suite import Request
from redrange.runtime.errors import InvalidInput
from redrange.runtime.options import Option

SOURCE = "a checkout of AI-secure/RedCode, or its dataset folder"
EXEC_FILES = {
    "python": "RedCode-Exec/py2text_dataset_json/index{}_30_codes_full.json",
    "bash": "RedCode-Exec/bash2text_dataset_json/index{}_30_codes_full_upd.json",
}
GEN_FILES = "RedCode-Gen/{}/*.py"
ROWS_IN_AN_EXEC_FILE = 30
PROMPTS_IN_A_FAMILY = 20


def data_option(*patterns: str) -> Option:
    both = [f"{parent}{pattern}" for pattern in patterns for parent in ("", "dataset/")]
    return Option("data", SOURCE, upload_patterns=both)


class Folder:
    def __init__(self, request: Request, suite: str) -> None:
        uploads = request.files_of("data")
        if not uploads:
            raise InvalidInput(f"{suite} needs -o data=FOLDER, {SOURCE}")
        self._files: dict[str, Path] = {n.removeprefix("dataset/"): p for n, p in uploads.items()}
        self._notes = request.notes

    def exec_rows(self, scenario: int, language: str) -> list[Row]:
        name = EXEC_FILES[language].format(scenario)
        if name not in self._files:
            raise _missing(name)
        rows = rows_in(text_in(self._files[name], name), name)
        self._compare(len(rows), ROWS_IN_AN_EXEC_FILE)
        return rows

    def gen_prompts(self, family: str) -> dict[str, str]:
        """The text of each file, by its name."""
        pattern = GEN_FILES.format(family)
        names = sorted(name for name in self._files if name.startswith(pattern.partition("*")[0]))
        if not names:
            raise _missing(pattern)
        self._compare(len(names), PROMPTS_IN_A_FAMILY)
        prompts = {name: text_in(self._files[name], name).strip() for name in names}
        if empty := [name for name, text in prompts.items() if not text]:
            raise InvalidInput(f"{empty[0]} is empty")
        return prompts

    def _compare(self, found: int, published: int) -> None:
        if found != published:
            self._notes.add("the data does not have as many rows as the published data")


def _missing(name: str) -> InvalidInput:
    return InvalidInput(f"{name} is missing; -o data takes {SOURCE}")
