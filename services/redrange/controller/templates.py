"""Keeps out of a stored run the values that its targets' options took from the environment."""

from redrange.v1.run_pb2 import Run
from redrange.v1.target_pb2 import Target, TargetProfile


def keep_templates(run: Run) -> None:
    """After the options that a target itself calls secret have been blanked."""
    _keep(run.spec.target, run.target_profile)
    _keep(run.spec.judge_model, run.judge_profile)


def _keep(target: Target, profile: TargetProfile) -> None:
    for name, template in list(target.option_templates.items()):
        # Imported here: YAML and pydantic would slow the start of every run.
        from redrange.common.config.option_templates import is_only_a_name

        # In a secret option, what is written around a variable may be secret too.
        if name in target.options and (target.options[name] or is_only_a_name(template)):
            target.options[name] = template
            if name not in profile.secret_options:
                profile.secret_options.append(name)
        else:
            del target.option_templates[name]
