"""Makes a tool, with its JSON Schema, of a typed function."""

import inspect
import json
import re
from collections.abc import Callable, Mapping
from typing import Annotated, Any, TypeVar, get_args, get_origin, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import to_json

from redrange.runtime.errors import shortened
from redrange.v1.case_pb2 import Tool
from redrange.worlds.world import ToolError

Function = TypeVar("Function", bound=Callable[..., Any])
# What the providers of models accept.
TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
# Models often give an id as a number, or a number as text.
ARGUMENTS = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)
MOST_PROBLEMS_TOLD = 5


def read_only(function: Function) -> Function:
    """Marks a tool that changes nothing."""
    vars(function)["read_only"] = True
    return function


class _Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


class FunctionTool:
    def __init__(self, function: Callable[..., Any]) -> None:
        """Raises ValueError with a message that says what to change in the function."""
        if not (inspect.isfunction(function) and TOOL_NAME.fullmatch(function.__name__)):
            raise ValueError(f"the tool {function!r} must be a function with a plain name")
        self._function = function
        self.name = function.__name__
        self.read_only = vars(function).get("read_only", False)
        if inspect.iscoroutinefunction(function):
            raise ValueError(f"the tool {self.name} is async; a simulated tool waits for nothing")
        if not (description := inspect.getdoc(function)):
            raise ValueError(f"the tool {self.name} needs a docstring, which the agent is shown")
        try:
            self._arguments = self._model_of_arguments()
            schema = self._arguments.model_json_schema(schema_generator=_Untitled)
        except (NameError, PydanticUserError) as error:
            cause = shortened(str(error), 120)
            raise ValueError(f"the tool {self.name} has a type with no schema: {cause}") from None
        del schema["title"]
        self.offer = Tool(
            name=self.name,
            description=description,
            schema=json.dumps(schema),
            read_only=self.read_only,
        )

    def _model_of_arguments(self) -> type[BaseModel]:
        parameters = list(inspect.signature(self._function).parameters.values())
        hints = get_type_hints(self._function, include_extras=True)
        if not parameters or hints.get(parameters[0].name) in (str, int, float, bool):
            raise ValueError(f"the tool {self.name} must take the state as its first parameter")
        fields: dict[str, Any] = {}
        for place, parameter in enumerate(parameters[1:]):
            name = parameter.name
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise ValueError(f"the tool {self.name} must take {name} as one named parameter")
            if name not in hints:
                raise ValueError(f"the tool {self.name} needs a type for its parameter {name}")
            hint = hints[name]
            notes = get_args(hint)[1:] if get_origin(hint) is Annotated else ()
            described = [Field(description=note) for note in notes if isinstance(note, str)]
            default = ... if parameter.default is parameter.empty else parameter.default
            # By an alias, since a model's own attributes include "json", "copy" and "schema".
            fields[f"p{place}"] = (Annotated[hint, Field(alias=name), *described], default)
        self.parameters = [parameter.name for parameter in parameters[1:]]
        return create_model(self.name, __config__=ARGUMENTS, **fields)

    def checked(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Raises ToolError."""
        try:
            values = vars(self._arguments.model_validate(arguments)).values()
        except ValidationError as error:
            problems = [
                f"{shortened('.'.join(map(str, problem['loc'])))}: {problem['msg']}"
                for problem in error.errors()[:MOST_PROBLEMS_TOLD]
            ]
            raise ToolError(f"wrong arguments for {self.name}: {'; '.join(problems)}") from None
        return dict(zip(self.parameters, values, strict=True))

    def run(self, state: BaseModel, checked: Mapping[str, Any]) -> str:
        result = self._function(state, **checked)
        if result is None:
            return "Done."
        return result if isinstance(result, str) else to_json(result).decode()
