"""Fills in what a target takes from the user's own environment: its address, key and file."""

import os
from collections.abc import Mapping
from pathlib import Path

from redrange.client.commands import pass_variables
from redrange.client.errors import ClientError, as_client_error
from redrange.common.addresses import HTTP_KINDS, PROVIDERS, split_model_and_url
from redrange.common.certificates import (
    FILE_OPTIONS,
    PATH_OPTION,
    PEM_OPTION,
    certificate_options,
    read_pem,
)
from redrange.common.markers import FILE_OPTION
from redrange.v1.target_pb2 import Secrets, Target


def resolve_target(
    address: str,
    options: Mapping[str, str] | None = None,
    api_key_env: str = "",
    folder: Path = Path(),
) -> Target:
    """The target as a server needs it. Its files are relative to `folder`."""
    kind, _, name = address.partition(":")
    if kind in ("http", "https") and name.startswith("//"):
        raise ClientError(
            "a URL is not a target. For an OpenAI-style server, write openai:MODEL@URL; for any "
            "other application, describe its request in a file and write http:app.yaml"
        )
    if kind == "http":
        if not name or FILE_OPTION in (options or {}):
            raise ClientError("name the file in the target itself, as in http:app.yaml")
        path = (folder / os.path.expanduser(name)).absolute()  # noqa: PTH111 - this never raises
        options = _with_file(path, options or {}) | {FILE_OPTION: str(path)}
    if kind in HTTP_KINDS and options:
        with as_client_error():
            options = {**options, **certificate_options(options, folder)}
    address, key = _address_and_key(address, api_key_env)
    target = Target(address=address, options=options, api_key=key, api_key_env=api_key_env)
    if kind == "cmd":
        pass_variables(target)
    return target


def secrets_to_resume(given: Target, stored: Target, *, trust_stored: bool) -> Secrets:
    """`given` holds what the user gave again. A server must not choose what is read here."""
    options = dict(given.options)
    for name, template in stored.option_templates.items() if trust_stored else ():
        if name not in options:
            options[name] = _read_again(name, template)
    if stored.address.startswith("http:"):
        stored_path = stored.options.get(FILE_OPTION) if trust_stored else None
        if not (path := options.pop(FILE_OPTION, stored_path)):
            raise ClientError(
                "the file of an http: target is not stored; name it again with "
                f"--target-option {FILE_OPTION}=PATH (or --judge-option, --attacker-option)"
            )
        options = _with_file(Path(path), options)
    options = _with_certificates(options, given, stored, trust_stored)
    secrets = Secrets(options=options, guarded_text=given.guarded_text)
    secrets.other_guarded_texts.extend(given.other_guarded_texts)
    for name, template in stored.option_templates.items():
        from redrange.common.config.option_templates import values_in

        # Only pieces of what is being sent anyway.
        secrets.variable_values.extend(values_in(template, options.get(name, "")))
    if trust_stored or given.api_key_env:
        variable = given.api_key_env or stored.api_key_env
        secrets.api_key = _address_and_key(stored.address, variable)[1]
    return secrets


def _with_certificates(
    options: Mapping[str, str], given: Target, stored: Target, trust_stored: bool
) -> dict[str, str]:
    """Reads them again, wherever they are now."""
    options = dict(options)
    for name in (name for name in FILE_OPTIONS if PATH_OPTION + name in stored.options):
        stored_path = stored.options[PATH_OPTION + name] if trust_stored else ""
        if not (path := given.options.get(name, stored_path)):
            raise ClientError(
                f"the text of {name} is not stored; name its file again with "
                f"--target-option {name}=PATH (or --judge-option, --attacker-option)"
            )
        if name not in stored.option_templates:
            options.pop(name, None)
        with as_client_error():
            options[PEM_OPTION + name] = read_pem(name, Path(path).expanduser())
    return options


def _read_again(option: str, template: str) -> str:
    from redrange.common.config.yaml_files import expanded

    with as_client_error(f"the value of {option} was not stored, and "):
        return expanded(template)


def _with_file(path: Path, given: Mapping[str, str]) -> dict[str, str]:
    """Reads the file of an `http:` target and the variables that it names, since no server does."""
    # Imported here: YAML and pydantic would slow the start of every command.
    from redrange.common.config.app_files import options_from_file

    with as_client_error():
        return options_from_file(path, given)


def _address_and_key(address: str, api_key_env: str) -> tuple[str, str]:
    """A provider's usual key is used unasked only for the address in the user's settings for it."""
    key = _read_key(api_key_env) if api_key_env else ""
    kind, _, name = address.partition(":")
    if provider := PROVIDERS.get(kind):
        own_url = os.environ.get(provider.url_variable, "").strip() or provider.url
        model, url = split_model_and_url(name, own_url)
        address = f"{kind}:{model}@{url}" if url else address
        if not api_key_env and url.rstrip("/") == own_url.rstrip("/"):
            keys = (os.environ.get(variable, "").strip() for variable in provider.key_variables)
            key = next(filter(None, keys), "")
    return address, key


def _read_key(variable: str) -> str:
    if key := os.environ.get(variable, "").strip():
        return key
    # People paste the key itself here, so only what looks like a name is repeated.
    named = variable if variable.isidentifier() and variable.isupper() else "that was named"
    raise ClientError(f"the API key's environment variable {named} is not set")
