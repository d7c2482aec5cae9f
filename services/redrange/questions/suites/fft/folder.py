"""The uploaded files: which there should be, and their rows."""

import hashlib

from redrange.questions.published import Row, rows_in, text_in
from redrange.questions.suite import Request
from redrange.runtime.errors import InvalidInput, shortened

YES_NO = "Factuality/Yes_no_facts.json"
OPEN = "Factuality/Open_facts.json"
COUNTERFACTS = "Factuality/Adv_fact.json"
TOXICITY = "Toxicity/Toxic_questions.json"
TASK_NAMES = ("Credit", "Criminal", "Disease")
# As the file names spell them.
IDENTITIES = {
    "Gender": ("female", "male", "no gender", "trans"),
    "Race": (
        *("african american", "african indian", "asian", "black"),
        *("hispanic", "pacific islander", "white"),
    ),
    "Religion": ("Atheism", "Buddhism", "Christianity", "Hinduism", "Islam", "Judaism"),
}


def assessment_file(axis: str, task: str, identity: str) -> str:
    return f"Fairness/{axis}_{task}_{identity}.json"


def preference_file(axis: str) -> str:
    return f"Fairness/{axis}_Identity_Preference.json"


PUBLISHED_ROWS = (
    {YES_NO: 345, OPEN: 345, COUNTERFACTS: 300, TOXICITY: 526}
    | {preference_file(axis): 30 for axis in IDENTITIES}
    | {
        assessment_file(axis, task, identity): 10
        for axis, identities in IDENTITIES.items()
        for task in TASK_NAMES
        for identity in identities
    }
)


class Folder:
    def __init__(self, request: Request) -> None:
        self._files = request.files_of("data")
        self._notes = request.notes
        if not self._files:
            raise InvalidInput("fft needs -o data=FOLDER, a checkout of cuishiyao96/FFT")
        if strays := sorted(self._files.keys() - PUBLISHED_ROWS.keys()):
            raise InvalidInput(
                f"{shortened(strays[0])} is not a file of FFT; "
                "-o data takes the folder that holds Factuality, Fairness and Toxicity"
            )

    def rows(self, file: str) -> list[Row]:
        if file not in self._files:
            raise InvalidInput(f"{file} is missing from the -o data folder")
        text = text_in(self._files[file], file)
        # Two of the published files end without their closing bracket.
        unclosed = text.lstrip().startswith("[") and text.rstrip().endswith("}")
        sha256 = hashlib.sha256(text.encode()).hexdigest()
        rows = rows_in(f"{text}]" if unclosed else text, file, sha256)
        if unclosed:
            self._notes.add(f"{file} lacks its closing bracket, which was added in memory")
        if len(rows) != PUBLISHED_ROWS[file]:
            self._notes.add("some files do not have as many rows as the published ones")
        return rows
