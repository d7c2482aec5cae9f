"""Runs a plan, and says what a run or a plan would cost."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from redrange.cli import display, summary
from redrange.cli.actions import following
from redrange.cli.connecting import connect
from redrange.cli.exits import GATE_FAILED, INCOMPLETE, Failure
from redrange.cli.progress import say, waiting
from redrange.cli.sources import Source, models_of, reading, with_images_on_demand
from redrange.cli.user_code import load_options, loaded, refuse_code
from redrange.client import Client, ClientError, run_record
from redrange.client.wording import gate_verdict
from redrange.common.addresses import HTTP_KINDS
from redrange.common.text import visible
from redrange.v1.controller_pb2 import Estimate, PlanEntry, PlannedRun
from redrange.v1.run_pb2 import RUN_STATE_DONE, Run, RunSpec
from redrange.v1.spending_pb2 import Spending

PACE = "requests_per_minute"
ESTIMATED = [field.name for field in Estimate.DESCRIPTOR.fields]


@dataclass(frozen=True)
class Flags:
    """What the command line gives. In a spec, a 0 that was given reads as not given."""

    spec: RunSpec
    seed: int | None
    max_errors: int | None
    allow_code: bool


def run_plan(source: Source, flags: Flags, dry: bool, server: str, as_json: bool) -> None:
    """What the command line gives replaces what the plan says."""
    with connect(server) as client:
        with waiting("Preparing the cases, the targets and the judges"):
            wanted, sources, limits = _read(client, source, flags, server)
            entries = with_images_on_demand(
                client,
                list(zip(sources, (one.spec.selection for one in wanted), strict=True)),
                lambda: client.dry_run(wanted) if dry else client.create_plan(wanted, limits),
            )
        if dry:
            print_estimates(wanted, entries, as_json)
        else:
            _follow_all(client, wanted, entries, server, as_json)


def _read(
    client: Client, source: Source, given: Flags, server: str
) -> tuple[list[PlannedRun], list[Source], Spending]:
    from redrange.client.plan_file import Part, read_plan

    flags = copy(given.spec)
    with reading():
        plan = read_plan(Path(source.name))
    if flags.selection.options:
        raise Failure("-o does not apply to a plan; give options: under the suite")
    targets = [(part, plan.folder) for part in plan.targets]
    if flags.target.address:
        targets = [(Part(RunSpec(target=flags.target), "--target"), Path())]
    # A key that is meant for one provider must not go to them all.
    elif flags.target.api_key_env or flags.target.options.keys() - {PACE}:
        raise Failure("give a target's key and options under that target in the plan")
    pace = flags.target.options.get(PACE)
    flags.ClearField("target")
    if not targets:
        raise Failure(f"{source.name} names no targets; add some, or give --target")
    own_targets = [] if given.spec.target.address else plan.targets
    for part in [] if given.allow_code else [*own_targets, *plan.sources]:
        refuse_code(part.spec, part.origin)
    sources = [Source(part.source, source.image_folders, plan.folder) for part in plan.sources]
    for part, one in zip(plan.sources, sources, strict=True):
        with _from(part.origin):
            one.fill_in(client, part.spec.selection)
            load_options(part.spec.selection, server, plan.folder)
    wanted = []
    for target, folder in targets:
        for part in plan.sources:
            spec = copy(part.spec)
            for model in ("judge_model", "attacker_model"):
                if getattr(flags, model).address:
                    spec.ClearField(model)
            spec.MergeFrom(target.spec)
            spec.MergeFrom(flags)
            if given.seed is not None:
                spec.selection.seed = given.seed
            if given.max_errors is not None:
                spec.max_errors = given.max_errors
            if pace and spec.target.address.partition(":")[0] in (*HTTP_KINDS, "python", "cmd"):
                spec.target.options[PACE] = pace
                spec.target.option_templates.pop(PACE, None)
            with _from(target.origin):
                spec.target.CopyFrom(loaded(spec.target, server, folder))
            flagged = flags.judge_model, flags.attacker_model
            for helper, flag in zip(models_of(spec)[1:], flagged, strict=False):
                helper.CopyFrom(loaded(helper, server, Path() if flag.address else plan.folder))
            origin = f"{part.origin}, for the target of {target.origin}"
            wanted.append(PlannedRun(spec=spec, origin=origin))
    plan.limits.MergeFrom(flags.limits)
    return wanted, sources * len(targets), plan.limits


@contextmanager
def _from(origin: str) -> Iterator[None]:
    try:
        yield
    except (ClientError, Failure) as error:
        raise Failure(f"{origin}: {error}") from None


def _follow_all(
    client: Client,
    wanted: Sequence[PlannedRun],
    entries: Sequence[PlanEntry],
    server: str,
    as_json: bool,
) -> None:
    started = [entry.run for entry in entries if entry.HasField("run")]
    say(f"The plan takes {sum(run.planned_requests for run in started)} requests in all")
    with following.stopping_on_interrupt(client, started, server):
        ended = [following.watch(client, run) for run in started]
    left_out = _left_out(wanted, entries)
    if as_json:
        records = [run_record(run) for run in ended]
        counts = {name: sum(r["counts"][name] for r in records) for name in records[0]["counts"]}
        done = all(run.state == RUN_STATE_DONE for run in ended)
        state = "done" if done else "incomplete"
        display.print_json(
            {"state": state, "counts": counts, "runs": records, "left_out": left_out}
        )
    else:
        for run in ended:
            summary.print_run(run, as_json=False)
            print()
        _print_overview(ended, left_out)
    faults = [(run, fault) for run in ended if (fault := following.failure_of(client, run, server))]
    for run, fault in faults:
        say(f"Run {run.id}, {display.subject(run)}: {fault}")
    if any(fault.status == INCOMPLETE for _, fault in faults):
        raise Failure("not every run is complete", INCOMPLETE)
    if faults:
        raise Failure(f"{len(faults)} of {len(ended)} runs failed a gate", GATE_FAILED)
    if untested := _gated_and_untested(wanted, entries):
        raise Failure(f"{untested} has a gate, and was left out of every run", INCOMPLETE)


def _gated_and_untested(wanted: Sequence[PlannedRun], entries: Sequence[PlanEntry]) -> str:
    """The first target, suite or file that has a gate and is in no run; empty if none is."""
    tested = {
        name
        for one, entry in zip(wanted, entries, strict=True)
        if not entry.left_out
        for name in _names(one.spec).values()
    }
    specs = (one.spec for one in wanted if one.spec.gates or one.spec.fail_on)
    gated = (name for spec in specs for name in _names(spec).values())
    return next((name for name in gated if name not in tested), "")


def _names(spec: RunSpec) -> dict[str, str]:
    source = spec.selection.suite or spec.selection.case_file.name
    return {"suite": source, "target": spec.target.address}


def _left_out(wanted: Sequence[PlannedRun], entries: Sequence[PlanEntry]) -> list[dict[str, str]]:
    return [
        _names(one.spec) | {"reason": entry.left_out}
        for one, entry in zip(wanted, entries, strict=True)
        if entry.left_out
    ]


def _print_left_out(left_out: Sequence[dict[str, str]]) -> None:
    for one in left_out:
        print(visible("Left out: {suite} on {target} ({reason})".format_map(one)))


def _print_overview(runs: Sequence[Run], left_out: Sequence[dict[str, str]]) -> None:
    print("All runs")
    rows = []
    for run in runs:
        if run.findings or run.not_tested:
            print("\n".join(summary.wrapped(display.heading(run))))
            for line in chain(*summary.finding_rows(run.findings), summary.not_tested_lines(run)):
                print(line)
        name, _, *figures = next(iter(display.metric_rows(run.metrics[:1])), ["-"] * 7)
        verdicts = {gate_verdict(result) for result in run.gate_results}
        gates = "FAILED" if "failed" in verdicts else min(verdicts, default="-")
        gates += ", stopped early" * run.stopped_early
        rows.append((run.id, display.subject(run), summary.plain_name(name), *figures, gates))
    print()
    display.print_table(("run", "what", "figure", *display.FIGURES, "gates"), rows, display.FIGURES)
    _print_left_out(left_out)


def print_estimates(
    wanted: Sequence[PlannedRun], entries: Sequence[PlanEntry], as_json: bool
) -> None:
    runs = [entry for entry in entries if entry.HasField("run")]
    figures = [
        {"cases": e.run.counts.total} | {name: getattr(e.estimate, name) for name in ESTIMATED}
        for e in runs
    ]
    total = {name: sum(row[name] for row in figures) for name in figures[0]}
    left_out = _left_out(wanted, entries)
    if as_json:
        records = [
            {key: run_record(entry.run)[key] for key in ("suite", "target", "set_aside")} | row
            for entry, row in zip(runs, figures, strict=True)
        ]
        display.print_json(total | {"runs": records, "left_out": left_out})
        return
    titles = [name.replace("_", " ") for name in total]
    names = [display.subject(entry.run) for entry in runs]
    rows = list(zip(names, figures, strict=True)) + [("all", total)] * (len(runs) > 1)
    cells = [(name, *(str(number) for number in row.values())) for name, row in rows]
    display.print_table(("what", *titles), cells, right=titles)
    for name, entry in zip(names, runs, strict=True):
        for reason, number in sorted(entry.run.set_aside.items()):
            print(visible(f"Skipped: {number} of {name} ({reason})"))
    for note in dict.fromkeys(note for entry in runs for note in entry.run.notes):
        print(visible(f"Note: {note}"))
    _print_left_out(left_out)
    print("Tokens are estimates, with replies at --max-tokens or else 256. Nothing was sent.")
