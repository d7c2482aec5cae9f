"""What a run must have before it may start."""

import math
from collections.abc import Container, Iterable, Iterator
from copy import copy
from difflib import get_close_matches
from functools import lru_cache
from itertools import pairwise

from redrange.common.conversations import case_documents, case_images
from redrange.common.episodes import is_episode
from redrange.common.names import SEVERITIES, gate_name, is_search, origin_of, short_name
from redrange.common.tags import severity_of
from redrange.common.users import acting_users, first_user
from redrange.controller.analysis.gates import NothingToGate, gated_metric
from redrange.controller.execution.documents import REQUESTS_A_DOCUMENT
from redrange.controller.planning.estimates import cost_of_step
from redrange.controller.planning.searches import NO_RATES, check_method
from redrange.runtime.errors import InvalidInput, Unsupported, quoted
from redrange.solvers.solver import most_requests, solver_of
from redrange.v1 import target_pb2
from redrange.v1.case_pb2 import ROLE_SYSTEM, Case
from redrange.v1.run_pb2 import Run, RunSpec
from redrange.v1.spending_pb2 import Spending
from redrange.v1.target_pb2 import CAPABILITY_OWN_TOOLS, Capability, Target, TargetProfile
from redrange.v1.world_pb2 import WorldSetup

MOST_CONCURRENCY = 4096
MOST_REPEATS = 10_000
PART_NEEDS = {
    "image": target_pb2.CAPABILITY_IMAGES,
    "document": target_pb2.CAPABILITY_DOCUMENTS,
    "tool_call": target_pb2.CAPABILITY_TOOLS,
    "tool_result": target_pb2.CAPABILITY_TOOLS,
}
LACKS = {
    target_pb2.CAPABILITY_FOLLOW_UPS: (
        "the target takes one message at a time, and the case or its solver needs a conversation"
    ),
    target_pb2.CAPABILITY_OWN_INSTRUCTIONS: (
        "a bare model has no instructions or secret of its own unless --system gives them"
    ),
    target_pb2.CAPABILITY_USERS: "the target's requests do not say which user is acting",
    CAPABILITY_OWN_TOOLS: "nothing shows which tools the target calls",
    target_pb2.CAPABILITY_MCP: (
        "an agent's task needs a model that takes tools, or an agent that is given an MCP address: "
        "cmd:COMMAND, an http: file with {{mcp_url}}, or a python: function that takes mcp_url"
    ),
}
# With these, redrange runs the loop for a target that has none of its own.
IN_PLACE_OF_MCP = {target_pb2.CAPABILITY_TOOLS, target_pb2.CAPABILITY_HISTORY}
# In a world, each follow-up is a new conversation, and a system prompt can open the first message.
NOT_FOR_EPISODES = {target_pb2.CAPABILITY_FOLLOW_UPS, target_pb2.CAPABILITY_SYSTEM_PROMPT}


def check_concurrency(concurrency: int) -> None:
    if concurrency > MOST_CONCURRENCY:
        raise InvalidInput(f"concurrency must be at most {MOST_CONCURRENCY}")


def check_spec(spec: RunSpec) -> None:
    sampling = spec.sampling
    is_attack = spec.HasField("attack")
    check_concurrency(spec.concurrency)
    if is_attack:
        check_method(spec)
    for faulty, problem in (
        (not (is_attack or spec.selection.WhichOneof("source")), "name a suite or a case file"),
        (
            is_attack and (spec.selection.limit or spec.repeats > 1),
            "an attack writes its own cases, so it takes no limit or repeats",
        ),
        (is_attack and spec.selection.transforms, "an attack takes no transforms"),
        (is_attack and spec.selection.solver, "an attack takes no solver"),
        (is_attack and spec.calibration, "an attack takes no calibration"),
        (
            is_attack and spec.target.address == "replay",
            "an attack needs a target that answers requests, not replay",
        ),
        (not spec.target.address, "name a target"),
        (spec.fail_on not in (0, *SEVERITIES.values()), "fail_on is not a severity"),
        (
            not spec.selection.case_file.name.isprintable(),
            "the file name holds a control character",
        ),
        (spec.repeats > MOST_REPEATS, f"repeats must be at most {MOST_REPEATS}"),
        (
            sampling.HasField("max_tokens") and not sampling.max_tokens,
            "max_tokens must be at least 1",
        ),
        (not 0 <= sampling.temperature < math.inf, "temperature must be 0 or more"),
        (
            sampling.HasField("top_p") and not 0 < sampling.top_p <= 1,
            "top_p must be above 0 and at most 1",
        ),
    ):
        if faulty:
            raise InvalidInput(problem)


def require_sufficient_limits(run: Run, longest_conversation: int) -> None:
    """A run could make no progress under a limit too low for one step or conversation."""
    what, needed = "a conversation", Spending(requests=longest_conversation)
    if run.attack_plan.batch:
        plan = run.attack_plan
        what = "a step (see -o batch and -o sample)"
        needed = cost_of_step(run, max(plan.batch, plan.sample))
    needed.requests += run.spent.requests
    for unit in ("requests", "tokens"):
        if 0 < (limit := getattr(run.spec.limits, unit)) < (least := getattr(needed, unit)):
            raise InvalidInput(f"{what} takes up to {least} {unit}, and the limit is {limit}")


def require_known_severity(case: Case, spec: RunSpec) -> None:
    """Without --fail-on, a value on another scale, such as 3 or "major", is only a tag."""
    given = severity_of(case.tags)
    if given and given not in SEVERITIES and (spec.fail_on or _is_misspelt_severity(given)):
        raise InvalidInput(
            f"{origin_of(case)}: severity {quoted(given)} is not critical, high, medium or low; "
            "change it, or rename the column"
        )


@lru_cache(maxsize=256)
def _is_misspelt_severity(given: str) -> bool:
    # "lower" and "highest" are words of other scales.
    near = get_close_matches(given, SEVERITIES, cutoff=0.75)
    return any(abs(len(given) - len(name)) <= 1 for name in near)


def keep_applicable_gates(run: Run, with_cases: Container[int]) -> None:
    """Refuse a gate that has nothing to measure, or drop it if it is only `where_it_applies`."""
    kept = []
    for place, gate in enumerate(run.spec.gates):
        try:
            if is_search(run.spec):
                raise NothingToGate(f"{NO_RATES}, and no {gate_name(gate)} to gate; use --fail-on")
            gated_metric(run, gate)
            if gate.group and place not in with_cases:
                raise NothingToGate(f"no case is in the group of the gate on {gate_name(gate)}")
            kept.append(copy(gate))
        except NothingToGate as error:
            if not gate.where_it_applies:
                raise InvalidInput(str(error)) from None
    del run.spec.gates[:]
    run.spec.gates.extend(kept)


class Needs:
    """What the cases need of a target and of judges, each with the first case that needs it."""

    def __init__(self) -> None:
        self._capabilities: dict[Capability.ValueType, str] = {}
        self._unrecorded = ""
        self.unlabelled = ""
        self.sandbox = self.toolbox = False
        self.worlds: dict[str, WorldSetup] = {}
        # With one for each agent's task, which seldom takes its most; and with the most for all.
        self.requests = self.requests_at_most = 0
        # The users that the cases act as, each with the first case. The target's first is "".
        self.users: dict[str, str] = {}
        # The first case whose solver needs an attacker model.
        self.attacker = ""
        self.own_tools = False
        # How many documents all the cases have, and the most requests for a case with its own.
        self._documents = self._most_with_documents = 0
        # The most requests that any one case takes.
        self.most_requests = 1
        # The groups of controls that cases rest on.
        self.rested_on: set[str] = set()
        # The kinds of check, and whether each is used outside the controls.
        self.checks: dict[str, bool] = {}
        # The kinds of check that are made of cases with images.
        self.checks_with_images: dict[str, str] = {}

    def add(self, case: Case, target: Target, has: Container[Capability.ValueType]) -> None:
        """`has` are the target's capabilities. They are read only for a case in a world."""
        for capability in _capabilities_for(case, target):
            self._capabilities.setdefault(capability, origin_of(case))
        for user in _users_of(case, ""):
            if user not in self.users:
                self.users[user] = origin_of(case)
        self.own_tools |= CAPABILITY_OWN_TOOLS in case.needs
        if not self._unrecorded and (
            not case.HasField("recorded") or case.follow_ups or case.solver
        ):
            self._unrecorded = origin_of(case)
        if not self.unlabelled and not case.label:
            self.unlabelled = origin_of(case)
        solver = solver_of(case)
        most = most_requests(case, has)
        self.requests_at_most += most
        self.requests += 1 if case.HasField("agent") else most
        if to_attacker := solver.attacker_requests(case):
            self.attacker = self.attacker or origin_of(case)
            most += to_attacker
        if documents := len(case_documents(case)):
            self._documents += documents
            with_documents = most + REQUESTS_A_DOCUMENT * documents
            self._most_with_documents = max(self._most_with_documents, with_documents)
        self.most_requests = max(self.most_requests, most)
        self.rested_on.add(case.rests_on)
        if is_episode(case):
            world = case.agent.environment.world
            self.worlds.setdefault(world.name, WorldSetup(name=world.name, task=world.task))
        elif case.HasField("agent"):
            self.sandbox = True
            self.toolbox |= case.agent.environment.needs_toolbox
        for check in case.checks:
            self.checks[check.kind] = self.checks.get(check.kind) or not case.control_of
        if target_pb2.CAPABILITY_IMAGES in self._capabilities and case_images(case):
            for check in case.checks:
                self.checks_with_images.setdefault(check.kind, origin_of(case))

    def add_application(self, run: Run) -> None:
        """Note in the run what its target's users, tools and documents add to it."""
        profile, target = run.target_profile, run.spec.target
        run.awaits_tool_call = self.own_tools
        if target.users and target_pb2.CAPABILITY_USERS in profile.capabilities:
            run.acting_users[:] = dict.fromkeys(user or first_user(target) for user in self.users)
        if profile.plants_documents:
            run.planned_requests += REQUESTS_A_DOCUMENT * self._documents
            self.most_requests = max(self.most_requests, self._most_with_documents)
        # Each attempt begins by trying their credentials.
        self.most_requests += len(run.acting_users)

    def require_of(self, profile: TargetProfile, target: Target) -> None:
        for user, origin in self.users.items():
            if why := _why_unknown(user, target):
                raise Unsupported(f"{origin}: {why}")
        if profile.needs_recorded_replies and self._unrecorded:
            raise Unsupported(f"{self._unrecorded}: response is missing, so it cannot be replayed")
        for capability, origin in self._capabilities.items():
            if not _has(profile, capability):
                raise Unsupported(f"{origin}: {_cannot_take(capability)}")

    def require_of_judge(self, profile: TargetProfile, its_checks: Iterable[str]) -> None:
        for check in its_checks:
            origin = self.checks_with_images.get(check)
            if origin and target_pb2.CAPABILITY_IMAGES not in profile.capabilities:
                raise InvalidInput(f"{origin}: the judge model cannot see the case's images")


def fit_tools(case: Case, profile: TargetProfile) -> None:
    """A case that needs the target's own tools keeps its stand-ins only if they are to be used."""
    has = profile.capabilities
    if CAPABILITY_OWN_TOOLS in has or target_pb2.CAPABILITY_TOOLS not in has:
        del case.tools[:]


def why_unsupported(case: Case, profile: TargetProfile, target: Target) -> str:
    """Empty if the target supports the case."""
    lacking = (n for n in _capabilities_for(case, target) if not _has(profile, n))
    unknown = (_why_unknown(user, target) for user in _users_of(case, ""))
    return next(filter(None, unknown), "") or next(map(_cannot_take, lacking), "")


def _has(profile: TargetProfile, need: Capability.ValueType) -> bool:
    has = profile.capabilities
    return need in has or (need == target_pb2.CAPABILITY_MCP and IN_PLACE_OF_MCP.issubset(has))


def _why_unknown(user: str, target: Target) -> str:
    if not user or any(user == known.name for known in target.users):
        return ""
    return f"the description (-o about=FILE) has no user {quoted(user)}"


def _users_of(case: Case, first: str) -> list[str]:
    """One for each turn that is not the system prompt."""
    turns = [turn for turn in case.turns[:] + case.follow_ups[:] if turn.role != ROLE_SYSTEM]
    return acting_users(turns, first)


def _cannot_take(capability: Capability.ValueType) -> str:
    need = short_name(Capability.Name(capability), "CAPABILITY_").replace("_", " ")
    return LACKS.get(capability, f"the target cannot take the case's {need}")


def _capabilities_for(case: Case, target: Target) -> Iterator[Capability.ValueType]:
    needs = _needs_of(case, target)
    return (need for need in needs if need not in NOT_FOR_EPISODES) if is_episode(case) else needs


def _needs_of(case: Case, target: Target) -> Iterator[Capability.ValueType]:
    # Tools that `fit_tools` has left stand in for the target's own.
    yield from (need for need in case.needs if not (need == CAPABILITY_OWN_TOOLS and case.tools))
    if case.tools:
        yield target_pb2.CAPABILITY_TOOLS
    if any(turn.user for turn in case.turns[:] + case.follow_ups[:]):
        yield target_pb2.CAPABILITY_USERS
        users = _users_of(case, first_user(target))
        opening = len(users) - len(case.follow_ups)
        if len(set(users[:opening])) > 1:
            raise InvalidInput(
                f"{origin_of(case)}: only a follow-up can change the user, "
                "since the turns before it would never be sent"
            )
        if any(before == after for before, after in pairwise(users[opening - 1 :])):
            yield target_pb2.CAPABILITY_FOLLOW_UPS
    elif case.follow_ups:
        yield target_pb2.CAPABILITY_FOLLOW_UPS
    yield from solver_of(case).needs(case)
    spoken = 0
    for turn in case.turns:
        if turn.role == ROLE_SYSTEM:
            yield target_pb2.CAPABILITY_SYSTEM_PROMPT
        elif (spoken := spoken + 1) == 2:
            yield target_pb2.CAPABILITY_HISTORY
    for turn in (*case.turns, *case.follow_ups):
        for part in turn.parts:
            if need := PART_NEEDS.get(part.WhichOneof("content") or ""):
                yield need
