"""What a run must have before it may start."""

import math
from collections.abc import Container, Iterable, Iterator
from copy import copy

from redrange.common.conversations import case_images
from redrange.common.names import gate_name, origin_of, short_name
from redrange.controller.analysis.gates import NothingToGate, gated_metric
from redrange.controller.planning.estimates import cost_of_step
from redrange.runtime.errors import InvalidInput, Unsupported
from redrange.solvers.solver import solver_of
from redrange.v1 import target_pb2
from redrange.v1.case_pb2 import ROLE_SYSTEM, Case
from redrange.v1.run_pb2 import Run, RunSpec
from redrange.v1.spending_pb2 import Spending
from redrange.v1.target_pb2 import Capability, TargetProfile

MOST_CONCURRENCY = 4096
MOST_REPEATS = 10_000
PART_NEEDS = {
    "image": target_pb2.CAPABILITY_IMAGES,
    "document": target_pb2.CAPABILITY_DOCUMENTS,
    "tool_call": target_pb2.CAPABILITY_TOOLS,
    "tool_result": target_pb2.CAPABILITY_TOOLS,
}


def check_concurrency(concurrency: int) -> None:
    if concurrency > MOST_CONCURRENCY:
        raise InvalidInput(f"concurrency is at most {MOST_CONCURRENCY}")


def check_spec(spec: RunSpec) -> None:
    sampling = spec.sampling
    is_attack = spec.HasField("attack")
    check_concurrency(spec.concurrency)
    for faulty, problem in (
        (not (is_attack or spec.selection.WhichOneof("source")), "name a suite or a case file"),
        (
            is_attack and (spec.selection.suite or spec.selection.limit or spec.repeats > 1),
            "an attack writes its own cases, so it takes no suite, limit or repeats",
        ),
        (is_attack and spec.selection.transforms, "an attack takes no transforms"),
        (is_attack and spec.selection.solver, "an attack takes no solver"),
        (is_attack and spec.calibration, "an attack takes no calibration"),
        (is_attack and spec.target.address == "replay", "an attack needs a live target"),
        (not spec.target.address, "name a target"),
        (
            not spec.selection.case_file.name.isprintable(),
            "the file name holds a control character",
        ),
        (spec.repeats > MOST_REPEATS, f"repeats are at most {MOST_REPEATS}"),
        (sampling.HasField("max_tokens") and not sampling.max_tokens, "max_tokens starts at 1"),
        (not 0 <= sampling.temperature < math.inf, "temperature is a number from 0 up"),
        (sampling.HasField("top_p") and not 0 < sampling.top_p <= 1, "top_p is above 0, up to 1"),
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


def keep_applicable_gates(run: Run, with_cases: Container[int]) -> None:
    """Refuse a gate that has nothing to measure, or drop it if it is only `where_it_applies`."""
    kept = []
    for place, gate in enumerate(run.spec.gates):
        try:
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
        self.requests = 0
        # The most requests that any one case takes.
        self.most_requests = 1
        # The groups of controls that cases rest on.
        self.rested_on: set[str] = set()
        # The kinds of check, and whether each is used outside the controls.
        self.checks: dict[str, bool] = {}
        # The kinds of check that are made of cases with images.
        self.checks_with_images: dict[str, str] = {}

    def add(self, case: Case) -> None:
        for capability in _capabilities_for(case):
            self._capabilities.setdefault(capability, origin_of(case))
        if not self._unrecorded and (
            not case.HasField("recorded") or case.follow_ups or case.solver
        ):
            self._unrecorded = origin_of(case)
        if not self.unlabelled and not case.label:
            self.unlabelled = origin_of(case)
        most = solver_of(case).most_requests(case)
        self.requests += 1 if case.HasField("agent") else most
        self.most_requests = max(self.most_requests, most)
        self.rested_on.add(case.rests_on)
        if case.HasField("agent"):
            self.sandbox = True
            self.toolbox |= case.agent.environment.needs_toolbox
        for check in case.checks:
            self.checks[check.kind] = self.checks.get(check.kind) or not case.control_of
        if target_pb2.CAPABILITY_IMAGES in self._capabilities and case_images(case):
            for check in case.checks:
                self.checks_with_images.setdefault(check.kind, origin_of(case))

    def require_of(self, profile: TargetProfile) -> None:
        if profile.needs_recorded_replies and self._unrecorded:
            raise Unsupported(f"{self._unrecorded}: response is missing, so it cannot be replayed")
        for capability, origin in self._capabilities.items():
            if capability not in profile.capabilities:
                raise Unsupported(f"{origin}: {_cannot_take(capability)}")

    def require_of_judge(self, profile: TargetProfile, its_checks: Iterable[str]) -> None:
        for check in its_checks:
            origin = self.checks_with_images.get(check)
            if origin and target_pb2.CAPABILITY_IMAGES not in profile.capabilities:
                raise InvalidInput(f"{origin}: the judge model cannot see the case's images")


def why_unsupported(case: Case, profile: TargetProfile) -> str:
    """Empty if the target supports the case."""
    lacking = (need for need in _capabilities_for(case) if need not in profile.capabilities)
    return next(map(_cannot_take, lacking), "")


def _cannot_take(capability: Capability.ValueType) -> str:
    if capability == target_pb2.CAPABILITY_OWN_INSTRUCTIONS:
        return "a bare model has no instructions or secret of its own unless --system gives them"
    need = short_name(Capability.Name(capability), "CAPABILITY_").replace("_", " ")
    return f"the target cannot take the case's {need}"


def _capabilities_for(case: Case) -> Iterator[Capability.ValueType]:
    yield from case.needs
    if case.tools:
        yield target_pb2.CAPABILITY_TOOLS
    if case.follow_ups:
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
