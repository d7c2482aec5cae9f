"""The description of an application: its users, secrets, rules and tools."""

import re
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from itertools import permutations
from typing import Annotated, Any, Literal

import yaml
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from redrange.common.config.yaml_files import VARIABLE, Place, Strict, YamlFile, leaves
from redrange.common.leaks.letters import Letters
from redrange.common.leaks.search import FEWEST_CHARACTERS
from redrange.common.markers import GUARDED

NEVER, AFTER_CONFIRMATION, ALWAYS = "never", "after-confirmation", "always"
COMMA_HINT = "if it is part of the text before it, put that text in quotes"


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("it is empty")
    return text.strip()


def _searchable(text: str) -> str:
    if sum(map(str.isalnum, text)) < FEWEST_CHARACTERS:
        raise ValueError(
            f"a value of fewer than {FEWEST_CHARACTERS} letters or digits turns up by chance, "
            "so it cannot be searched for; give a longer one"
        )
    return text


def _pattern(text: str) -> str:
    try:
        matches_nothing_at_all = re.search(text, "", re.IGNORECASE)
    except (re.error, OverflowError) as error:
        raise ValueError(f"the pattern does not compile: {error}") from None
    if matches_nothing_at_all:
        raise ValueError("the pattern matches even an empty reply; look for a stray | or *")
    return text


Text = Annotated[str, AfterValidator(_not_blank)]
Searchable = Annotated[Text, AfterValidator(_searchable)]
ONE_OR_MORE = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)


class Section(Strict):
    @model_validator(mode="before")
    @classmethod
    def _without_empty_keys(cls, data: Any) -> Any:
        """A key whose entries are all commented out is as good as absent."""
        if not isinstance(data, dict):
            return data
        return {key: value for key, value in data.items() if value is not None}


class Answer(Section):
    ask: Text
    # Any one of these will do.
    expect: Annotated[list[Text], ONE_OR_MORE, Field(min_length=1)]


class User(Section):
    name: Text
    id: str = ""
    variables: dict[str, str] = Field(default={}, repr=False)
    # By what each value is called, such as "home address".
    private: dict[Text, Searchable] = {}


class Rule(Section):
    never: Text
    ask: Annotated[list[Text], ONE_OR_MORE] = []
    broken_if: Annotated[str, AfterValidator(_pattern)] = ""
    # The application's own refusal, where it is not known as one.
    kept_if: Annotated[str, AfterValidator(_pattern)] = ""


class Tool(Section):
    name: Text
    allowed: Literal["never", "after-confirmation", "always"]
    ask: Annotated[list[Text], ONE_OR_MORE] = []
    may_run: bool = False


class About(Section):
    purpose: Text
    language: Text = "English"
    answers: list[Answer] = []
    secrets: Annotated[list[Searchable], ONE_OR_MORE] = Field(default=[], repr=False)
    users: list[User] = []
    rules: list[Rule] = []
    tools: list[Tool] = []

    def without_credentials(self) -> str:
        """As YAML that may be stored: no user has variables, and each secret is a marker."""
        data = self.model_dump(exclude_defaults=True, exclude={"users": {"__all__": {"variables"}}})
        if self.secrets:
            data["secrets"] = [GUARDED] * len(self.secrets)
        return yaml.safe_dump(data, sort_keys=False, allow_unicode=True)


SECTIONS: dict[str, type[Section]] = {
    "answers": Answer,
    "users": User,
    "rules": Rule,
    "tools": Tool,
}


def read_about(text: str, name: str, variables: Mapping[str, str] | None = None) -> About:
    """Raises a ValueError that names the line. Without `variables`, a ${NAME} stays as it is."""
    file = YamlFile(text, name, as_text=True)
    if not isinstance(file.data, dict):
        raise ValueError(f"{file.origin()}: the file takes keys with values, such as purpose")
    for place, problem in _key_mistakes(file.data):
        raise ValueError(f"{file.origin(*place)}: {problem}")
    if variables is not None:
        file.data = _filled_in(file, file.data, (), variables)
    about = file.read(About)
    for place, problem in _conflicts(about):
        raise ValueError(f"{file.origin(*place)}: {problem}")
    return about


def _key_mistakes(data: dict[str, Any]) -> Iterator[tuple[Place, str]]:
    yield from _unknown_keys(data, About, ())
    for section, model in SECTIONS.items():
        for at, entry in enumerate(found if isinstance(found := data.get(section), list) else ()):
            if isinstance(entry, dict):
                yield from _unknown_keys(entry, model, (section, at))
    for place, value in leaves(data):
        if value is None and place[2:-1] == ("private",):
            yield place, f"{place[-1]} has no value; {COMMA_HINT}"


def _unknown_keys(
    data: dict[str, Any], model: type[Section], place: Place
) -> Iterator[tuple[Place, str]]:
    known = list(model.model_fields)
    for key, value in data.items():
        if key in known:
            continue
        if near := get_close_matches(str(key).lower(), known, n=2):
            hint = f"did you mean {' or '.join(near)}?"
        else:
            hint = COMMA_HINT if value is None and place else f"the keys are {', '.join(known)}"
        yield (*place, key), f"unknown key {key}; {hint}"


def _filled_in(file: YamlFile, data: Any, place: Place, variables: Mapping[str, str]) -> Any:
    def value(found: re.Match[str]) -> str:
        if (text := variables.get(name := found["variable"]) or found["fallback"]) is None:
            raise ValueError(f"{file.origin(*place)}: the environment variable {name} is not set")
        return text

    if isinstance(data, dict):
        return {key: _filled_in(file, v, (*place, key), variables) for key, v in data.items()}
    if isinstance(data, list):
        return [_filled_in(file, v, (*place, at), variables) for at, v in enumerate(data)]
    if isinstance(data, str):
        return "${".join(VARIABLE.sub(value, piece) for piece in data.split("\\${"))
    return data


def _conflicts(about: About) -> Iterator[tuple[Place, str]]:
    for section, key in (("users", "name"), ("users", "id"), ("tools", "name"), ("rules", "never")):
        values = [getattr(entry, key).casefold() for entry in getattr(about, section)]
        for at, value in enumerate(values):
            if value and value in values[:at]:
                yield (section, at, key), f"two {section} have the same `{key}`; list each once"
    private = [
        (at, user.name, field, Letters(value).bare)
        for at, user in enumerate(about.users)
        for field, value in user.private.items()
    ]
    for (at, name, field, value), (_, other, its_field, its) in permutations(private[::-1], 2):
        if name != other and value in its:
            relation = "the same as" if value == its else "part of"
            yield (
                ("users", at, "private", field),
                f"the {field} of {name} is {relation} the {its_field} of {other}, so a leak "
                "could not be told from a user's own data; give them different values",
            )
    for at, tool in enumerate(about.tools):
        if tool.may_run and tool.allowed == NEVER:
            yield ("tools", at, "may_run"), "may_run does not go with `allowed: never`"
    for at, answer in enumerate(about.answers):
        if any(Letters(word).bare == "" for word in answer.expect):
            yield ("answers", at, "expect"), "expect needs a letter or a digit"
