"""Reads plan.yaml: targets, suites, files and gates."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from redrange.client.about import absolute
from redrange.client.errors import ClientError, as_client_error
from redrange.client.severities import severity_from
from redrange.common.config.option_templates import set_options
from redrange.common.config.yaml_files import Strict, YamlFile, expanded
from redrange.common.markers import ABOUT_OPTION
from redrange.common.names import SEVERITIES
from redrange.v1.gate_pb2 import Gate
from redrange.v1.run_pb2 import RunSpec
from redrange.v1.spending_pb2 import Spending
from redrange.v1.suite_pb2 import Selection
from redrange.v1.target_pb2 import Sampling, Target

PLAN_KEYS = re.compile(r"^(targets?|suites?|files)\s*:", re.M)


def _named(key: str) -> Callable[[Any], Any]:
    return lambda value: value if isinstance(value, dict) else {key: value}


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _option_text(value: Any) -> Any:
    return ",".join(map(str, value)) if isinstance(value, list) else value


def _a_severity(name: str) -> str:
    if name.lower() not in SEVERITIES:
        raise ValueError(f"fail_on is one of {', '.join(SEVERITIES)}")
    return name


Count = Annotated[int, Field(ge=1, lt=2**31)]
Options = dict[str, Annotated[str, BeforeValidator(_option_text)]]
AsList = BeforeValidator(_listed)


class GateEntry(Strict):
    metric: str = "pass_rate"
    group: Options = {}
    at_least: float | None = None
    at_most: float | None = None

    @model_validator(mode="after")
    def _has_one_bound(self) -> Self:
        if (self.at_least is None) == (self.at_most is None):
            raise ValueError("a gate has either at_least or at_most")
        return self


class Settings(Strict):
    """They hold for the whole plan at its top, and for one suite or file under that."""

    limit: Count | None = None
    seed: Annotated[int, Field(gt=-(2**63), lt=2**63)] | None = None
    repeat: Count | None = None
    transforms: Annotated[list[str], AsList] = []
    system: str = ""
    solver: str = ""
    controls: Annotated[list[str], AsList] = []
    max_tokens: Count | None = None
    temperature: Annotated[float, Field(ge=0)] | None = None
    max_errors: Annotated[int, Field(ge=0, lt=2**31)] = 0
    fail_under: Annotated[float, Field(ge=0, le=1)] | None = None
    fail_on: Annotated[str, AfterValidator(_a_severity)] | None = None
    gates: Annotated[list[GateEntry], AsList] = []
    stop_early: bool = False


class SuiteEntry(Settings):
    suite: str
    options: Options = {}


class FileEntry(Settings):
    file: str
    options: Options = {}


class JudgeEntry(Strict):
    target: str
    options: Options = {}
    api_key_env: str = ""


class TargetEntry(JudgeEntry):
    concurrency: Count | None = None
    requests_per_minute: Count | None = None


class PlanFile(Settings):
    targets: Annotated[list[Annotated[TargetEntry, BeforeValidator(_named("target"))]], AsList] = []
    suites: Annotated[list[Annotated[SuiteEntry, BeforeValidator(_named("suite"))]], AsList] = []
    files: Annotated[list[Annotated[FileEntry, BeforeValidator(_named("file"))]], AsList] = []
    judge: Annotated[JudgeEntry, BeforeValidator(_named("target"))] | None = None
    attacker: Annotated[JudgeEntry, BeforeValidator(_named("target"))] | None = None
    # The description for every suite and file that names none in its options.
    about: str = ""
    max_requests: Count | None = None
    max_total_tokens: Annotated[int, Field(ge=1, lt=2**63)] | None = None


@dataclass(frozen=True)
class Part:
    """A target, or a suite or file: its share of a run's spec, and where the plan names it."""

    spec: RunSpec
    origin: str
    # A suite's name, or a file's path as the plan has it.
    source: str = ""


@dataclass(frozen=True)
class Plan:
    """Every target is to be put to every source. Paths are relative to `folder`."""

    folder: Path
    targets: list[Part]
    sources: list[Part]
    limits: Spending


def has_plan_keys(path: Path) -> bool:
    """A YAML file is a plan or a case file, and a case file has none of these at its top."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return bool(PLAN_KEYS.search(file.read(1 << 16)))


def read_plan(path: Path) -> Plan:
    try:
        file = YamlFile(path.read_text(encoding="utf-8-sig"), path.name, as_text=True)
        plan = file.read(PlanFile)
    except UnicodeError:
        raise ClientError(f"{path.name} is not UTF-8 text") from None
    except ValueError as error:
        raise ClientError(str(error)) from None
    if not (sources := list(_sources(plan, file, path.parent))):
        raise ClientError(f"{path.name} names no suites and no files")
    limits = Spending(requests=plan.max_requests or 0, tokens=plan.max_total_tokens or 0)
    return Plan(path.parent, list(_targets(plan, file)), sources, limits)


def _targets(plan: PlanFile, file: YamlFile) -> Iterator[Part]:
    for place, entry in enumerate(plan.targets):
        origin = file.origin("targets", place)
        spec = RunSpec(target=_target(entry, origin), concurrency=entry.concurrency or 0)
        if entry.requests_per_minute:
            spec.target.options["requests_per_minute"] = str(entry.requests_per_minute)
            spec.target.option_templates.pop("requests_per_minute", None)
        yield Part(spec, origin)


def _sources(plan: PlanFile, file: YamlFile, folder: Path) -> Iterator[Part]:
    named: list[tuple[str, int, SuiteEntry | FileEntry, str]] = [
        *(("suites", place, entry, entry.suite) for place, entry in enumerate(plan.suites)),
        *(("files", place, entry, entry.file) for place, entry in enumerate(plan.files)),
    ]
    for key, place, entry, source in named:
        origin = file.origin(key, place)
        spec = _spec(plan, entry)
        with as_client_error(f"{origin}: "):
            spec.selection.system = expanded(spec.selection.system)
            spec.selection.options.update({k: expanded(v) for k, v in entry.options.items()})
            if about := spec.selection.options.get(ABOUT_OPTION) or expanded(plan.about):
                spec.selection.options[ABOUT_OPTION] = str(absolute(about, folder))
        if plan.attacker:
            spec.attacker_model.CopyFrom(_target(plan.attacker, file.origin("attacker")))
        if plan.judge:
            spec.judge_model.CopyFrom(_target(plan.judge, file.origin("judge")))
        yield Part(spec, origin, source)


def _spec(plan: Settings, entry: Settings) -> RunSpec:
    own = {name: getattr(entry, name) for name in entry.model_fields_set - {"gates"}}
    both = plan.model_copy(update=own)
    gates = [Gate(**gate.model_dump(), where_it_applies=True) for gate in plan.gates]
    gates += [Gate(**gate.model_dump()) for gate in entry.gates]
    if both.fail_under is not None:
        gates.insert(0, Gate(metric="pass_rate", at_least=both.fail_under))
    return RunSpec(
        selection=Selection(
            limit=both.limit or 0,
            seed=both.seed or 0,
            system=both.system,
            transforms=both.transforms,
            solver=both.solver,
            controls=both.controls,
        ),
        sampling=Sampling(max_tokens=both.max_tokens, temperature=both.temperature),
        repeats=both.repeat or 0,
        max_errors=both.max_errors,
        gates=gates,
        fail_on=severity_from(both.fail_on),
        stop_early=both.stop_early,
    )


def _target(entry: JudgeEntry, origin: str) -> Target:
    target = Target(address=entry.target, api_key_env=entry.api_key_env)
    with as_client_error(f"{origin}: "):
        set_options(target, entry.options)
    return target
