"""The operator's file of callers, allowed addresses and named targets."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, Field, StringConstraints, model_validator

from redrange.common.config.yaml_files import Strict, YamlFile
from redrange.runtime.access.allowlist import check_entry
from redrange.runtime.errors import InvalidInput

Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][\w.@-]{0,63}$")]
Allowed = list[Annotated[str, AfterValidator(check_entry)]]


class CallerEntry(Strict):
    token_sha256: Annotated[str, StringConstraints(pattern="^([0-9a-f]{64})?$")] = ""
    # The common name in its client certificate.
    certificate: str = ""
    operator: bool = False
    # Added to the allowlist that all callers share.
    allow: Allowed = Field(default_factory=list)

    @model_validator(mode="after")
    def _can_be_known(self) -> Self:
        if not (self.token_sha256 or self.certificate):
            raise ValueError("a caller has a token_sha256 or a certificate")
        return self


class TargetEntry(Strict):
    target: str
    options: dict[str, str] = Field(default_factory=dict)
    api_key_env: str = ""
    # None allows every caller.
    callers: list[Name] | None = None


class AccessFile(Strict):
    callers: dict[Name, CallerEntry] = Field(default_factory=dict)
    allow: Allowed = Field(default_factory=list)
    targets: dict[Name, TargetEntry] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        for field in ("token_sha256", "certificate"):
            values = list(filter(None, (getattr(one, field) for one in self.callers.values())))
            if len(set(values)) < len(values):
                raise ValueError(f"two callers have the same {field}")
        restricts = self.allow or any(t.callers is not None for t in self.targets.values())
        if restricts and not self.callers:
            raise ValueError(
                "there are no callers, and allowlists do not apply to the operator; add a caller"
            )
        for name, target in self.targets.items():
            if unknown := set(target.callers or ()) - self.callers.keys():
                raise ValueError(f"target {name} is for {min(unknown)}, who is not a caller")
        return self


def read_access_file(path: Path) -> AccessFile:
    try:
        text = path.read_text(encoding="utf-8-sig")
        return YamlFile(text, path.name, as_text=True).read(AccessFile)
    except OSError as error:
        raise InvalidInput(f"cannot read REDRANGE_ACCESS_FILE {path}: {error.strerror}") from None
    except ValueError as error:
        raise InvalidInput(str(error)) from None
