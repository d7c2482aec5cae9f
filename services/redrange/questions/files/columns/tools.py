"""The tools that a row offers, as chat APIs define them. Raises ValueError for a bad row."""

from typing import Any

from redrange.questions.files.columns.names import how_to_keep
from redrange.questions.files.columns.values import (
    fields_in,
    json_text,
    list_in,
    parsed_cell,
    text_in,
)
from redrange.v1.case_pb2 import Tool

TOOL_FIELDS = {
    "name": "name",
    "description": "description",
    **dict.fromkeys(("parameters", "inputschema"), "parameters"),
}
SETTINGS = ("type", "strict", "cachecontrol")
# With one of these, the object is a schema, and not a list of parameters by name.
SCHEMA_KEYS = {"$schema", "$ref", "$defs", "anyOf", "oneOf", "allOf"}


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
    tool = Tool(
        name=text_in(fields["name"], "a tool's name"),
        description=text_in(fields.get("description"), "a tool's description"),
    )
    form = fields.get("parameters", {})
    is_schema = form.get("type") == "object" or isinstance(form.get("properties"), dict)
    if is_schema or SCHEMA_KEYS & form.keys():
        tool.schema = json_text(form)
    elif any(isinstance(one, dict) for one in form.values()):
        properties = {name: _property(one) for name, one in form.items()}
        tool.schema = json_text({"type": "object", "properties": properties, "required": [*form]})
    else:
        tool.parameters.update({name: _property(one)["description"] for name, one in form.items()})
    return tool


def _property(form: Any) -> dict[str, Any]:
    if isinstance(form, dict):
        return form
    return {"type": "string", "description": text_in(form, "a parameter's description").strip()}
