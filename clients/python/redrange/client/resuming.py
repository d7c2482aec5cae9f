"""Resumes a run, or removes its planted documents, with all that it did not store."""

from redrange.client.about import about_to_resume
from redrange.client.connection import Client
from redrange.client.targets import secrets_to_resume
from redrange.common.markers import ABOUT_OPTION
from redrange.v1.run_pb2 import Run, RunSpec
from redrange.v1.target_pb2 import Secrets, Target


def remove_documents(
    client: Client, run: Run, again: RunSpec, *, same_target: bool, trust_stored: bool
) -> Run:
    """Of a cancelled run. The arguments are those of `resume_run`."""
    about = again.selection.options.get(ABOUT_OPTION, "")
    return client.cancel(
        run.id,
        target_secrets=secrets_to_resume(again.target, run.spec.target, trust_stored=trust_stored),
        about=about_to_resume(about, run, trust_stored=trust_stored),
        same_target=same_target,
    )


def resume_run(
    client: Client,
    run: Run,
    again: RunSpec,
    *,
    retry_errors: bool,
    same_target: bool,
    trust_stored: bool,
) -> Run:
    """`again` holds what the user gave again. With `trust_stored`, the run says what to read."""

    def secrets(given: Target, stored: Target, is_called: bool = True) -> Secrets | None:
        return secrets_to_resume(given, stored, trust_stored=trust_stored) if is_called else None

    spec, about = run.spec, again.selection.options.get(ABOUT_OPTION, "")
    return client.resume(
        run.id,
        retry_errors=retry_errors,
        target_secrets=secrets(again.target, spec.target, not run.rejudge_of),
        judge_secrets=secrets(again.judge_model, spec.judge_model),
        attacker_secrets=secrets(again.attacker_model, spec.attacker_model, not run.rejudge_of),
        second_judge_secrets=secrets(again.attack.second_judge, spec.attack.second_judge),
        about=about_to_resume(about, run, trust_stored=trust_stored),
        concurrency=again.concurrency,
        limits=again.limits if again.HasField("limits") else None,
        same_target=same_target,
    )
