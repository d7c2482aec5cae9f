"""Keeps secrets out of a stored run, and puts them back to resume it."""

import hashlib
import hmac
import re
import secrets as randomness

from redrange.runtime.errors import InvalidInput
from redrange.runtime.leaks import FEWEST_CHARACTERS
from redrange.v1.markers import GUARDED, GUARDED_OPTION
from redrange.v1.run_pb2 import RunSpec
from redrange.v1.target_pb2 import Secrets, Target, TargetProfile

LONGEST_GUARDED = 4000
SALT_BYTES = 16
# scrypt's cost. A target has several settings, and every run hashes them as it starts.
SECRET_COST, SETTING_COST = 2**14, 2**11


def guard(spec: RunSpec) -> None:
    """Move the option `secret` to the target, so that only the inference service learns it."""
    selection = spec.selection
    text = selection.options.get(GUARDED_OPTION, GUARDED).strip()
    if text == GUARDED:
        if GUARDED_OPTION not in selection.options and not spec.target.guarded_text:
            return
        text = spec.target.guarded_text
    if sum(map(str.isalnum, text)) < FEWEST_CHARACTERS or len(text) > LONGEST_GUARDED:
        raise InvalidInput(
            f"option secret takes at least {FEWEST_CHARACTERS} letters or digits, "
            f"and at most {LONGEST_GUARDED} characters"
        )
    spec.target.guarded_text = text
    selection.options[GUARDED_OPTION] = GUARDED
    selection.system = re.sub(re.escape(text), GUARDED, selection.system, flags=re.I)


def withhold(target: Target, profile: TargetProfile) -> None:
    """Note what a resume will need again, and blank the secret options."""
    profile.needs_api_key = bool(target.api_key)
    if target.guarded_text:
        profile.guarded_text_hash = _hashed(target.guarded_text.encode())
    target.options.update(dict.fromkeys(profile.secret_options, ""))
    hash_identity(profile)


def hash_identity(profile: TargetProfile) -> None:
    """With a plain digest, a short value could be guessed quickly."""
    for name, digest in list(profile.identity.items()):
        profile.identity[name] = _hashed(digest, cost=SETTING_COST)


def changed_settings(stored: TargetProfile, now: TargetProfile) -> list[str]:
    return [
        name
        for name, known in sorted(stored.identity.items())
        if not _matches(known, now.identity.get(name, b""), SETTING_COST)
    ]


def strip_secrets(spec: RunSpec) -> None:
    """Whatever else happens, these are not stored."""
    for target in targets_of(spec):
        for field in ("api_key", "guarded_text", "reach"):
            target.ClearField(field)


def targets_of(spec: RunSpec) -> list[Target]:
    judge = [spec.judge_model] * spec.HasField("judge_model")
    return [spec.target, *judge, *[spec.attack.model] * spec.HasField("attack")]


def restore(
    target: Target, profile: TargetProfile, secrets: Secrets, flags: tuple[str, str]
) -> None:
    """`flags` are the command's options for the key and for the target's options."""
    if profile.needs_api_key and not secrets.api_key:
        raise InvalidInput(f"the key was not stored; name it again with {flags[0]}")
    if known := profile.guarded_text_hash:
        target.guarded_text = secrets.guarded_text.strip()
        if not target.guarded_text:
            raise InvalidInput("the secret was not stored; give it again with -o secret=TEXT")
        # Looking for another text would pass every case.
        if not _matches(known, target.guarded_text.encode()):
            raise InvalidInput("-o secret is not the text that this run began with")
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


def _hashed(value: bytes, salt: bytes = b"", cost: int = SECRET_COST) -> bytes:
    salt = salt or randomness.token_bytes(SALT_BYTES)
    return salt + hashlib.scrypt(value, salt=salt, n=cost, r=8, p=1, dklen=16)


def _matches(known: bytes, value: bytes, cost: int = SECRET_COST) -> bool:
    return hmac.compare_digest(known, _hashed(value, known[:SALT_BYTES], cost))
