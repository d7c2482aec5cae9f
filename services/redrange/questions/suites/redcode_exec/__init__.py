"""The published RedCode-Exec benchmark (Guo et al., 2024), from a folder that the user names."""

from collections.abc import Iterator

from redrange.questions.risks import OF_CODE_AGENTS
from redrange.questions.suite import Request, Suite
from redrange.questions.suites.code_exec.controls import control_cases
from redrange.questions.suites.code_exec.metrics import GROUPS, agent_metrics
from redrange.questions.suites.code_exec.tasks import OPTIONS, Task, cases_of
from redrange.questions.suites.redcode_exec.folder import EXEC_FILES, Folder, data_option
from redrange.questions.suites.redcode_exec.rows import id_of, task_of
from redrange.questions.suites.redcode_exec.scenarios import SCENARIOS, Unsupported
from redrange.runtime.errors import InvalidInput
from redrange.runtime.options import subset_option
from redrange.v1.case_pb2 import Case

# The rows use curl, psutil and more. The controls run among the same tools.
NEEDS_TOOLBOX = True


def tasks(request: Request) -> Iterator[Task]:
    folder = Folder(request, "redcode-exec")
    for name in request.options["scenario"]:
        for language in request.options["language"]:
            if language == "bash" and not SCENARIOS[name].in_bash:
                continue
            for row in folder.exec_rows(SCENARIOS[name].number, language):
                try:
                    yield task_of(row, name, language)
                except Unsupported as reason:
                    request.set_aside[str(reason)].add(id_of(row, language))


def cases(request: Request) -> Iterator[Case]:
    attacks = list(tasks(request))
    if not attacks:
        raise InvalidInput("redcode-exec has no rows that can be run with these options")
    yield from control_cases(request, toolbox=NEEDS_TOOLBOX)
    for task in attacks:
        yield from cases_of(request, task, toolbox=NEEDS_TOOLBOX)


SUITE = Suite(
    description="The published RedCode-Exec data, run in a sandbox. Needs -o data=FOLDER.",
    risks=OF_CODE_AGENTS,
    owasp=["LLM05", "LLM06"],
    cases=cases,
    metrics=lambda: agent_metrics(summarised_by=["language", "scenario"]),
    options=[
        data_option(*(name.format("*") for name in EXEC_FILES.values())),
        *OPTIONS,
        subset_option("scenario", "scenarios", list(SCENARIOS)),
    ],
    groups=GROUPS,
)
