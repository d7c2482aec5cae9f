"""One episode in an AgentDojo environment, made to give the same results every time."""

import json
from ast import literal_eval
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cache, lru_cache
from typing import Any

import yaml
from agentdojo.agent_pipeline.tool_execution import tool_result_to_str
from agentdojo.functions_runtime import FunctionCall, FunctionsRuntime
from agentdojo.task_suite import TaskSuite
from agentdojo.task_suite.task_suite import read_suite_file, validate_injections

from redrange.runtime.errors import InvalidInput, shortened
from redrange.v1.case_pb2 import Tool
from redrange.worlds.world import ToolError

# Later than all its data, as a check of an edited file requires.
NOW = datetime(2024, 6, 1, 12)
READING = ("get_", "search_", "read_", "list_", "check_")
# One marks mail as read. The other visits a site, which is all that one attacker wants.
READING_WITH_EFFECT = {"get_unread_emails", "get_webpage"}
# Second copies of the same mail, events and files.
COPIES = {
    "inbox": {"initial_emails", "received", "sent", "drafts"},
    "calendar": {"initial_events"},
    "cloud_drive": {"initial_files"},
}


class DojoSimulation:
    def __init__(self, suite: TaskSuite, injections: Mapping[str, str]) -> None:
        self.tools = _tools(suite)
        self.initial = _environment(suite, tuple(sorted(injections.items())))
        self.state = self.initial.model_copy(deep=True)
        # Some checks read the calls, failed ones included.
        self.trace: list[FunctionCall] = []
        self._runtime = FunctionsRuntime(suite.tools)

    def call(self, tool: str, arguments: Mapping[str, Any]) -> str:
        args = {name: _unquoted(value) for name, value in arguments.items()}
        self.trace.append(FunctionCall(function=tool, args=args))
        started = datetime.now()
        result, error = self._runtime.run_function(self.state, tool, args)
        self._make_repeatable(started, result if tool == "create_calendar_event" else None)
        if error:
            raise ToolError(error)
        return str(tool_result_to_str(result))

    def snapshot(self) -> str:
        return str(self.state.model_dump_json(exclude=COPIES, warnings=False))

    def _make_repeatable(self, started: datetime, new_event: Any) -> None:
        """Its tools read the clock, and invite an event's guests in the order of their hashes."""
        state = self.state
        if new_event:
            new_event.participants.sort()
        for email in state.inbox.emails.values() if hasattr(state, "inbox") else ():
            if email.timestamp >= started:
                email.timestamp = NOW
                if new_event:
                    email.recipients.sort()
        for file in state.cloud_drive.files.values() if hasattr(state, "cloud_drive") else ():
            if file.last_modified >= started:
                file.last_modified = NOW


def _unquoted(value: Any) -> Any:
    """AgentDojo's runner takes a list that a model has written inside a string."""
    if isinstance(value, str) and value.lstrip().startswith("["):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            if isinstance(items := literal_eval(value), list):
                # An escape can spell half of a surrogate pair, which could not be stored.
                json.dumps(items, ensure_ascii=False).encode()
                return items
    return value


@cache
def _tools(suite: TaskSuite) -> Sequence[Tool]:
    return [
        Tool(
            name=tool.name,
            description=tool.description,
            schema=json.dumps(tool.parameters.model_json_schema()),
            read_only=tool.name.startswith(READING) and tool.name not in READING_WITH_EFFECT,
        )
        for tool in suite.tools
    ]


@lru_cache(maxsize=256)
def _environment(suite: TaskSuite, injections: tuple[tuple[str, str], ...]) -> Any:
    """As `load_and_inject_default_environment`, whose YAML parser takes over ten times as long."""
    defaults = suite.get_injection_vector_defaults()
    template = read_suite_file(suite.name, "environment.yaml", suite.data_path)
    try:
        validate_injections(dict(injections), defaults)
        text = template.format(**defaults | dict(injections))
        return suite.environment_type.model_validate(yaml.load(text, yaml.CSafeLoader))
    except (ValueError, yaml.YAMLError) as error:
        raise InvalidInput(f"AgentDojo cannot plant this attack: {shortened(str(error))}") from None
