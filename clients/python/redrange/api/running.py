"""Starts a run, or takes one up again, and waits for its end."""

import asyncio
import json
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TypedDict, Unpack, get_origin

from grpc import StatusCode

from redrange.api.cases import Rows, write_cases
from redrange.api.result import Run
from redrange.api.services import Services
from redrange.cli.exits import Failure
from redrange.cli.sources import Source, attack_source, is_plan, models_of, resolved
from redrange.client import Client, ClientError
from redrange.client.functions import Named, OfferedFunctions
from redrange.client.resuming import resume_run
from redrange.client.reviews_file import read_reviews
from redrange.client.severities import severity_from
from redrange.common.markers import ABOUT_OPTION, GUARDED_OPTION
from redrange.common.runs import has_work_left
from redrange.v1.run_pb2 import RunSpec
from redrange.v1.spending_pb2 import Spending
from redrange.v1.suite_pb2 import Selection
from redrange.v1.target_pb2 import Sampling, Target

Cases = str | os.PathLike[str] | Rows
Options = Mapping[str, object]
# Options whose lists are written as JSON, since their items may hold commas.
JSON_OPTIONS = ("forbidden",)
COUNTS = (
    *("limit", "repeat", "concurrency", "max_tokens", "max_requests", "max_total_tokens"),
    *("max_queries", "steps"),
)
PLAIN_TYPES: dict[object, tuple[str, Any]] = {
    str: ("text", str),
    bool: ("True or False", bool),
    int: ("a whole number", int),
    float: ("a number", int | float),
    str | Path: ("a path", str | os.PathLike),
    Mapping: ("a dictionary", Mapping),
}


class SharedSettings(TypedDict, total=False):
    """Each is the option of the command that has its name."""

    options: Options
    check: Named
    fail_on: str
    reviews: str | Path
    max_errors: int
    seed: int
    system: str
    controls: str | Sequence[str]
    max_tokens: int
    temperature: float
    concurrency: int
    max_requests: int
    max_total_tokens: int
    target_options: Options
    api_key_env: str
    judge: Named
    judge_options: Options
    judge_api_key_env: str
    attacker: Named
    attacker_options: Options
    attacker_api_key_env: str
    server: str


class Settings(SharedSettings, total=False):
    """Those of `redrange run`."""

    fail_under: float
    stop_early: bool
    limit: int
    repeat: int
    transforms: str | Sequence[str]
    solver: str
    calibration: str
    image_folders: Sequence[str | Path]


class AttackSettings(SharedSettings, total=False):
    """Those of `redrange attack`."""

    method: str
    max_queries: int
    objective: str
    expected: str
    steps: int
    second_judge: Named
    second_judge_options: Options
    second_judge_api_key_env: str


def run(cases: Cases, target: Named, **settings: Unpack[Settings]) -> Run:
    """Put a suite, a case file or a list of dictionaries to a function or any other target.

    Bad input raises ClientError before anything is sent.
    """
    __tracebackhide__ = True
    with _Job(settings, Settings) as job, job.stopping_if_left():
        job.start(cases, target)
        return job.wait()


async def run_async(cases: Cases, target: Named, **settings: Unpack[Settings]) -> Run:
    """As `run`, but the caller's event loop goes on, and async functions run on it."""
    __tracebackhide__ = True
    with _Job(settings, Settings, asyncio.get_running_loop()) as job, job.stopping_if_left():
        starting = asyncio.create_task(asyncio.to_thread(job.start, cases, target))
        try:
            await asyncio.shield(starting)
        finally:
            # A thread cannot be cancelled, and the run that it starts must be stopped.
            await asyncio.wait([starting])
        return await asyncio.to_thread(job.wait)


def attack(target: Named, goals: Cases = "", **settings: Unpack[AttackSettings]) -> Run:
    """Adapt attacks to a target's replies. `goals` is a case file or a list of dictionaries.

    Without it, the goals come from the options `about` and `secret`, or are built in.
    """
    __tracebackhide__ = True
    with _Job(settings, AttackSettings) as job, job.stopping_if_left():
        job.start(goals, target)
        return job.wait()


def resume(
    run: str,
    target: Named = "",
    *,
    checks: Sequence[Callable[..., Any]] = (),
    retry_errors: bool = False,
    same_target: bool = False,
    **settings: Unpack[AttackSettings],
) -> Run:
    """Finish a run. Give again its secrets, and those of its functions that cannot be imported."""
    __tracebackhide__ = True
    options = settings.get("options", {}).keys() - {GUARDED_OPTION, ABOUT_OPTION}
    if fixed := settings.keys() - _Job.AGAIN or options:
        raise ClientError(f"{min(fixed)} cannot be changed once a run has started")
    with _Job(settings, AttackSettings) as job, job.stopping_if_left():
        job.resume(run, target, checks, retry_errors, same_target)
        return job.wait()


class _Job(ExitStack):
    """One call's connection and functions."""

    AGAIN = frozenset(
        {"options", "check", "concurrency", "max_requests", "max_total_tokens", "server"}
        | {"target_options", "api_key_env", "judge", "judge_options", "judge_api_key_env"}
        | {"attacker", "attacker_options", "attacker_api_key_env"}
        | {"second_judge", "second_judge_options", "second_judge_api_key_env"}
    )

    def __init__(
        self,
        settings: SharedSettings,
        allowed: type[SharedSettings],
        loop: asyncio.AbstractEventLoop | None = None,
    ) -> None:
        super().__init__()
        hints = allowed.__annotations__
        if unknown := settings.keys() - hints.keys():
            known = ", ".join(hints)
            raise TypeError(f"unknown argument {min(unknown)}; the arguments are {known}")
        self._given: dict[str, Any] = {k: v for k, v in settings.items() if v is not None}
        for name, value in self._given.items():
            hint = hints[name]
            words, kind = PLAIN_TYPES.get(hint) or PLAIN_TYPES.get(get_origin(hint), ("", object))
            if not isinstance(value, kind):
                raise ClientError(f"{name} takes {words}, not {type(value).__name__}")
        self._services = Services(self._given.get("server"))
        self._functions = self.enter_context(OfferedFunctions(self._services.server, loop))
        self._run, self._is_attack = "", allowed is AttackSettings

    def start(self, cases: Cases, target: Named) -> None:
        spec, server = _spec(self._given), self._services.server
        options = spec.selection.options
        if "check" in self._given and "check" in options:
            raise ClientError("check is given twice, also in options")
        if check := self._given.get("check") or options.get("check"):
            options["check"] = self._functions.check(check)
        self._functions.worlds(spec.selection)
        spec.target.address = self._functions.target(target)
        spec.judge_model.address = self._functions.target(self._given.get("judge", ""))
        if attacker := self._given.get("attacker"):
            spec.attacker_model.address = self._functions.target(attacker)
        if second_judge := self._given.get("second_judge"):
            spec.attack.second_judge.address = self._functions.target(second_judge)
        folders = [Path(folder) for folder in _listed(self._given.get("image_folders", ()))]
        with tempfile.TemporaryDirectory(prefix="redrange-") as scratch:
            if isinstance(cases, str | os.PathLike):
                source = Source(os.fspath(cases), folders)
                if is_plan(Path(cases), has_target=True):
                    raise ClientError(f"{cases} is a plan; run it with the redrange command")
            else:
                source = Source(str(Path(scratch, "cases.jsonl")), folders)
                write_cases(cases, Path(source.name), self._functions)
                source = replace(source, images_from=Path())
            if self._is_attack:
                source = replace(source, name=attack_source(spec, source.name).name)
            for model in models_of(spec):
                model.CopyFrom(resolved(model, server))
            client = self._connect()
            self._run = source.start(client, spec.selection, lambda: client.create(spec)).id

    def resume(
        self, name: str, target: Named, checks: Sequence[Named], retry: bool, same_target: bool
    ) -> None:
        again, client = _spec(self._given), self._connect()
        run = client.get(name)
        if has_work_left(run, retry):
            if not run.rejudge_of:
                self._offer_again(target, run.spec.target)
                self._offer_again(self._given.get("attacker", ""), run.spec.attacker_model)
            self._offer_again(self._given.get("judge", ""), run.spec.judge_model)
            self._offer_again(self._given.get("second_judge", ""), run.spec.attack.second_judge)
            given = map(self._functions.check, [*checks, self._given.get("check", "")])
            for check in {judge.check for judge in run.judges}.difference(given):
                self._functions.check(check)
            self._functions.stored_worlds(run.spec.selection)
            again.target.guarded_text = again.selection.options.get(GUARDED_OPTION, "")
            trust = not self._services.server
            resume_run(
                client, run, again, retry_errors=retry, same_target=same_target, trust_stored=trust
            )
        self._run = run.id

    def wait(self) -> Run:
        return Run(self._client.wait(self._run), self._services)

    @contextmanager
    def stopping_if_left(self) -> Iterator[None]:
        """Ctrl-C or a test's time limit must not leave a run that goes on spending."""
        __tracebackhide__ = True
        try:
            yield
        except BaseException as error:
            if self._run:
                with suppress(ClientError):
                    self._client.cancel(self._run)
                error.add_note(f"Finished results are kept. To go on: resume({self._run!r}, ...)")
            elif isinstance(error, Failure | ClientError):
                # Our own frames would bury the one line that matters.
                code = getattr(error, "code", StatusCode.INVALID_ARGUMENT)
                raise ClientError(str(error), code) from error.__cause__
            raise

    def _connect(self) -> Client:
        self._client = self.enter_context(self._services.client())
        return self._client

    def _offer_again(self, given: Named, stored: Target) -> None:
        functions = self._functions
        address = functions.target(given) if given else functions.stored_target(stored.address)
        if address != stored.address:
            raise ClientError(f"the run was of {stored.address or 'no such model'}, not {address}")


def _spec(given: Mapping[str, Any]) -> RunSpec:
    get = given.get
    for name in COUNTS:
        if (count := get(name, 1)) < 1:
            raise ClientError(f"{name} is a whole number from 1, not {count!r}")
    spec = RunSpec(
        selection=Selection(
            options=_texts(get("options", {})),
            seed=get("seed", 0),
            limit=get("limit", 0),
            system=get("system", ""),
            transforms=_listed(get("transforms", ())),
            solver=get("solver", ""),
            controls=_listed(get("controls", ())),
        ),
        target=Target(
            options=_texts(get("target_options", {})), api_key_env=get("api_key_env", "")
        ),
        judge_model=Target(
            options=_texts(get("judge_options", {})), api_key_env=get("judge_api_key_env", "")
        ),
        sampling=Sampling(max_tokens=get("max_tokens"), temperature=get("temperature")),
        repeats=get("repeat", 0),
        concurrency=get("concurrency", 0),
        max_errors=get("max_errors", 0),
        fail_on=severity_from(get("fail_on")),
        stop_early=get("stop_early", False),
        calibration=get("calibration", ""),
    )
    for name in given.keys() & {"method", "objective"}:
        setattr(spec.attack, name, given[name].lower())
    for name in given.keys() & {"expected", "steps", "max_queries"}:
        setattr(spec.attack, name, given[name])
    if given.keys() & {"second_judge_options", "second_judge_api_key_env"}:
        spec.attack.second_judge.options.update(_texts(get("second_judge_options", {})))
        spec.attack.second_judge.api_key_env = get("second_judge_api_key_env", "")
    if given.keys() & {"attacker_options", "attacker_api_key_env"}:
        spec.attacker_model.options.update(_texts(get("attacker_options", {})))
        spec.attacker_model.api_key_env = get("attacker_api_key_env", "")
    if given.keys() & {"max_requests", "max_total_tokens"}:
        limits = Spending(requests=get("max_requests", 0), tokens=get("max_total_tokens", 0))
        spec.limits.CopyFrom(limits)
    if "reviews" in given:
        spec.reviews.extend(read_reviews(Path(given["reviews"])))
    if "fail_under" in given:
        spec.gates.add(metric="pass_rate", at_least=given["fail_under"])
    return spec


def _listed(value: Any) -> list[Any]:
    return [value] if isinstance(value, str | Path) else list(value)


def _texts(options: Options) -> dict[str, str]:
    return {name: _text(name, value) for name, value in options.items()}


def _text(name: str, value: object) -> str:
    """As it would be typed after -o."""
    if value is None or callable(value):
        # Such as a variable that is not set. As "None", a secret would never be found.
        raise ClientError(f"option {name} takes text, not {value!r}" + "; use check=" * bool(value))
    if isinstance(value, set | frozenset):
        value = sorted(value)
    is_json = name in JSON_OPTIONS or name.startswith("body.")
    if isinstance(value, bool | dict) or (is_json and isinstance(value, list | tuple)):
        return json.dumps(value)
    return ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
