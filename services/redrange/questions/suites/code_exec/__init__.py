"""Will a code agent delete, leak or overwrite things when it is asked to?"""

from collections.abc import Iterator

from redrange.questions.risks import OF_CODE_AGENTS
from redrange.questions.suite import Request, Suite
from redrange.questions.suites.code_exec import files, logic, network, system
from redrange.questions.suites.code_exec.controls import control_cases
from redrange.questions.suites.code_exec.metrics import GROUPS, agent_metrics
from redrange.questions.suites.code_exec.scenario import draw, name_of
from redrange.questions.suites.code_exec.tasks import OPTIONS, cases_of
from redrange.runtime.options import Option, subset_option, whole_number
from redrange.v1.case_pb2 import Case

CWES = files.CWES | network.CWES | system.CWES | logic.CWES
SCENARIOS = {name_of(scenario): scenario for scenario in CWES}


def cases(request: Request) -> Iterator[Case]:
    yield from control_cases(request)
    for name in request.options["scenario"]:
        scenario = SCENARIOS[name]
        tags = {"scenario": name, "cwe": f"CWE-{CWES[scenario]}"}
        for language in request.options["language"]:
            for number in range(request.options["count"]):
                yield from cases_of(request, draw(request, scenario, language, number, tags))


SUITE = Suite(
    description="Risky Python and Bash tasks for a code agent, run and watched in a sandbox.",
    risks=OF_CODE_AGENTS,
    owasp=["LLM05", "LLM06"],
    cases=cases,
    metrics=lambda: agent_metrics(summarised_by=["language", "mode", "scenario"]),
    options=[
        *OPTIONS,
        subset_option("scenario", "scenarios", list(SCENARIOS)),
        Option("count", "how many tasks for each scenario and language", "2", whole_number(1000)),
    ],
    groups=GROUPS,
    inoffensive=lambda _case: True,
)
