"""Gets a stored run's target, sandbox and judges ready for a resume."""

import asyncio
from copy import copy
from importlib import metadata

from redrange.common.runs import add_notes
from redrange.controller.execution.attacks.second_opinion import open_second_judge
from redrange.controller.planning import vision_preflight
from redrange.controller.planning.corrections import drop_calibration
from redrange.controller.runs.lifecycle import Runs
from redrange.controller.runs.secret_redaction import (
    changed_settings,
    hash_identity,
    restore,
    restore_description,
)
from redrange.runtime.budget.limits import Budget
from redrange.runtime.errors import InvalidInput
from redrange.v1.controller_pb2 import ResumeRunRequest
from redrange.v1.judge_pb2 import OpenJudgesResponse
from redrange.v1.run_pb2 import Run, RunSpec
from redrange.v1.target_pb2 import Secrets, TargetProfile

# All that a run from before TargetProfile.identity knows of an `http:` target's file.
FILE_DIGEST = "file_digest"


async def reopen(
    runs: Runs, run: Run, request: ResumeRunRequest, budget: Budget
) -> tuple[RunSpec, bool]:
    """Check that the run's target and judges work.

    Returns its spec with the secrets put back, and whether its judges have changed.
    """
    live, workers = copy(run.spec), runs.workers
    runs.policy.apply(live, run.owner)
    if live.judge_model.address:
        flags = ("--judge-api-key-env", "--judge-option")
        restore(live.judge_model, run.judge_profile, request.judge_secrets, flags)
    if (second := live.attack.second_judge).address:
        flags = ("--second-judge-api-key-env", "--second-judge-option")
        restore(second, run.second_judge_profile, request.second_judge_secrets, flags)
    if not run.rejudge_of:
        if live.attacker_model.address:
            flags = ("--attacker-api-key-env", "--attacker-option")
            restore(live.attacker_model, run.attacker_profile, request.attacker_secrets, flags)
            await workers.inference.open_target(live.attacker_model)
        await reopen_target(runs, run, live, request.target_secrets, request.same_target)
        if run.sandbox:
            await workers.open_sandbox(needs_toolbox=False)
        if run.worlds:
            await workers.open_worlds(run)
    checks = [judge.check for judge in run.judges]
    opened = await workers.judge.open_judges(checks, live.judge_model)
    budget.add(opened.spent, run.spent)
    await vision_preflight.require_vision(run, live.judge_model, workers.inference, budget)
    of_second = OpenJudgesResponse()
    if run.HasField("second_judge"):
        of_second = await open_second_judge(workers, run.second_judge.check, second)
        budget.add(of_second.spent, run.spent)
    return live, await asyncio.to_thread(_adopt_new_judges, run, opened, of_second)


async def reopen_target(
    runs: Runs, run: Run, live: RunSpec, secrets: Secrets, same_target: bool
) -> None:
    """Put the target's secrets back into `live`, and check that it is still the same target."""
    await asyncio.to_thread(restore_description, live, run.target_profile, secrets)
    restore(live.target, run.target_profile, secrets, ("--api-key-env", "--target-option"))
    now = await runs.workers.inference.open_target(live.target)
    await asyncio.to_thread(_require_same_target, run, now, same_target)


def _differences(before: TargetProfile, now: TargetProfile) -> list[str]:
    """What shows that another server or model would be asked."""
    details = ["revision", *[FILE_DIGEST] * (not before.identity)]
    return changed_settings(before, now) + [
        name
        for name in details
        if name in before.details and before.details[name] != now.details.get(name)
    ]


def _require_same_target(run: Run, now: TargetProfile, user_says_so: bool) -> None:
    before = run.target_profile
    if changed := " and ".join(_differences(before, now)):
        if not user_says_so:
            raise InvalidInput(
                f"the target's {changed} changed since this run began, so its results could come "
                "from two servers or models. Put the variable, file or option back, or start a "
                "new run. If it is still the same target, add --same-target"
            )
        add_notes(run, [f"the target's {changed} changed before a resume with --same-target"])
    for name, value in sorted(now.details.items()):
        if (old := before.details.get(name, value)) != value:
            add_notes(run, [f"the target's {name} was {old}, and {value} after a resume"])
    if changed or not before.identity:
        _replace_identity(before, now)


def _replace_identity(stored: TargetProfile, now: TargetProfile) -> None:
    stored.details.update(now.details)
    stored.identity.clear()
    stored.identity.update(now.identity)
    hash_identity(stored)


def _adopt_new_judges(run: Run, opened: OpenJudgesResponse, second: OpenJudgesResponse) -> bool:
    """Returns whether they differ from the judges that gave the stored verdicts."""
    version = metadata.version("redrange")
    old, new = ([judge.version for judge in judges] for judges in (run.judges, opened.judges))
    if (run.version, old) == (version, new) and not (
        _differences(run.judge_profile, opened.model_profile)
        or _differences(run.second_judge_profile, second.model_profile)
    ):
        return False
    drop_calibration(run)
    add_notes(run, ["the judges changed before a resume, so every stored reply was judged again"])
    run.version = version
    del run.judges[:]
    run.judges.extend(opened.judges)
    if run.spec.judge_model.address:
        _replace_identity(run.judge_profile, opened.model_profile)
    if second.judges:
        run.second_judge.CopyFrom(second.judges[0])
    if run.spec.attack.second_judge.address:
        _replace_identity(run.second_judge_profile, second.model_profile)
    return True
