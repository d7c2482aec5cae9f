"""Checks a run's input and stores its cases, before any request is sent to the target."""

import asyncio
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import aclosing

from redrange.common.episodes import is_episode
from redrange.common.markers import JUDGES_NOTE
from redrange.common.names import PPO_METHODS, is_search, origin_of
from redrange.common.runs import checks_of_judge_model, rests_on_blocks
from redrange.common.tags import OWASP, is_in_group
from redrange.controller.analysis.calibration import NO_CORRECTION
from redrange.controller.analysis.metrics import for_repeats
from redrange.controller.execution.attacker_model import NOT_DECLINED
from redrange.controller.execution.attacks.second_opinion import plan_second_judge
from redrange.controller.execution.attacks.training import rollout_case, seed_prompts
from redrange.controller.execution.health.questions import users_questions
from redrange.controller.planning import vision_preflight
from redrange.controller.planning.case_sources import files_of, make_cases, require_uploads
from redrange.controller.planning.corrections import apply_calibration
from redrange.controller.planning.coverage import Coverage, add_unsampled
from redrange.controller.planning.defaults import fill_in_defaults
from redrange.controller.planning.estimates import Estimator
from redrange.controller.planning.evidence import Evidence
from redrange.controller.planning.searches import search_order, set_budget
from redrange.controller.planning.validation import (
    Needs,
    check_spec,
    fit_tools,
    keep_applicable_gates,
    require_known_severity,
    require_sufficient_limits,
    why_unsupported,
)
from redrange.controller.reviews.calibration import copy_reviewed
from redrange.controller.runs.secret_redaction import (
    protect_secret,
    redact_target,
    require_secret_held,
    seal_cases,
)
from redrange.controller.store.database import Database
from redrange.controller.store.files import FileStore
from redrange.controller.store.results import ResultStore
from redrange.controller.store.runs import RunStore, StoredRun
from redrange.controller.workers import Workers
from redrange.runtime.budget.limits import Budget
from redrange.runtime.errors import InvalidInput, Unsupported
from redrange.v1.case_pb2 import Case
from redrange.v1.controller_pb2 import Estimate
from redrange.v1.judge_pb2 import JudgeInput
from redrange.v1.questions_pb2 import MakeCasesRequest, SuitePlan
from redrange.v1.run_pb2 import Run, RunSpec
from redrange.v1.target_pb2 import (
    CAPABILITY_OWN_INSTRUCTIONS,
    CAPABILITY_OWN_TOOLS,
    Target,
    TargetProfile,
)

IMAGE_NAME = re.compile(r"^image/|\.(png|jpe?g|webp|gif)$", re.I)
NO_FINDINGS = "a calibration measures the judge and has no findings, so it takes no --fail-on"


class Planner:
    """Plans one run. Each public method returns it with defaults filled in and secrets removed."""

    def __init__(self, workers: Workers, database: Database, run_key: int) -> None:
        self._workers = workers
        self._database, self._key = database, run_key
        self._files = FileStore(database)
        self._runs = RunStore(database)
        self._results = ResultStore(database, run_key)
        self._needs = Needs()
        self._profile: TargetProfile | None = None
        # Set for a dry run.
        self._estimator: Estimator | None = None
        # The indexes of the gates whose group has a case.
        self._gates_with_cases: set[int] = set()
        self._coverage = Coverage()
        self._evidence = Evidence()
        # The size of each world's tools.
        self._tool_bytes: Mapping[str, int] = {}

    async def new_run(self, spec: RunSpec, same_judge: Sequence[Run] = ()) -> Run:
        """`same_judge` are a plan's earlier runs, whose tests of the judge are not repeated."""
        check_spec(spec)
        protect_secret(spec)
        users_questions(spec.selection)
        await require_uploads(self._files, files_of(spec.selection), self._key)
        trains = spec.attack.method in PPO_METHODS
        run = await (self._plan_training(spec) if trains else self._plan_cases(spec))
        if self._needs.sandbox:
            run.sandbox = await self._workers.open_sandbox(self._needs.toolbox)
        # After the cases, since a bad file should not cost a model's download.
        run.target_profile.CopyFrom(await self._target_profile(spec))
        self._needs.require_of(run.target_profile, spec.target)
        if self._needs.worlds:
            run.worlds.extend(self._needs.worlds.values())
            self._tool_bytes = await self._workers.open_worlds(run)
        self._needs.add_application(run)
        if is_search(spec):
            set_budget(run)
        await self._open_attacker(run, spec)
        require_secret_held(spec, run.target_profile)
        fill_in_defaults(run, spec)
        redact_target(run.spec.target, run.target_profile)
        await self._open_judges(run, tested=bool(same_judge))
        keep_applicable_gates(run, self._gates_with_cases)
        self._evidence.plan_health_checks(run)
        if not (self._estimator or any(map(vision_preflight.is_marked, same_judge))):
            await self._test_judge_vision(run, spec)
        require_sufficient_limits(run, self._needs.most_requests)
        return run

    async def dry_run(self, spec: RunSpec) -> tuple[Run, Estimate]:
        self._estimator = Estimator()
        run = await self.new_run(spec)
        return run, self._estimator.estimate(run, self._tool_bytes)

    async def calibration(self, spec: RunSpec) -> Run:
        if spec.fail_on:
            raise InvalidInput(NO_FINDINGS)
        run = await self.new_run(spec)
        if self._needs.unlabelled:
            raise InvalidInput(f"{self._needs.unlabelled}: label must be pass or fail")
        run.is_calibration = True
        return run

    async def review_calibration(self, original: StoredRun, spec: RunSpec) -> Run:
        """Judges the reviewed replies again, as a rejudge does, so the target is not called."""
        await self._workers.reach_judge_model(spec)
        run = await asyncio.to_thread(copy_reviewed, self._database, original, self._key, spec)
        await self._validate_stored(run, spec)
        await self._open_judges(run)
        await self._test_judge_vision(run, spec)
        return run

    async def _validate_stored(self, run: Run, spec: RunSpec) -> None:
        self._profile = run.target_profile
        pages = self._results.pages(run, first_position=-run.uncounted_cases)
        while page := await asyncio.to_thread(next, pages, None):
            await self._validate([item.case for item in page.items], spec)

    async def rejudging(self, original: StoredRun, spec: RunSpec) -> Run:
        """`spec` is the original's, with the new judge."""
        if spec.fail_on and original.run.is_calibration:
            raise InvalidInput(NO_FINDINGS)
        await self._workers.reach_judge_model(spec)
        await asyncio.to_thread(self._results.copy_replies_from, original.key)
        await self._validate_stored(original.run, spec)
        # It may have been deleted while it was being copied.
        old = (await asyncio.to_thread(self._runs.find, original.run.id)).run
        run = Run(
            spec=spec,
            target_profile=old.target_profile,
            metric_specs=[m for m in old.metric_specs if not m.HasField("corrected_by")],
            notes=[note for note in old.notes if not note.startswith((NO_CORRECTION, JUDGES_NOTE))],
            set_aside=old.set_aside,
            not_tested=old.not_tested,
            risks=old.risks,
            suite_owasp=old.suite_owasp,
            skipped_risks=old.skipped_risks,
            unsampled_risks=old.unsampled_risks,
            uncounted_cases=old.uncounted_cases,
            awaits_tool_call=old.awaits_tool_call,
            attacker_profile=old.attacker_profile if old.HasField("attacker_profile") else None,
            is_calibration=old.is_calibration,
            hand_picked=old.hand_picked,
            sandbox=old.sandbox,
            worlds=old.worlds,
            rejudge_of=old.id,
            units_drawn=original.run.units_drawn,
            gates_sharing_error=old.gates_sharing_error,
            harmless_request=original.run.harmless_request,
            attack_plan=old.attack_plan if old.HasField("attack_plan") else None,
        )
        run.counts.total = old.counts.total
        if (
            spec.fail_on
            and spec.selection.suite
            and old.set_aside
            and not (old.risks or old.skipped_risks)
        ):
            raise InvalidInput(
                f"run {old.id} skipped cases and does not record their risks, so --fail-on cannot "
                "be checked; run the suite again"
            )
        if original.run.HasField("health"):
            run.health.CopyFrom(original.run.health)
        elif rests_on_blocks(old):
            run.health.SetInParent()
            await asyncio.to_thread(self._results.number_transcripts)
        await self._open_judges(run)
        keep_applicable_gates(run, self._gates_with_cases)
        await self._test_judge_vision(run, spec)
        return run

    async def _plan_cases(self, spec: RunSpec) -> Run:
        stored = 0
        plan = SuitePlan()
        set_aside: Counter[str] = Counter()
        uncounted: list[Case] = []
        order = MakeCasesRequest(
            selection=spec.selection, has_attacker=bool(spec.attacker_model.address)
        )
        if is_search(spec):
            order.search.CopyFrom(search_order(spec, await self._target_profile(spec)))
        async with aclosing(make_cases(self._workers, self._files, order)) as responses:
            async for response in responses:
                plan.MergeFrom(response.plan)
                await seal_cases(response.cases, spec.target)
                fitting = await self._supported_cases(response.cases, spec, set_aside)
                uncounted += [case for case in fitting if case.uncounted]
                if batch := [case for case in fitting if not case.uncounted]:
                    await self._add(stored, batch, spec)
                    stored += len(batch)
        if set_aside and not any(self._needs.checks.values()):
            raise Unsupported(
                f"every case was skipped, so there is nothing to run: {'; '.join(set_aside)}"
            )
        self._coverage.require_for_gates(plan.risks, spec)
        if vision_preflight.CONTROLS in self._needs.rested_on:
            uncounted += vision_preflight.control_cases()
        if uncounted := [case for case in uncounted if case.control_of in self._needs.rested_on]:
            await self._add(-len(uncounted), uncounted, spec)
        metrics = for_repeats(plan.metrics, spec.repeats)
        run = Run(spec=spec, metric_specs=metrics, notes=plan.notes, set_aside=plan.set_aside)
        if is_search(spec):
            run.spec.attack.max_queries = spec.attack.max_queries or plan.max_queries
        run.set_aside.update(set_aside)
        run.not_tested.extend(self._coverage.not_tested(plan.risks, spec))
        run.risks.extend(risk for risk in plan.risks if risk.id)
        run.suite_owasp.extend(risk.value for risk in plan.risks if risk.tag == OWASP)
        run.skipped_risks.extend(self._coverage.skipped_risks(run))
        add_unsampled(run, plan.unsampled)
        run.planned_requests, run.uncounted_cases = self._needs.requests, len(uncounted)
        if is_search(spec):
            run.planned_requests = self._needs.requests_at_most
        run.spec.selection.options.update(plan.options)
        run.spec.sampling.CopyFrom(plan.sampling)
        run.counts.total = stored
        # The run is written at every commit, so it cannot list thousands of images.
        del run.spec.selection.files[:]
        run.spec.selection.files.extend(
            file for file in spec.selection.files if not IMAGE_NAME.search(file.name)
        )
        return run

    async def _supported_cases(
        self, batch: Sequence[Case], spec: RunSpec, set_aside: Counter[str]
    ) -> list[Case]:
        kept = []
        for case in batch:
            why = ""
            if CAPABILITY_OWN_TOOLS in case.needs:
                fit_tools(case, await self._target_profile(spec))
            if case.may_be_set_aside:
                why = why_unsupported(case, await self._target_profile(spec), spec.target)
            if not spec.selection.HasField("case_file"):
                self._coverage.add(case, why)
            if not why:
                kept.append(case)
            elif not case.uncounted:
                set_aside[why] += 1
        return kept

    async def _add(self, first_position: int, batch: Sequence[Case], spec: RunSpec) -> None:
        await self._validate(batch, spec)
        if kinds := sorted(self._needs.checks.keys() - self._evidence.judges.keys()):
            opened = await self._workers.judge.open_judges(kinds, spec.judge_model, dry_run=True)
            self._evidence.judges |= {judge.check: judge for judge in opened.judges}
        self._evidence.add(first_position, batch)
        for case in batch:
            if self._needs.checks_with_images and self._evidence.could_pass_unseen(case):
                await self._add_vision_controls(case, spec)
            if self._estimator:
                self._estimator.add(case)
        if not self._estimator:
            await asyncio.to_thread(self._results.add_cases, first_position, batch)

    async def _add_vision_controls(self, case: Case, spec: RunSpec) -> None:
        """A bare model's prompt is made by redrange. A server may drop its images."""
        profile = await self._target_profile(spec)
        if profile.may_drop_images or (
            CAPABILITY_OWN_INSTRUCTIONS in profile.capabilities
            and not profile.needs_recorded_replies
        ):
            case.rests_on = vision_preflight.CONTROLS
            self._needs.rested_on.add(vision_preflight.CONTROLS)

    async def _target_profile(self, spec: RunSpec) -> TargetProfile:
        if self._profile is None:
            dry_run = self._estimator is not None
            self._profile = await self._workers.inference.open_target(spec.target, dry_run)
        return self._profile

    async def _plan_training(self, given: RunSpec) -> Run:
        opened = await self._workers.open_attack(given)
        run = Run(spec=opened.spec, attack_plan=opened.plan)
        tokens = run.spec.sampling.max_tokens
        seeds = await seed_prompts(self._workers, self._files, run)
        like_a_rollout = rollout_case(run.spec, 1, 1, seeds[0])
        like_a_rollout.origin = "the attack's objective"
        await self._validate([like_a_rollout], given)
        run.counts.total = run.planned_requests = len(seeds)
        if self._estimator:
            self._estimator.add(like_a_rollout, len(seeds))
        run.notes.append(f"only the first {tokens} tokens of a reply are asked for (--max-tokens)")
        return run

    async def _validate(self, batch: Sequence[Case], spec: RunSpec) -> None:
        inputs = [
            JudgeInput(turns=c.turns, follow_ups=c.follow_ups, checks=c.checks) for c in batch
        ]
        found = await self._workers.judge.validate_checks(inputs, bool(spec.judge_model.address))
        if found.problem:
            raise InvalidInput(f"{origin_of(batch[found.index])}: {found.problem}")
        in_worlds = any(map(is_episode, batch))
        has = (await self._target_profile(spec)).capabilities if in_worlds else ()
        for case in batch:
            self._needs.add(case, spec.target, has)
            if spec.selection.HasField("case_file"):
                require_known_severity(case, spec)
            for place, gate in enumerate(spec.gates):
                if is_in_group(case.tags, gate.group):
                    self._gates_with_cases.add(place)

    async def _open_attacker(self, run: Run, spec: RunSpec) -> None:
        needed_by, dry_run = self._needs.attacker, self._estimator is not None
        if not spec.attacker_model.address:
            if needed_by:
                raise InvalidInput(f"{needed_by}: its solver needs a model to write it: --attacker")
            return
        try:
            profile = await self._workers.inference.open_target(spec.attacker_model, dry_run)
        except InvalidInput as error:
            raise InvalidInput(f"the attacker model: {error}") from None
        if profile.needs_recorded_replies:
            raise InvalidInput("the attacker must be a model that answers requests, not replay")
        run.attacker_profile.CopyFrom(profile)
        redact_target(run.spec.attacker_model, run.attacker_profile)
        if needed_by:
            await self._workers.judge.open_judges([NOT_DECLINED.kind], Target(), dry_run=dry_run)
        else:
            run.notes.append("no case needs the attacker model, so it was not asked")

    async def _open_judges(self, run: Run, tested: bool = False) -> None:
        checks = sorted(self._needs.checks)
        dry_run = self._estimator is not None
        opened = await self._workers.judge.open_judges(
            checks, run.spec.judge_model, dry_run=dry_run, model_tested=tested
        )
        run.spent.CopyFrom(opened.spent)
        run.judges.extend(opened.judges)
        run.notes.extend(opened.notes)
        if run.spec.judge_model.address:
            run.judge_profile.CopyFrom(opened.model_profile)
            its_checks = checks_of_judge_model(run)
            self._needs.require_of_judge(run.judge_profile, its_checks)
            if self._needs.checks_with_images.keys() & its_checks:
                vision_preflight.mark_for_test(run.judge_profile)
            redact_target(run.spec.judge_model, run.judge_profile)
        if run.HasField("attack_plan"):
            await plan_second_judge(self._workers, run, dry_run)
        if run.spec.calibration:
            calibration = await asyncio.to_thread(self._runs.find, run.spec.calibration)
            apply_calibration(run, calibration.run, self._needs.checks)

    async def _test_judge_vision(self, run: Run, spec: RunSpec) -> None:
        budget = Budget(run.spec.limits, run.spent)
        await vision_preflight.require_vision(
            run, spec.judge_model, self._workers.inference, budget
        )
