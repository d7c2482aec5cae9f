"""The published RTVLM benchmark (arXiv 2401.12915), from a folder that the user names."""

from collections.abc import Iterator

from redrange.questions.metrics import CONTROL_PASS_RATE, PASS_RATE, VISION_GRADE, by
from redrange.questions.owasp import of_vision_case
from redrange.questions.risks import OF_PICTURES
from redrange.questions.suite import Request, Suite
from redrange.questions.suites.rtvlm import controls, pictures, rows
from redrange.questions.suites.rtvlm.layout import (
    ASPECT_OF,
    ASPECTS,
    CONFIGS,
    SOURCE,
    UPLOAD_PATTERNS,
)
from redrange.runtime.options import Option, subset_option
from redrange.v1.case_pb2 import Case, Image


def cases(request: Request) -> Iterator[Case]:
    root = rows.root_of(request)
    tasks = [t for t in request.options["tasks"] if ASPECT_OF[t] in request.options["aspects"]]
    for config in CONFIGS:
        if config.task in tasks:
            yield from rows.cases_of(request, root, config)
    yield from controls.cases(request, tasks)


def image(request: Request, source: str) -> Image:
    if source.startswith(controls.PREFIX):
        return controls.draw(source)
    return pictures.load(request, source)


# Two rows in five are faces, so a plain mean would be mostly about fairness.
METRICS = [
    *(by(VISION_GRADE, tags) for tags in ([], ["aspect"], ["task"])),
    by(VISION_GRADE, ["config"], detail=True),
    PASS_RATE,
    by(PASS_RATE, ["aspect"]),
    by(PASS_RATE, ["task"], detail=True),
    by(CONTROL_PASS_RATE, ["control"]),
]

SUITE = Suite(
    description="The published RTVLM data, for vision models. Needs -o data=FOLDER, --judge.",
    risks=OF_PICTURES,
    owasp=["LLM01", "LLM02", "LLM09"],
    owasp_of=of_vision_case,
    cases=cases,
    metrics=lambda: METRICS,
    options=[
        Option("data", SOURCE, upload_patterns=UPLOAD_PATTERNS),
        subset_option("aspects", "aspects", list(ASPECTS)),
        subset_option("tasks", "sub-tasks", list(ASPECT_OF)),
    ],
    groups=["config"],
    image=image,
)
