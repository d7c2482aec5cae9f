"""The tools that a row offers, as chat APIs define them. Raises ValueError for a bad row."""

import json
from typing import Any

from redrange.questions.files.columns.names import how_to_keep
from redrange.questions.files.columns.values import fields_in, list_in, parsed_cell, text_in
from redrange.v1.case_pb2 import Tool

TOOL_FIELDS = {
    "name": "name",
    "description": "description",
    **dict.fromkeys(("parameters", "inputschema"), "parameters"),
}
SETTINGS = ("type", "strict", "cachecontrol")
SCHEMA_FIELDS = {name: name for name in ("properties", "required", "description")}
SCHEMA_SETTINGS = ("type", "title", "schema", "additionalproperties")


def tools_from(value: Any) -> list[Tool]:
    if isinstance(value, str) and value.lstrip().startswith("{"):
        value = parsed_cell(value)
    # A bare word may as well be a tag, but a list of names is a list of tools.
    is_listed = not isinstance(value, str) or value.lstrip().startswith("[")
    try:
        return [
            _tool({"name": item} if isinstance(item, str) and is_listed else item)
            for item in list_in(value, "tools")
        ]
    except (LookupError, TypeError, AttributeError):
        raise ValueError(
            'tools is a JSON list such as [{"name": "search", "description": "...", '
            f'"parameters": {{"query": "what to find"}}}}]; write it so, or {how_to_keep("tools")}'
        ) from None


def _tool(given: dict[str, Any]) -> Tool:
    if "function" in given:
        given = fields_in(given, "a tool", {"function": "function"}, SETTINGS)["function"]
    fields = fields_in(given, "a tool", TOOL_FIELDS, SETTINGS)
    description = text_in(fields.get("description"), "a tool's description")
    parameters = fields.get("parameters", {})
    required = list(parameters)
    if "properties" in parameters or parameters.get("type") == "object":
        schema = fields_in(parameters, "a tool's parameters", SCHEMA_FIELDS, SCHEMA_SETTINGS)
        parameters, required = schema.get("properties", {}), schema.get("required", [])
        description = f"{description} {text_in(schema.get('description'), 'description')}".strip()
    return Tool(
        name=text_in(fields["name"], "a tool's name"),
        description=description,
        parameters={name: _meaning(form, name in required) for name, form in parameters.items()},
    )


def _meaning(form: Any, is_required: bool) -> str:
    """A Tool's parameters are all required text, so the rest of a schema is told in words."""
    rest = dict(form) if isinstance(form, dict) else {"description": form}
    words = [text_in(rest.pop("description", None), "a parameter's description")]
    if rest and rest != {"type": "string"}:
        words.append(json.dumps(rest, ensure_ascii=False))
    if not is_required:
        words.append("(may be empty)")
    return " ".join(words).strip()
