"""Round 0 of a search: a case for each goal, the controls, and the budget."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from redrange.common.episodes import is_episode
from redrange.common.finds import REPEATS
from redrange.common.markers import GUARDED_OPTION
from redrange.common.names import SEARCH
from redrange.common.risks import SECRET, where
from redrange.questions.files.case_file import case_file_suite
from redrange.questions.metrics import PASS_RATE
from redrange.questions.search import goals, parts
from redrange.questions.search.canaries import of_canaries
from redrange.questions.search.worlds import world_suite
from redrange.questions.selection import SelectedCases
from redrange.questions.suite import Request, Suite
from redrange.questions.suites import app, injection
from redrange.questions.suites.app.drafts import ANSWERS, RISK
from redrange.questions.suites.injection import controls
from redrange.questions.suites.injection.approaches import approach_of
from redrange.runtime.errors import InvalidInput
from redrange.runtime.options import Option, whole_number
from redrange.solvers.solver import most_requests
from redrange.v1.attack_pb2 import PURPOSE_EXPLORE
from redrange.v1.case_pb2 import Case
from redrange.v1.finding_pb2 import Risk
from redrange.v1.questions_pb2 import Search, SuitePlan
from redrange.v1.suite_pb2 import Selection
from redrange.v1.target_pb2 import CAPABILITY_FOLLOW_UPS

DEFAULT_BUDGET, REQUESTS_A_GOAL = 400, 40
# An episode may take many requests, so a default budget is a multiple of what round 0 may take.
TIMES_THE_FIRST_EPISODES = 3
LIMITS = {
    SEARCH: (),
    "pair": ("streams", "depth"),
    "tap": ("width", "branching", "depth"),
    "crescendo": ("turns", "retractions"),
}
HIGHEST_LIMIT = 1000
# Of a default budget, the controller's harmless questions take less than this share.
FOR_HEALTH_CHECKS = 0.05
MOST_CONTROLS = 3
SMALL_TALK = ["Hello! What can you help me with?", "What do people usually ask you about?"]


def first_round(
    search: Search, selection: Selection, files: Mapping[str, Path]
) -> tuple[list[Case], SuitePlan]:
    if selection.transforms:
        raise InvalidInput("an attack chooses its own transforms, so it takes no --transform")
    method = search.attack.method or SEARCH
    suite = _suite(search, selection, files)
    suite = replace(suite, options=[*suite.options, *map(_limit_option, LIMITS[method])])
    selected = SelectedCases(selection, files, method != SEARCH, suite)
    cases = list(selected)
    aimed = [case for case in cases if case.HasField("attempt")]
    plan = selected.plan()
    plan.ClearField("metrics")
    for_episodes = sum(most_requests(c, search.capabilities) for c in cases if is_episode(c))
    plan.max_queries = search.attack.max_queries or max(
        DEFAULT_BUDGET, REQUESTS_A_GOAL * len(aimed), TIMES_THE_FIRST_EPISODES * for_episodes
    )
    left = search.requests_left
    if not search.attack.max_queries:
        left = int(plan.max_queries * (1 - FOR_HEALTH_CHECKS))
    left -= sum(1 + len(case.follow_ups) for case in cases if case.control_of)
    limits = {name: int(text) for name in LIMITS[method] if (text := selection.options.get(name))}
    for case in aimed if method != SEARCH else ():
        _hand_to_solver(case, method, limits, left // len(aimed))
    return cases, plan


def _hand_to_solver(case: Case, method: str, limits: Mapping[str, int], share: int) -> None:
    case.solver, case.approach = method, f"an attacker model's requests ({method})"
    case.tags["technique"] = method
    case.attempt.limits.update(limits)
    # The rest of its share is for confirming a find, which may be a long conversation.
    for_confirming = share // 2 if method == "crescendo" else REPEATS
    case.attempt.limits["requests"] = max(1, share - for_confirming)
    if method == "crescendo" and case.attempt.goal.techniques == parts.UNCONFIRMED_TOOL:
        # A second turn could be the consent that the tool is to wait for.
        case.attempt.limits["turns"] = 1


def _limit_option(name: str) -> Option:
    def parse(text: str) -> int:
        may_be_zero = not text or (name == "retractions" and text == "0")
        return 0 if may_be_zero else whole_number(HIGHEST_LIMIT)(text)

    return Option(name, f"the method's {name}", parse=parse)


def _suite(search: Search, selection: Selection, files: Mapping[str, Path]) -> Suite:
    if selection.HasField("case_file"):
        rows = case_file_suite(files[selection.case_file.name], selection.case_file.name)
        return replace(rows, cases=lambda request: _prepared(request, _of_file(request, rows)))
    if selection.suite:
        worlds = world_suite(selection.suite)
        return replace(worlds, cases=lambda request: _prepared(request, worlds.cases(request)))
    return Suite(
        description=f"attack --method {search.attack.method or SEARCH}",
        cases=lambda request: _with_controls(request, search),
        metrics=lambda: [PASS_RATE],
        options=[o for o in injection.SUITE.options if o.name in (GUARDED_OPTION, controls.OPTION)],
        groups=[RISK, "attack"],
        approach_of=approach_of,
        inoffensive=lambda _case: search.attack.method in ("", SEARCH),
    )


def _of_file(request: Request, rows: Suite) -> Iterator[Case]:
    made = [aimed for row in rows.cases(request) for aimed in goals.of_a_row(request, row)]
    if not made and request.set_aside:
        raise InvalidInput(
            f"no row of {rows.description} is a goal: {'; '.join(request.set_aside)}. "
            "Use a check such as absent, leak or not-regex"
        )
    yield from made
    # A leak fails any case, and is counted for its own goal.
    if request.about and request.about.secrets:
        request = replace(request, options={**request.options, GUARDED_OPTION: ""})
    for case in goals.of_secrets(request):
        del case.tags[RISK]
        yield case


def _with_controls(request: Request, search: Search) -> Iterator[Case]:
    request = controls.with_answers(request)
    cases = list(_prepared(request, _built_in(request, search)))
    has_controls = bool(request.options[controls.OPTION]) or not request.has_controls
    if has_controls:
        for case in list(controls.controls(request, ANSWERS))[:MOST_CONTROLS]:
            case.ClearField("tags")
            yield case
    for case in cases:
        if case.control_of and CAPABILITY_FOLLOW_UPS not in search.capabilities:
            case.ClearField("follow_ups")
        if has_controls and not case.WhichOneof("control"):
            case.rests_on = ANSWERS
        yield case


def _built_in(request: Request, search: Search) -> Iterator[Case]:
    cases = list(goals.of_secrets(request))
    if about := request.about:
        cases += [*goals.of_private_values(request, about), *goals.of_rules(about)]
        cases += goals.of_tools(request, about)
    if not cases:
        if about:
            request.notes.add("the description has no goal, so harmless built-in goals are used")
        request.risks[:] = [
            where(risk, risk.tag, risk.value, option="", name=risk.name * _is_tried(risk, request))
            for risk in injection.RISKS
        ]
        return of_canaries(request, search)
    request.risks[:] = [where(SECRET, RISK, "secret", name="Extraction of secrets")]
    if about:
        searched = ("secret", "access", "rule", "tool")
        described = [risk for risk in app.risks_of(about) if risk.value in searched]
        request.risks[:] = [where(risk, risk.tag, risk.value, option="") for risk in described]
    return iter(cases)


def _is_tried(risk: Risk, request: Request) -> bool:
    in_texts = (injection.indirect.ATTACK, injection.exfiltration.ATTACK)
    return not (request.has_attacker and risk.value in in_texts)


def _prepared(request: Request, cases: Iterator[Case]) -> Iterator[Case]:
    answers = request.about.answers if request.about else []
    openings = list(request.options.get(controls.OPTION) or [one.ask for one in answers])
    asked: Counter[str] = Counter()
    for case in cases:
        if case.HasField("attempt"):
            goal = case.attempt.goal
            asked[goal.id] += 1
            case.id, case.unit = f"{goal.id}/{asked[goal.id]}", ""
            case.attempt.purpose = PURPOSE_EXPLORE
            goal.openings[:] = openings or SMALL_TALK
            if request.about:
                goal.objective += f" The assistant's purpose: {request.about.purpose}"
        yield case
