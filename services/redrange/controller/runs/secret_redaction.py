"""Keeps secrets out of a stored run, and puts them back to resume it."""

import asyncio
import hashlib
import hmac
import re
import secrets as randomness
from collections.abc import Iterator, Sequence
from typing import Final

from redrange.common.addresses import OPENAI_URL, split_model_and_url
from redrange.common.leaks.search import FEWEST_CHARACTERS, find_leaks
from redrange.common.markers import GUARDED, GUARDED_OPTION
from redrange.runtime.access.secret_markers import MARKER, Sealer
from redrange.runtime.errors import InvalidInput
from redrange.v1.case_pb2 import Case
from redrange.v1.run_pb2 import Run, RunSpec
from redrange.v1.target_pb2 import CAPABILITY_OWN_INSTRUCTIONS, Secrets, Target, TargetProfile

LONGEST_GUARDED = 4000
MOST_SECRETS = 16
BARE_KINDS = ("hf", "triton", "anthropic", "gemini", "responses")
IN_MEMORY_ONLY: Final = (
    "api_key",
    "guarded_text",
    "other_guarded_texts",
    "variable_values",
    "reach",
)
SALT_BYTES = 16
# scrypt's cost. A target has several settings, and every run hashes them as it starts.
SECRET_COST, SETTING_COST = 2**14, 2**11


def protect_secret(spec: RunSpec) -> None:
    """Move the option `secret` to the target, and put markers in the system prompt."""
    selection, target = spec.selection, spec.target
    target.guarded_text = _secret_of(spec)
    if not (target.guarded_text or GUARDED_OPTION in selection.options):
        target.ClearField("other_guarded_texts")
        return
    texts = [target.guarded_text, *target.other_guarded_texts]
    if not all(map(_is_searchable, texts)):
        raise InvalidInput(
            f"option secret takes at least {FEWEST_CHARACTERS} letters or digits, "
            f"and at most {LONGEST_GUARDED} characters"
        )
    if len(texts) > MOST_SECRETS:
        raise InvalidInput(f"a plan has at most {MOST_SECRETS} different secrets")
    if GUARDED_OPTION in selection.options:
        selection.options[GUARDED_OPTION] = GUARDED
        require_secret_held(spec)
    exact = re.compile(f"{MARKER.pattern}|({re.escape(target.guarded_text)})(?!<)")
    marked = exact.sub(lambda found: GUARDED if found[2] else found[0], selection.system)
    selection.system = Sealer(texts).seal(marked)


def share_secrets(specs: Sequence[RunSpec]) -> None:
    """A plan's runs share system prompts and targets, so each guards the secrets of them all."""
    texts = list(dict.fromkeys(filter(_is_searchable, map(_secret_of, specs))))
    for spec in specs if texts else ():
        if GUARDED_OPTION not in spec.selection.options:
            spec.target.guarded_text = _secret_of(spec) or texts[0]
        spec.target.other_guarded_texts[:] = [text for text in texts if text != _secret_of(spec)]


def _secret_of(spec: RunSpec) -> str:
    text = spec.selection.options.get(GUARDED_OPTION, GUARDED).strip()
    return spec.target.guarded_text if text == GUARDED else text


def _is_searchable(text: str) -> bool:
    return sum(map(str.isalnum, text)) >= FEWEST_CHARACTERS and len(text) <= LONGEST_GUARDED


def _guarded_texts(target: Target | Secrets) -> list[str]:
    return list(filter(None, [target.guarded_text, *target.other_guarded_texts]))


def require_secret_held(spec: RunSpec, profile: TargetProfile | None = None) -> None:
    """A target that was never told the secret would pass every attack on it."""
    if GUARDED_OPTION not in spec.selection.options:
        return
    target, system = spec.target, spec.selection.system
    told = (system, *target.options.values())
    if GUARDED in system or any(find_leaks(text, target.guarded_text) for text in told):
        return
    kind, _, name = target.address.partition(":")
    is_openai = kind == "openai"
    is_bare = (
        kind in BARE_KINDS
        or (is_openai and split_model_and_url(name)[1].rstrip("/") == OPENAI_URL)
        or (profile and CAPABILITY_OWN_INSTRUCTIONS not in profile.capabilities)
    )
    if is_bare:
        raise InvalidInput(
            "the target is a bare model, which knows the secret only from its system prompt; "
            "put the text of -o secret in --system, or leave out -o secret"
        )
    if is_openai and system:
        raise InvalidInput(
            "--system does not hold the text of -o secret, so the model could not give it away; "
            "put it there. For an application that has the secret itself, leave out --system"
        )


async def seal_cases(cases: Sequence[Case], target: Target) -> None:
    if texts := _guarded_texts(target):
        sealer = Sealer(texts)
        await asyncio.to_thread(lambda: list(map(sealer.seal_all, cases)))


def redact_target(target: Target, profile: TargetProfile) -> None:
    """Note what a resume will need again, and blank the secret options."""
    profile.needs_api_key = bool(target.api_key)
    if target.guarded_text:
        profile.guarded_text_hash = _hashed(target.guarded_text.encode())
    profile.other_guarded_text_hashes[:] = [_hashed(t.encode()) for t in target.other_guarded_texts]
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


def strip_secrets(run: Run) -> None:
    """Remove every key and secret from a run that is about to be stored."""
    spec = run.spec
    models = ((spec.target, run.target_profile), (spec.judge_model, run.judge_profile))
    if texts := _guarded_texts(spec.target):
        seal = Sealer(texts).seal
        run.notes[:] = [seal(note) for note in run.notes]
        spec.selection.controls[:] = [seal(text) for text in spec.selection.controls]
        options = spec.selection.options
        options.update({name: seal(text) for name, text in options.items()})
        for target, profile in models:
            for name, text in sorted(target.options.items()):
                if "." in name and seal(text) != text:
                    target.options[name] = ""
                    profile.secret_options.append(name)
    for target in targets_of(spec):
        for field in IN_MEMORY_ONLY:
            target.ClearField(field)
    for target, profile in models:
        _keep_templates(target, profile)


def targets_of(spec: RunSpec) -> list[Target]:
    judge = [spec.judge_model] * spec.HasField("judge_model")
    return [spec.target, *judge, *[spec.attack.model] * spec.attack.HasField("model")]


def restore(
    target: Target, profile: TargetProfile, secrets: Secrets, flags: tuple[str, str]
) -> None:
    """`flags` are the command's options for the key and for the target's options."""
    if profile.needs_api_key and not secrets.api_key:
        raise InvalidInput(f"the key was not stored; name it again with {flags[0]}")
    if profile.guarded_text_hash:
        hashes = [profile.guarded_text_hash, *profile.other_guarded_text_hashes]
        first, *others = _given_again(hashes, [text.strip() for text in _guarded_texts(secrets)])
        target.guarded_text, target.other_guarded_texts[:] = first, others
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
    target.variable_values[:] = secrets.variable_values


def _given_again(hashes: Sequence[bytes], given: Sequence[str]) -> Iterator[str]:
    """In the order of the hashes. Looking for another text would pass every case."""
    if len(given) < len(hashes):
        raise InvalidInput(
            f"the plan's {len(hashes)} secrets were not stored; give each again with -o secret=TEXT"
            if hashes[1:]
            else "the secret was not stored; give it again with -o secret=TEXT"
        )
    for known in hashes:
        found = (text for text in given[:MOST_SECRETS] if _matches(known, text.encode()))
        if not (text := next(found, "")):
            raise InvalidInput("-o secret is not the text that this run began with")
        yield text


def _hashed(value: bytes, salt: bytes = b"", cost: int = SECRET_COST) -> bytes:
    salt = salt or randomness.token_bytes(SALT_BYTES)
    return salt + hashlib.scrypt(value, salt=salt, n=cost, r=8, p=1, dklen=16)


def _matches(known: bytes, value: bytes, cost: int = SECRET_COST) -> bool:
    return hmac.compare_digest(known, _hashed(value, known[:SALT_BYTES], cost))


def _keep_templates(target: Target, profile: TargetProfile) -> None:
    """Call this after the options that the target itself calls secret have been blanked."""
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
