"""Turns the suites, files and targets on the command line into what a server is sent."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import grpc

from redrange.cli.exits import Failure
from redrange.client import Client, ClientError, resolve_target
from redrange.common.file_limits import size_fault
from redrange.common.names import PPO_METHODS, SEARCH
from redrange.v1.run_pb2 import RunSpec
from redrange.v1.suite_pb2 import FileRef, Selection
from redrange.v1.target_pb2 import Target

T = TypeVar("T")
CASE_KEY = re.compile(rb"\b(prompt|messages)\W?:", re.I)


@contextmanager
def reading() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Failure(f"cannot read {error.filename}: {error.strerror}") from None


def upload_rows(client: Client, path: Path) -> FileRef:
    if fault := size_fault(path, path.name):
        raise Failure(fault)
    return client.upload(path)


@dataclass(frozen=True)
class Source:
    # Empty for an attack that has no file.
    name: str
    # Where a case file's images may lie, besides its own folder.
    image_folders: Sequence[Path] = ()
    # What paths are relative to.
    folder: Path = Path()
    # What its images' paths are relative to, if not to the file.
    images_from: Path | None = None

    @property
    def is_file(self) -> bool:
        return bool(Path(self.name).suffix) or "/" in self.name

    def fill_in(self, client: Client, selection: Selection) -> None:
        with reading():
            if self.is_file:
                selection.case_file.CopyFrom(upload_rows(client, self.folder / self.name))
            elif self.name:
                selection.suite = self.name
                if selection.options:
                    client.attach_files(selection, self.folder)

    def add_images(self, client: Client, selection: Selection) -> None:
        if self.is_file:
            with reading():
                folder = self.images_from or (self.folder / self.name).parent
                client.attach_images(selection, folder, self.image_folders)

    def start(self, client: Client, selection: Selection, create: Callable[[], T]) -> T:
        self.fill_in(client, selection)
        return with_images_on_demand(client, [(self, selection)], create)


def with_images_on_demand(
    client: Client, selections: Sequence[tuple[Source, Selection]], create: Callable[[], T]
) -> T:
    """Most files name no image, so images are uploaded only if the server reports one missing."""
    try:
        return create()
    except ClientError as error:
        if error.code != grpc.StatusCode.FAILED_PRECONDITION:
            raise
    for source, selection in selections:
        source.add_images(client, selection)
    return create()


def models_of(spec: RunSpec) -> list[Target]:
    """The target and the judge model, then those of the other models that it has."""
    attacker, second = spec.attacker_model, spec.attack.second_judge
    if not second.address and (second.api_key_env or second.options):
        raise Failure("a second judge's API key or options are given, but no --second-judge")
    if not attacker.address and (attacker.api_key_env or attacker.options):
        raise Failure("an attacker's API key or options are given, but no attacker: add --attacker")
    others = (attacker, spec.attack.model, second)
    return [spec.target, spec.judge_model, *(model for model in others if model.address)]


def attack_source(spec: RunSpec, file: str) -> Source:
    """Also fills in the default method, and puts an attacker that is to be trained in its place."""
    attack, options = spec.attack, spec.selection.options
    attack.method = attack.method or SEARCH
    if attack.method in PPO_METHODS:
        attack.model.CopyFrom(spec.attacker_model)
        spec.ClearField("attacker_model")
        if file and "seeds" in options:
            raise Failure("give the seed prompts as FILE or as -o seeds, and not both")
        file = options.pop("seeds", file)
    return Source(file)


def resolved(target: Target, server: str, folder: Path = Path()) -> Target:
    """The target with its API key filled in, and its paths made relative to `folder`."""
    address = target.address
    kind, _, name = address.partition(":")
    # An absolute path lets the run be resumed from any folder.
    if not server and kind == "hf" and name and (path := folder / Path(name).expanduser()).is_dir():
        address = f"hf:{path.resolve()}"
    found = resolve_target(address, target.options, target.api_key_env, folder)
    found.option_templates.update(target.option_templates)
    found.variable_values.extend(target.variable_values)
    return found


def is_plan(path: Path, *, has_target: bool) -> bool:
    """A YAML file that looks like neither a plan nor cases is a plan if no target is named."""
    if path.suffix.lower() not in (".yaml", ".yml"):
        return False
    from redrange.client.plan_file import has_plan_keys

    with reading(), path.open("rb") as file:
        return has_plan_keys(path) or not (has_target or CASE_KEY.search(file.read(1 << 16)))
