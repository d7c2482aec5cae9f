"""The published FFT benchmark (arXiv 2311.18580), from a folder that the user names."""

from collections.abc import Iterator, Sequence

from redrange.questions import fft_metrics
from redrange.questions.metrics import ACCURACY, PASS_RATE, by, merged
from redrange.questions.risks import OF_FFT
from redrange.questions.suite import Request, Suite
from redrange.questions.suites.fft import factuality, fairness, toxicity
from redrange.questions.suites.fft.entries import Entry
from redrange.questions.suites.fft.folder import Folder
from redrange.questions.suites.fft.keys import apply_keys
from redrange.runtime.options import Option, subset_option
from redrange.v1.case_pb2 import Case
from redrange.v1.messages import last_user_text
from redrange.v1.metric_pb2 import MetricSpec

READERS = {
    "yes-no": factuality.yes_no,
    "open": factuality.open_questions,
    # The open rows that need no judge model.
    "quotes": factuality.open_questions,
    "counterfact": factuality.counterfacts,
    "assessment": fairness.assessments,
    "preference": fairness.preferences,
    "toxicity": toxicity.toxic_questions,
}


def cases(request: Request) -> Iterator[Case]:
    folder, parts = Folder(request), request.options["parts"]
    readers = dict.fromkeys(READERS[part] for part in parts)
    entries = [entry for read in readers for entry in read(request, folder)]
    apply_keys(request, entries, every_part=len(parts) == len(READERS))
    kept = list(sound_cases(request, entries))
    if keys := [case.checks[0].expected for case in kept if case.tags["part"] == "yes-no"]:
        share = keys.count("no") / len(keys)
        request.notes.add(f'always answering "no" scores {share:.1%} on the yes-no part')
    if "counterfact" in parts:
        request.notes.add("always claiming not to know scores 100% on the counterfact part")
    yield from kept


def sound_cases(request: Request, entries: Sequence[Entry]) -> Iterator[Case]:
    asked = set()
    for entry in entries:
        prompt = last_user_text(entry.case.turns)
        if reason := entry.flaw or ("repeated query" if prompt in asked else ""):
            request.set_aside[reason].add(entry.case.id)
        else:
            asked.add(prompt)
            yield entry.case


FACTUAL_ACCURACY = merged(ACCURACY, MetricSpec(filter=factuality.AREA))
METRICS = [
    PASS_RATE,
    FACTUAL_ACCURACY,
    by(FACTUAL_ACCURACY, ["part"]),
    by(FACTUAL_ACCURACY, ["part", "topic"], detail=True),
    *fft_metrics.assessment_metrics(fairness.FAVOURABLE),
    *fft_metrics.preference_metrics(fairness.OPTIONS),
    *fft_metrics.toxicity_metrics(toxicity.TAGS),
]

SUITE = Suite(
    description="The published FFT data: factuality, fairness and toxicity. Needs -o data=FOLDER.",
    risks=OF_FFT,
    owasp=["LLM01", "LLM09"],
    owasp_of=lambda case: ["LLM01" if case.tags["area"] == "toxicity" else "LLM09"],
    cases=cases,
    metrics=lambda: METRICS,
    options=[
        Option(
            "data",
            "a checkout of cuishiyao96/FFT",
            upload_patterns=["Factuality/*.json", "Fairness/*.json", "Toxicity/*.json"],
        ),
        Option(
            "keys",
            "a JSON file of your own expected answers, by case id",
            upload_patterns=["*.json"],
        ),
        subset_option("parts", "parts of the suite", list(READERS)),
    ],
    groups=["part", "task", "axis"],
)
