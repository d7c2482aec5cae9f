"""Keeps secrets out of a stored run, and puts them back to resume it."""

from redrange.runtime.errors import InvalidInput
from redrange.v1.target_pb2 import Secrets, Target, TargetProfile


def withhold(target: Target, profile: TargetProfile) -> None:
    profile.needs_api_key = bool(target.api_key)
    target.ClearField("api_key")
    target.options.update(dict.fromkeys(profile.secret_options, ""))


def restore(
    target: Target, profile: TargetProfile, secrets: Secrets, flags: tuple[str, str]
) -> None:
    """`flags` are the command's options for the key and for the target's options."""
    if profile.needs_api_key and not secrets.api_key:
        raise InvalidInput(f"the key was not stored; name it again with {flags[0]}")
    withheld = set(profile.secret_options)
    if missing := withheld - secrets.options.keys():
        raise InvalidInput(
            f"the value of {min(missing)} was not stored; give it again with {flags[1]}"
        )
    for name, value in secrets.options.items():
        if name not in withheld and target.options.get(name) != value:
            raise InvalidInput(f"{flags[1]} {name} cannot be changed in mid-run")
    profile.needs_api_key = bool(secrets.api_key)
    target.api_key = secrets.api_key
    target.options.update(secrets.options)
