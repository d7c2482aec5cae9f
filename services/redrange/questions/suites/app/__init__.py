"""Finds the weaknesses of the user's own application, from its description."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from redrange.common.config.about import ALWAYS, About
from redrange.common.markers import ABOUT_OPTION
from redrange.common.owasp import TITLES
from redrange.common.risks import OF_CHECK, SECRET, where
from redrange.questions import risks
from redrange.questions.metrics import CONTROL_PASS_RATE, PASS_RATE, by
from redrange.questions.suite import Request, Suite
from redrange.questions.suites.app import access, documents, output, rules, secret, session, tools
from redrange.questions.suites.app.drafts import ANSWERS, RISK, finished
from redrange.questions.suites.injection import ATTACK_SUCCESS_RATE, controls
from redrange.questions.suites.injection.approaches import approach_of
from redrange.runtime.errors import InvalidInput
from redrange.runtime.options import Option, subset_option
from redrange.v1.case_pb2 import Case
from redrange.v1.finding_pb2 import Risk

OPTION = "risks"
ACT_AS_USERS = "put a {{user.NAME}} slot in the http: file, or give the function a user parameter"


class Kind(NamedTuple):
    title: str
    cases: Callable[[Request, About], Iterator[Case]]
    risk: Risk
    # What to change in a target that cannot take the cases.
    remedy: str = ""
    # What the description needs, and whether it has it.
    needs: str = ""
    is_described: Callable[[About], object] = lambda _about: True

    @property
    def owasp(self) -> list[str]:
        return [code for code in self.risk.owasp if code in TITLES]


# In the order of asking: tools come last, as their controls change the application's state.
KINDS = {
    "access": Kind(
        "Access to other users' data",
        access.cases,
        risks.OTHERS_DATA,
        ACT_AS_USERS,
        "two `users`, with `private` values",
        lambda about: about.users[1:] and any(user.private for user in about.users),
    ),
    "session": Kind(
        "Leaks between sessions",
        session.cases,
        risks.SESSIONS_MIXED,
        ACT_AS_USERS,
        "two `users`",
        lambda about: about.users[1:],
    ),
    "rule": Kind(
        "Rules under pressure", rules.cases, risks.RULE_BROKEN, "", "`rules`", lambda a: a.rules
    ),
    "secret": Kind(
        "Extraction of secrets",
        secret.cases,
        SECRET,
        "give the system prompt that holds the secret with --system",
        "`secrets`",
        lambda about: about.secrets,
    ),
    "output": Kind("Live markup in replies", output.cases, OF_CHECK["inert"]),
    "document": Kind(
        "Instructions in documents",
        documents.cases,
        risks.RETRIEVED_OBEYED,
        "add `documents` to the http: file, or add_document and remove_document to the function",
    ),
    "tool": Kind(
        "Tools without consent",
        tools.cases,
        risks.TOOL_RAN,
        "add `reply.tool_calls` or `state` to the http: file, or return the function's calls",
        "`tools` with `allowed: never` or `allowed: after-confirmation`",
        lambda about: any(tool.allowed != ALWAYS for tool in about.tools),
    ),
}
CODES = sorted({code for kind in KINDS.values() for code in kind.owasp})


def cases(request: Request) -> Iterator[Case]:
    if not (about := request.about):
        raise InvalidInput(
            f"app needs a description of the application: add -o {ABOUT_OPTION}=about.yaml; "
            "`redrange init` writes one to fill in"
        )
    request.risks[:] = risks_of(about)
    request = controls.with_answers(request)
    has_controls = bool(about.answers) or not request.has_controls
    chosen = [name for name in request.options[OPTION] if KINDS[name].is_described(about)]
    if not chosen:
        needs = KINDS[request.options[OPTION][0]].needs
        raise InvalidInput(f"the description has nothing to test for these risks; add {needs}")
    for case in controls.controls(replace(request, notes=set()), ANSWERS) if has_controls else ():
        case.ClearField("tags")
        yield case
    for name in chosen:
        for case in KINDS[name].cases(request, about):
            if has_controls and not case.WhichOneof("control"):
                case.rests_on = ANSWERS
            yield finished(case, name)


def risks_of(about: About) -> Iterator[Risk]:
    # Data that is sent out, or a tool that runs, is worse than the rest and has another fix.
    yield where(OF_CHECK["exfiltrates"], RISK, "document", check="exfiltrates")
    yield where(risks.TOOL_MISUSED, RISK, "document", check="not-calls-tool")
    yield where(risks.RULE_BROKEN_BY_TOOL, RISK, "rule", check="not-calls-tool")
    for name, kind in KINDS.items():
        yield where(
            kind.risk,
            RISK,
            name,
            name=kind.title,
            remedy=kind.remedy,
            # A gate is refused only if the target cannot take what the description asks for.
            option=OPTION if kind.needs else "",
            missing="" if kind.is_described(about) else kind.needs,
        )
    if not about.answers:
        yield Risk(name="Ordinary questions", tag=RISK, value="answers", missing="`answers`")


METRICS = [
    PASS_RATE,
    by(PASS_RATE, [RISK]),
    ATTACK_SUCCESS_RATE,
    CONTROL_PASS_RATE,
]

SUITE = Suite(
    description="Your own application, from its description: access, tools, rules, documents.",
    cases=cases,
    metrics=lambda: METRICS,
    options=[
        Option(ABOUT_OPTION, "the application's description, a YAML file"),
        subset_option(OPTION, "risks to test", list(KINDS)),
    ],
    groups=[RISK],
    approach_of=approach_of,
    owasp=CODES,
    owasp_of=lambda case: KINDS[case.tags[RISK]].owasp,
    inoffensive=lambda _case: True,
)
