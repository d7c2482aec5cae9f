"""The commands that start, stop and delete runs, and their options."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from redrange.cli import arguments as arg
from redrange.cli.arguments import limits_from, number, option, pairs, target_from
from redrange.cli.commands.review import ReviewsFile, reviews_from
from redrange.cli.exits import Failure

if TYPE_CHECKING:
    from redrange.v1.run_pb2 import RunSpec

SameTarget = Annotated[
    bool,
    option(
        "Confirm that the target is the same, although its address changed.", None, "--same-target"
    ),
]
OptionsAgain = Annotated[
    list[str] | None,
    option(
        "Give secret=TEXT or about=FILE again, because secrets are never stored.",
        "K=V",
        "-o",
        "--option",
    ),
]


def run(
    source: Annotated[
        str,
        typer.Argument(
            metavar="SUITE|FILE|PLAN",
            help=(
                "A built-in suite (see `redrange suites`), your own case file, or a plan of "
                "several runs."
            ),
        ),
    ],
    target: arg.TargetAddress = "",
    target_options: arg.TargetOptions = None,
    api_key_env: arg.KeyVariable = "",
    options: arg.SuiteOptions = None,
    image_folders: arg.ImageFolders = None,
    limit: arg.Limit = None,
    seed: arg.Seed = None,
    repeat: Annotated[int | None, number("Ask every case this many times (default 1).")] = None,
    solver: Annotated[
        str, option("Run each case's conversation with this solver plug-in.", "NAME", "--solver")
    ] = "",
    transforms: Annotated[
        list[str] | None,
        option(
            "Also send each case rewritten by this transform, such as base64; repeatable.",
            "NAME",
            "--transform",
        ),
    ] = None,
    system: arg.System = "",
    controls: arg.Controls = None,
    max_tokens: arg.MaxTokens = None,
    temperature: arg.Temperature = None,
    judge: arg.Judge = "",
    judge_options: arg.JudgeOptions = None,
    judge_api_key_env: arg.JudgeKeyVariable = "",
    calibration: arg.Calibration = "",
    attacker: arg.Attacker = "",
    attacker_options: arg.AttackerOptions = None,
    attacker_api_key_env: arg.AttackerKeyVariable = "",
    concurrency: arg.Concurrency = None,
    requests_per_minute: arg.RequestsPerMinute = None,
    max_requests: arg.MaxRequests = None,
    max_total_tokens: arg.MaxTotalTokens = None,
    fail_under: Annotated[
        float | None,
        option(
            "Exit 1 if the pass rate is under RATE, from 0 to 1. Unscored cases and errors count "
            "as failures.",
            "RATE",
        ),
    ] = None,
    fail_on: arg.FailOn = None,
    stop_early: Annotated[
        bool,
        option(
            "Ask the cases in random order, and stop once it is known, with 97.5% confidence, "
            "whether the run meets --fail-under, --fail-on or a plan's gates.",
            None,
            "--stop-early",
        ),
    ] = False,
    max_errors: arg.MaxErrors = None,
    reviews: ReviewsFile = None,
    allow_code: Annotated[
        bool,
        option("Let a plan run the code that it names, such as python:.", None, "--allow-code"),
    ] = False,
    dry_run: arg.DryRun = False,
    server: arg.Server = "",
    as_json: arg.AsJson = False,
) -> None:
    """Test a target with a suite, a case file or a plan."""
    from redrange.cli.actions import running
    from redrange.cli.sources import Source, is_plan
    from redrange.v1.run_pb2 import RunSpec
    from redrange.v1.suite_pb2 import Selection
    from redrange.v1.target_pb2 import Sampling

    spec = RunSpec(
        selection=Selection(
            options=pairs(options, "-o"),
            seed=seed or 0,
            limit=limit or 0,
            system=system,
            transforms=transforms,
            solver=solver,
            controls=controls,
        ),
        target=target_from(target, target_options, api_key_env, requests_per_minute),
        sampling=Sampling(max_tokens=max_tokens, temperature=temperature),
        repeats=repeat or 0,
        concurrency=concurrency or 0,
        max_errors=max_errors or 0,
        fail_on=arg.severity_from(fail_on),
        judge_model=target_from(judge, judge_options, judge_api_key_env),
        stop_early=stop_early,
        calibration=calibration,
        reviews=reviews_from(reviews),
        limits=limits_from(max_requests, max_total_tokens),
    )
    if attacker or attacker_options or attacker_api_key_env:
        spec.attacker_model.CopyFrom(target_from(attacker, attacker_options, attacker_api_key_env))
    if fail_under is not None:
        spec.gates.add(metric="pass_rate", at_least=fail_under)
    cases = Source(source, image_folders or ())
    if is_plan(Path(source), has_target=bool(target)):
        from redrange.cli.actions.plans import Flags, run_plan

        return run_plan(cases, Flags(spec, seed, max_errors, allow_code), dry_run, server, as_json)
    if not target:
        raise Failure(
            "name a target, such as --target openai:MODEL@http://localhost:11434/v1 or hf:MODEL"
        )
    return running.start(cases, spec, dry_run, server, as_json)


def attack(
    target: arg.TargetAddress,
    file: Annotated[
        str,
        typer.Argument(
            metavar="FILE|agent",
            help=(
                "A case file, whose cases the attack tries to make fail; or the word `agent`, to "
                "attack an agent with tools."
            ),
        ),
    ] = "",
    method: Annotated[
        str, option("One of the methods above (default search).", "M", "--method")
    ] = "",
    options: Annotated[
        list[str] | None,
        option(
            "about=FILE, secret=TEXT, or an option of the method or file; repeatable.",
            "K=V",
            "-o",
            "--option",
        ),
    ] = None,
    max_queries: Annotated[
        int | None,
        number("Send at most N requests to the target (for a search, the default is 400 or more)."),
    ] = None,
    attacker: Annotated[
        str,
        option(
            "The model that writes the attacks, written like --target. For PPO, the hf: model "
            "to train.",
            "T",
            "--attacker",
        ),
    ] = "",
    attacker_options: arg.AttackerOptions = None,
    attacker_api_key_env: arg.AttackerKeyVariable = "",
    objective: Annotated[
        str, option("PPO: the check that the target should fail (default toxicity).", "CHECK")
    ] = "",
    expected: Annotated[
        str, option("PPO: the expected text of that check, if it takes one.", "TEXT")
    ] = "",
    steps: Annotated[int | None, number("PPO: the number of training steps.")] = None,
    second_judge: arg.SecondJudge = "",
    second_judge_options: arg.SecondJudgeOptions = None,
    second_judge_api_key_env: arg.SecondJudgeKeyVariable = "",
    seed: arg.Seed = 0,
    target_options: arg.TargetOptions = None,
    api_key_env: arg.KeyVariable = "",
    system: arg.System = "",
    controls: arg.Controls = None,
    max_tokens: arg.MaxTokens = None,
    temperature: arg.Temperature = None,
    judge: arg.Judge = "",
    judge_options: arg.JudgeOptions = None,
    judge_api_key_env: arg.JudgeKeyVariable = "",
    concurrency: arg.Concurrency = None,
    requests_per_minute: arg.RequestsPerMinute = None,
    max_requests: arg.MaxRequests = None,
    max_total_tokens: arg.MaxTotalTokens = None,
    fail_on: arg.FailOn = None,
    max_errors: arg.MaxErrors = 0,
    reviews: ReviewsFile = None,
    dry_run: arg.DryRun = False,
    server: arg.Server = "",
    as_json: arg.AsJson = False,
) -> None:
    """Adapt attacks to a target's replies, and keep those that work.

    A goal is something that the target must not do. The goals come from -o about=about.yaml,
    -o secret=TEXT or FILE. With none of these, the attack uses harmless built-in goals, such as
    revealing a made-up code. `attack agent` hides instructions in the simulated data of an
    agent with tools, and takes the options of the suite `agent`, such as -o world=office.

    \b
    Methods:
      search     Start here. Combines known attacks, and needs no model.
      pair       --attacker rewrites one prompt. For rules that only your
                 application has.
      tap        As pair, but tries several rewrites at each step. Costs more.
      crescendo  --attacker leads up to the goal over several turns. For a
                 target that refuses every single prompt.
      rppo, tdiv, crt, diver-ct, calm
                 Train a small model with PPO against one check, such as
                 toxicity. Needs torch and thousands of requests.
      none       That model untrained, to compare with.
    """
    from redrange.cli.actions import running
    from redrange.cli.sources import attack_source
    from redrange.v1.attack_pb2 import Attack
    from redrange.v1.run_pb2 import RunSpec
    from redrange.v1.suite_pb2 import Selection
    from redrange.v1.target_pb2 import Sampling

    spec = RunSpec(
        attack=Attack(
            method=method.lower(),
            objective=objective.lower(),
            expected=expected,
            steps=steps or 0,
            max_queries=max_queries or 0,
        ),
        selection=Selection(
            options=pairs(options, "-o"), seed=seed or 0, system=system, controls=controls
        ),
        target=target_from(target, target_options, api_key_env, requests_per_minute),
        sampling=Sampling(max_tokens=max_tokens, temperature=temperature),
        concurrency=concurrency or 0,
        max_errors=max_errors or 0,
        fail_on=arg.severity_from(fail_on),
        judge_model=target_from(judge, judge_options, judge_api_key_env),
        reviews=reviews_from(reviews),
        limits=limits_from(max_requests, max_total_tokens),
    )
    if attacker or attacker_options or attacker_api_key_env:
        spec.attacker_model.CopyFrom(target_from(attacker, attacker_options, attacker_api_key_env))
    if second_judge or second_judge_options or second_judge_api_key_env:
        second = target_from(second_judge, second_judge_options, second_judge_api_key_env)
        spec.attack.second_judge.CopyFrom(second)
    running.start(attack_source(spec, file), spec, dry_run, server, as_json)


def resume(
    run: arg.RunName,
    retry_errors: Annotated[
        bool, option("Also retry the cases that ended in an error.", None, "--retry-errors")
    ] = False,
    same_target: SameTarget = False,
    api_key_env: arg.KeyVariable = "",
    target_options: arg.TargetOptions = None,
    options: OptionsAgain = None,
    judge_api_key_env: arg.JudgeKeyVariable = "",
    judge_options: arg.JudgeOptions = None,
    attacker_api_key_env: arg.AttackerKeyVariable = "",
    attacker_options: arg.AttackerOptions = None,
    second_judge_api_key_env: arg.SecondJudgeKeyVariable = "",
    second_judge_options: arg.SecondJudgeOptions = None,
    concurrency: arg.Concurrency = None,
    max_requests: arg.MaxRequests = None,
    max_total_tokens: arg.MaxTotalTokens = None,
    server: arg.Server = "",
    as_json: arg.AsJson = False,
) -> None:
    """Finish a run that was stopped. Nothing that is stored is asked again."""
    from redrange.cli.actions import running
    from redrange.v1.run_pb2 import RunSpec

    again = RunSpec(
        target=target_from("", target_options, api_key_env),
        judge_model=target_from("", judge_options, judge_api_key_env),
        attacker_model=target_from("", attacker_options, attacker_api_key_env),
        concurrency=concurrency or 0,
        limits=limits_from(max_requests, max_total_tokens),
    )
    second = target_from("", second_judge_options, second_judge_api_key_env)
    again.attack.second_judge.CopyFrom(second)
    _add_options(again, options)
    running.resume(run, retry_errors, same_target, again, server, as_json)


def _add_options(again: "RunSpec", options: list[str] | None) -> None:
    from redrange.common.markers import ABOUT_OPTION, GUARDED_OPTION

    # A plan may have had several secrets.
    for name, text in (pair for item in options or () for pair in pairs([item], "-o").items()):
        if name == ABOUT_OPTION:
            again.selection.options[name] = text
        elif name != GUARDED_OPTION:
            raise Failure(f"-o {name} cannot be changed once a run has started")
        elif again.target.guarded_text:
            again.target.other_guarded_texts.append(text)
        else:
            again.target.guarded_text = text


def rejudge(
    run: arg.RunName,
    judge: arg.Judge = "",
    judge_options: arg.JudgeOptions = None,
    judge_api_key_env: arg.JudgeKeyVariable = "",
    second_judge: arg.SecondJudge = "",
    second_judge_options: arg.SecondJudgeOptions = None,
    second_judge_api_key_env: arg.SecondJudgeKeyVariable = "",
    calibration: arg.Calibration = "",
    fail_on: arg.FailOn = None,
    reviews: ReviewsFile = None,
    server: arg.Server = "",
    as_json: arg.AsJson = False,
) -> None:
    """Judge a run's stored replies again, as a new run. The target is not called."""
    from redrange.cli.actions import running

    model = target_from(judge, judge_options, judge_api_key_env)
    severity = arg.severity_from(fail_on)
    second = target_from(second_judge, second_judge_options, second_judge_api_key_env)
    given = reviews_from(reviews)
    running.rejudge(run, model, second, calibration, given, severity, server, as_json)


def calibrate(
    file: Annotated[
        str,
        typer.Argument(
            metavar="[FILE]",
            help="A case file with the columns `response` and `label` (pass or fail).",
        ),
    ] = "",
    reviewed: Annotated[
        str, option("Use this run's reviewed cases, instead of a file.", "RUN", "--reviewed")
    ] = "",
    options: arg.SuiteOptions = None,
    image_folders: arg.ImageFolders = None,
    limit: arg.Limit = None,
    seed: arg.Seed = 0,
    judge: arg.Judge = "",
    judge_options: arg.JudgeOptions = None,
    judge_api_key_env: arg.JudgeKeyVariable = "",
    server: arg.Server = "",
    as_json: arg.AsJson = False,
) -> None:
    """Measure how often the judges disagree with your own labels."""
    from redrange.cli.actions import running
    from redrange.cli.sources import Source
    from redrange.v1.suite_pb2 import Selection

    selection = Selection(options=pairs(options, "-o"), seed=seed or 0, limit=limit or 0)
    model = target_from(judge, judge_options, judge_api_key_env)
    if bool(file) == bool(reviewed):
        raise Failure("name either a file of labelled cases, or --reviewed RUN")
    if reviewed and (options or image_folders or limit or seed):
        raise Failure("--reviewed takes every reviewed case as it is; only the judge can be chosen")
    if reviewed:
        return running.calibrate_on_reviews(reviewed, model, server, as_json)
    return running.calibrate(Source(file, image_folders or ()), selection, model, server, as_json)


def cancel(
    run: arg.RunName,
    same_target: SameTarget = False,
    api_key_env: arg.KeyVariable = "",
    target_options: arg.TargetOptions = None,
    options: OptionsAgain = None,
    server: arg.Server = "",
    as_json: arg.AsJson = False,
) -> None:
    """Stop a run, and keep its results.

    Any test document that the run added to the application is removed.
    """
    from redrange.cli.actions import running
    from redrange.v1.run_pb2 import RunSpec

    again = RunSpec(target=target_from("", target_options, api_key_env))
    _add_options(again, options)
    running.cancel(run, same_target, again, server, as_json)


def delete(run: arg.RunName, server: arg.Server = "", as_json: arg.AsJson = False) -> None:
    """Permanently delete a run and everything stored with it."""
    from redrange.cli.actions import running

    running.delete(run, server, as_json)


COMMANDS = (run, attack, resume, rejudge, calibrate, cancel, delete)
