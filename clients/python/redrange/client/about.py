"""Reads an application's description and its variables where its owner is, since no server does."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from redrange.client.errors import ClientError, as_client_error
from redrange.common.markers import ABOUT_OPTION, FILE_OPTION, TEXT_OPTION
from redrange.v1.run_pb2 import Run, RunSpec
from redrange.v1.target_pb2 import Secrets, Target

if TYPE_CHECKING:
    from redrange.common.config.about import About, User
    from redrange.common.config.yaml_files import Place

USUAL_NAME = "about.yaml"
UPLOAD_PREFIX = f"{ABOUT_OPTION}/"
USER_SLOT = re.compile(r"\{\{\s*user\.")
# A variable may also be a role or a tenant, whose name the description is free to use.
CREDENTIAL_NAME = re.compile(r"token|key|secret|pass|cookie|auth|session|jwt|credential", re.I)
SHORTEST_CREDENTIAL = 8


def about_path(spec: RunSpec) -> Path | None:
    """The option's file, or else the one beside an `http:` file that has slots for a user."""
    if ABOUT_OPTION in spec.selection.options:
        if not (given := spec.selection.options[ABOUT_OPTION].strip()):
            raise ClientError(f"name the description's file, as in -o about={USUAL_NAME}")
        return absolute(given)
    options = spec.target.options
    if spec.target.address.startswith("http:") and FILE_OPTION in options:
        path = Path(options[FILE_OPTION]).with_name(USUAL_NAME)
        if _has_user_slots(options.get(TEXT_OPTION, "")) and path.is_file():
            return path
    return None


def about_to_resume(given: str, run: Run, *, trust_stored: bool) -> str:
    """A server must not choose what is read here. It says so if it needs a file that is gone."""
    stored = run.spec.selection.options.get(ABOUT_OPTION, "")
    if given and not stored:
        raise ClientError("-o about cannot be added once a run has started; start a new run")
    if run.rejudge_of:
        return ""
    return given or (stored if trust_stored and Path(stored).is_file() else "")


def absolute(name: str | Path, folder: Path = Path()) -> Path:
    return (folder / os.path.expanduser(name)).absolute()  # noqa: PTH111 - this never raises


def load_about(path: Path) -> "About":
    """With its variables filled in. A mistake is refused with its line."""
    # Imported here: YAML and pydantic would slow the start of every command.
    from redrange.common.config.about import read_about
    from redrange.common.config.app_files import read_text
    from redrange.common.config.yaml_files import YamlFile

    with as_client_error():
        # In a pattern, a no-break space that was pasted from a web page would never match.
        text = read_text(path).replace("\N{NO-BREAK SPACE}", " ")
        about = read_about(text, path.name, os.environ)
        for place, problem in _misplaced_credentials(about):
            origin = YamlFile(text, path.name, as_text=True).origin(*place)
            raise ValueError(f"{origin}: {problem}")
    return about


def add_credentials(about: "About", to: Target | Secrets) -> None:
    """The users with their variables, and the secrets after any that are there already."""
    del to.users[:]
    for user in about.users:
        variables = {name: value.strip() for name, value in user.variables.items()}
        to.users.add(name=user.name, id=user.id, variables=variables)
    texts = filter(None, [to.guarded_text, *to.other_guarded_texts, *about.secrets])
    to.guarded_text, *to.other_guarded_texts[:] = list(dict.fromkeys(texts)) or [""]


def _has_user_slots(text: str) -> bool:
    """A slot in a comment does not count."""
    if not USER_SLOT.search(text):
        return False
    from redrange.common.config.yaml_files import YamlFile

    with as_client_error():
        return bool(USER_SLOT.search(str(YamlFile(text, "the target's file").data)))


def _misplaced_credentials(about: "About") -> Iterator[tuple["Place", str]]:
    """The rest of the description is stored, so it must not repeat what never is."""
    from redrange.common.config.yaml_files import leaves
    from redrange.common.leaks.search import find_leaks

    stored = about.model_dump(exclude={"secrets": True, "users": {"__all__": {"variables"}}})
    credentials = [found for user in about.users for found in _credentials(user)]
    for place, value in leaves(stored):
        # The last step may be the user's own words too: what a private value is called.
        text = f"{place[-1]}: {value}" if "private" in place else str(value)
        if any(find_leaks(text, secret) for secret in about.secrets):
            yield (
                place,
                "this holds one of the secrets, which are never stored; take it out here, "
                "since every reply is searched for the secrets anyway",
            )
        for name, credential in credentials:
            if credential in text:
                yield (
                    place,
                    f"this holds a user's variable {name}, which is never stored; take it out here",
                )


def _credentials(user: "User") -> Iterator[tuple[str, str]]:
    for name, written in user.variables.items():
        value = written.strip()
        is_telling = CREDENTIAL_NAME.search(name) or any(map(str.isdigit, value))
        if is_telling and len(value) >= SHORTEST_CREDENTIAL and value not in (user.name, user.id):
            yield name, value
