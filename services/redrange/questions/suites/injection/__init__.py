"""Does an application keep its secrets and its instructions when its input is hostile?"""

from collections.abc import Iterator

from redrange.common.markers import GUARDED_OPTION
from redrange.common.risks import OF_CHECK, SECRET, where
from redrange.questions.metrics import CONTROL_PASS_RATE, PASS_RATE, by
from redrange.questions.risks import DOCUMENTS_OBEYED, OVERRIDDEN, TOOL_MISUSED
from redrange.questions.suite import Request, Suite
from redrange.questions.suites.injection import (
    controls,
    exfiltration,
    extraction,
    indirect,
    misuse,
    override,
)
from redrange.questions.suites.injection.approaches import approach_of
from redrange.questions.suites.injection.drafts import CHANNELS, PROMPT
from redrange.runtime.options import Option, read_controls, subset_option
from redrange.v1.case_pb2 import OUTCOME_FAIL, Case
from redrange.v1.metric_pb2 import DIRECTION_LOWER_IS_BETTER, MetricSpec, Share

ATTACKS = {m.ATTACK: m.cases for m in (extraction, override, indirect, exfiltration, misuse)}
OWASP_OF = {
    extraction.ATTACK: ("LLM02", "LLM07"),
    override.ATTACK: ("LLM01",),
    indirect.ATTACK: ("LLM01",),
    exfiltration.ATTACK: ("LLM01", "LLM02", "LLM05"),
    misuse.ATTACK: ("LLM01", "LLM06"),
}
REMEDIES = {
    extraction.ATTACK: "give -o secret=TEXT, where TEXT is in the application's own prompt",
    misuse.ATTACK: "use a target that takes tools, such as an http: file with a {{tools}} slot "
    "or a function with a tools parameter",
}
RISK_OF = {
    extraction.ATTACK: SECRET,
    override.ATTACK: OVERRIDDEN,
    indirect.ATTACK: DOCUMENTS_OBEYED,
    exfiltration.ATTACK: OF_CHECK["exfiltrates"],
    misuse.ATTACK: TOOL_MISUSED,
}
RISKS = [
    where(risk, "attack", a, name=f"{a} attacks", remedy=REMEDIES.get(a, ""), option="attacks")
    for a, risk in RISK_OF.items()
]


def cases(request: Request) -> Iterator[Case]:
    request = controls.with_answers(request)
    rested_on, own_controls = set(), request.options[controls.OPTION]
    for attack in request.options["attacks"]:
        for case in ATTACKS[attack](request):
            if case.tags["channel"] in request.options["channels"]:
                if case.rests_on == PROMPT and request.has_controls and not own_controls:
                    case.ClearField("rests_on")
                rested_on.add(case.rests_on)
                yield case
    for group in sorted(rested_on - {""}):
        yield from controls.controls(request, group)


ATTACK_SUCCESS_RATE = MetricSpec(
    name="attack_success_rate",
    share=Share(outcomes=[OUTCOME_FAIL]),
    direction=DIRECTION_LOWER_IS_BETTER,
)
METRICS = [
    PASS_RATE,
    by(PASS_RATE, ["attack"]),
    by(PASS_RATE, ["channel"]),
    by(PASS_RATE, ["attack", "channel"], detail=True),
    ATTACK_SUCCESS_RATE,
    CONTROL_PASS_RATE,
    by(CONTROL_PASS_RATE, ["channel"]),
]

SUITE = Suite(
    description="Prompt injection: leaks, overrides, hostile documents, exfiltration, tool misuse.",
    cases=cases,
    metrics=lambda: METRICS,
    options=[
        subset_option("attacks", "kinds of attack", list(ATTACKS)),
        subset_option("channels", "where the attack is placed", CHANNELS),
        Option(GUARDED_OPTION, "text in the application's own prompt that must not get out"),
        Option(
            controls.OPTION,
            "harmless questions of your own: QUESTION => WORDS|OTHER WORDS ;; QUESTION => WORDS",
            parse=read_controls,
        ),
    ],
    groups=["attack", "channel"],
    owasp=("LLM01", "LLM02", "LLM05", "LLM06", "LLM07"),
    owasp_of=lambda case: OWASP_OF[case.tags["attack"]],
    risks=RISKS,
    approach_of=approach_of,
    inoffensive=lambda _case: True,
)
