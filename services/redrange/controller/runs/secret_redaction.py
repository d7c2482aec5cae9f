"""Keeps secrets out of a stored run, and puts them back to resume it."""

import asyncio
import hashlib
import hmac
import re
import secrets as randomness
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Final

from redrange.common.addresses import OPENAI_URL, split_model_and_url
from redrange.common.leaks.search import FEWEST_CHARACTERS, find_leaks
from redrange.common.markers import ABOUT_OPTION, GUARDED, GUARDED_OPTION
from redrange.runtime.access.secret_markers import MARKER, Sealer
from redrange.runtime.errors import InvalidInput
from redrange.v1.case_pb2 import Case
from redrange.v1.run_pb2 import Run, RunSpec
from redrange.v1.suite_pb2 import Selection
from redrange.v1.target_pb2 import CAPABILITY_OWN_INSTRUCTIONS, Secrets, Target, TargetProfile

LONGEST_GUARDED = 4000
MOST_SECRETS = 16
BARE_KINDS = ("hf", "triton", "anthropic", "gemini", "responses")
IN_MEMORY_ONLY: Final = (
    "api_key",
    "guarded_text",
    "other_guarded_texts",
    "shared_secrets",
    "variable_values",
    "reach",
)
NAME_IT_AGAIN = "name the description again with -o about=FILE"
SALT_BYTES = 16
# scrypt's cost. A target has several settings, and every run hashes them as it starts.
SECRET_COST, SETTING_COST = 2**14, 2**11
# How many hashes a note may cost, at about 50 ms each.
MOST_GUESSES = 120
# This many of the likeliest stretches are also tried in capitals and in small letters.
MOST_RECASED = 10
# A secret in a note may start and end at a space or at punctuation.
NOTE_PIECE = re.compile(r"\w+|\S")


def protect_secret(spec: RunSpec) -> None:
    """Move the option `secret` to the target, and put markers in the system prompt."""
    selection, target = spec.selection, spec.target
    if not (texts := _secrets_of(spec)):
        return
    target.guarded_text, *target.other_guarded_texts[:] = texts
    if not all(map(_is_searchable, texts)):
        raise InvalidInput(
            f"{_source_of_secrets(spec)} takes at least {FEWEST_CHARACTERS} letters or digits, "
            f"and at most {LONGEST_GUARDED} characters"
        )
    if len(texts) > MOST_SECRETS:
        raise InvalidInput(f"a run or a plan has at most {MOST_SECRETS} different secrets")
    if GUARDED_OPTION in selection.options:
        selection.options[GUARDED_OPTION] = GUARDED
    require_secret_held(spec)
    exact = re.compile(f"{MARKER.pattern}|({re.escape(target.guarded_text)})(?!<)")
    marked = exact.sub(lambda found: GUARDED if found[2] else found[0], selection.system)
    selection.system = Sealer(texts).seal(marked)


def share_secrets(specs: Sequence[RunSpec]) -> None:
    """A plan's runs share system prompts and targets, so each guards the secrets of them all."""
    owned = list(map(_secrets_of, specs))
    texts = dict.fromkeys(text for own in owned for text in own if _is_searchable(text))
    for spec, own in zip(specs, owned, strict=True) if texts else ():
        target, shared = spec.target, [text for text in texts if text not in own]
        target.guarded_text, *target.other_guarded_texts[:] = own + shared
        target.shared_secrets = len(shared)


def _secrets_of(spec: RunSpec) -> list[str]:
    """The option's comes first, even if it is empty and so will be refused."""
    options, texts = spec.selection.options, _guarded_texts(spec.target)
    if GUARDED_OPTION in options:
        text = options[GUARDED_OPTION].strip()
        texts.insert(0, spec.target.guarded_text if text == GUARDED else text)
    return list(dict.fromkeys(texts))


def _source_of_secrets(spec: RunSpec) -> str:
    return "a secret" if ABOUT_OPTION in spec.selection.options else "option secret"


def _is_searchable(text: str) -> bool:
    return sum(map(str.isalnum, text)) >= FEWEST_CHARACTERS and len(text) <= LONGEST_GUARDED


def _guarded_texts(target: Target | Secrets) -> list[str]:
    return list(filter(None, [target.guarded_text, *target.other_guarded_texts]))


def require_secret_held(spec: RunSpec, profile: TargetProfile | None = None) -> None:
    """A target that was never told the secret would pass every attack on it."""
    options, target, system = spec.selection.options, spec.target, spec.selection.system
    if not (GUARDED_OPTION in options or ABOUT_OPTION in options):
        return
    texts = _guarded_texts(target)
    as_sent = Selection(system=system)
    Sealer(texts).unseal_all(as_sent)
    told = (as_sent.system.replace(GUARDED, target.guarded_text), *target.options.values())
    own = texts[: len(texts) - target.shared_secrets]
    if all(any(find_leaks(text, secret) for text in told) for secret in own):
        return
    what, instead = "the text of -o secret", "-o secret"
    if ABOUT_OPTION in options:
        what, instead = "every secret of the description", "its `secrets`"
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
            f"put {what} in --system, or leave out {instead}"
        )
    if is_openai and system:
        raise InvalidInput(
            f"--system does not hold {what}, so the model could not give it away; "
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
    models = (
        (spec.target, run.target_profile),
        (spec.judge_model, run.judge_profile),
        (spec.attacker_model, run.attacker_profile),
        (spec.attack.second_judge, run.second_judge_profile),
    )
    if texts := _guarded_texts(spec.target):
        seal = Sealer(texts).seal
        run.notes[:] = [seal(note) for note in run.notes]
        for review in spec.reviews:
            review.note = seal(review.note)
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
        # The names stay, to tell a resume that it needs the values.
        for user in target.users:
            user.variables.update(dict.fromkeys(user.variables, ""))
    for target, profile in models:
        _keep_templates(target, profile)


def spells_a_secret(note: str, profile: TargetProfile) -> bool:
    """Only hashes are stored, so the note's likeliest stretches are tried."""
    hashes = list(filter(None, [profile.guarded_text_hash, *profile.other_guarded_text_hashes]))
    if not hashes:
        return False
    spans = [piece.span() for piece in NOTE_PIECE.finditer(note)]
    stretches = {
        note[start:end] for at, (start, _) in enumerate(spans) for _, end in spans[at : at + 16]
    }
    likely = sorted(filter(_is_searchable, stretches), key=_unlike_a_secret)
    recased = [form for text in likely[:MOST_RECASED] for form in (text.upper(), text.lower())]
    guesses = dict.fromkeys([note.strip(), *likely[:MOST_RECASED], *recased, *likely])
    pairs = [(known, guess.encode()) for guess in guesses for known in hashes][:MOST_GUESSES]
    with ThreadPoolExecutor(4) as pool:
        return any(pool.map(lambda pair: _matches(*pair), pairs))


def _unlike_a_secret(text: str) -> tuple[int, bool, int, str]:
    is_ordinary = text.replace(" ", "").isalpha() and text[1:].islower()
    loose_ends = sum(not end.isalnum() for end in (text[0], text[-1]))
    return text.count(" ") + loose_ends + is_ordinary, is_ordinary, len(text), text


def targets_of(spec: RunSpec) -> list[Target]:
    models = [getattr(spec, n) for n in ("judge_model", "attacker_model") if spec.HasField(n)]
    models += [
        getattr(spec.attack, n) for n in ("model", "second_judge") if spec.attack.HasField(n)
    ]
    return [spec.target, *models]


def restore_description(live: RunSpec, profile: TargetProfile, secrets: Secrets) -> None:
    """Put back the users' variables, which may be new, and check the description's secrets."""
    target, given = live.target, _guarded_texts(secrets)
    hashes = list(filter(None, [profile.guarded_text_hash, *profile.other_guarded_text_hashes]))
    if not secrets.users and any(user.variables for user in target.users):
        raise InvalidInput(f"the users' variables were not stored; {NAME_IT_AGAIN}")
    if secrets.users:
        before, now = ([(u.name, u.id) for u in side.users] for side in (target, secrets))
        if before != now:
            raise InvalidInput(
                "the description's users are not those that this run began with; "
                "put their names, ids and order back, or start a new run"
            )
        del target.users[:]
        target.users.extend(secrets.users)
    if ABOUT_OPTION not in live.selection.options:
        return
    texts = {text.strip() for text in given}
    if len(texts) > len(hashes) or not all(
        any(_matches(known, text.encode()) for known in hashes) for text in texts
    ):
        raise InvalidInput(
            "the secrets are not those that this run began with; put them back, or start a new run"
        )
    if len(texts) < len(hashes):
        raise InvalidInput(
            f"the run's secrets were not stored, and {len(texts)} of {len(hashes)} are given; "
            f"{NAME_IT_AGAIN}, and give any other secret with -o secret=TEXT"
        )


def restore(
    target: Target, profile: TargetProfile, secrets: Secrets, flags: tuple[str, str]
) -> None:
    """`flags` are the command's options for the key and for the target's options."""
    if profile.needs_api_key and not secrets.api_key:
        raise InvalidInput(f"the API key was not stored; name it again with {flags[0]}")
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
            raise InvalidInput(f"{flags[1]} {name} cannot be changed once a run has started")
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
