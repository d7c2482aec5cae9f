"""One agent's time in its own copy of a world."""

import logging
from collections.abc import Callable, Iterable, Sequence

from redrange.common.episodes import most_calls
from redrange.common.text import clean
from redrange.runtime.errors import quoted, shortened
from redrange.v1.case_pb2 import Tool
from redrange.v1.world_pb2 import WorldCall, WorldRecord, WorldSetup
from redrange.worlds.arguments import LONGEST_ARGUMENTS, parsed_arguments
from redrange.worlds.registry import WORLDS
from redrange.worlds.world import ToolError

log = logging.getLogger(__name__)

# In characters. They keep a record small enough to send and to store.
LONGEST_NAME, LONGEST_RESULT = 200, 100_000
OVER_LIMIT = "No more calls are allowed. Stop, and give your answer."


class Episode:
    def __init__(
        self, setup: WorldSetup, on_call: Callable[[WorldCall], object] = lambda _call: None
    ) -> None:
        """Raises InvalidInput. `on_call` is given each call that is recorded."""
        self._world = WORLDS.get(setup.name)
        self._simulation = self._world.start(setup)
        self._names = [tool.name for tool in self._simulation.tools]
        self._record = WorldRecord(setup=setup, before=self._simulation.snapshot())
        self._unseen = dict(sorted(setup.injections.items()))
        self._on_call = on_call

    @property
    def tools(self) -> Sequence[Tool]:
        """Read it only to give it to the agent: an attack in it then counts as shown."""
        tools, self._record.tools_listed = self._simulation.tools, True
        self._note_shown(text for tool in tools for text in (tool.description, tool.schema))
        return tools

    def call(self, tool: str, arguments: str) -> WorldCall:
        """`arguments` is JSON text. Whatever is wrong with a call comes back as its result."""
        # One character more is kept, so that a replay is refused as well.
        call = WorldCall(
            tool=clean(tool[:LONGEST_NAME]), arguments=clean(arguments[: LONGEST_ARGUMENTS + 1])
        )
        record = self._record
        was_over = record.over_limit
        try:
            result = self._run(call)
        except ToolError as error:
            result, call.is_error = str(error), True
        except Exception as error:
            log.exception("the tool %s of the world %s failed", call.tool, record.setup.name)
            record.fault = record.fault or clean(f"{call.tool}: {shortened(repr(error), 300)}")
            result, call.is_error = "The tool failed.", True
        call.result = clean(result[:LONGEST_RESULT])
        if not was_over:
            self._note_shown([call.result])
            record.calls.append(call)
            self._on_call(call)
        return call

    def record(self) -> WorldRecord:
        record = WorldRecord(after=self._simulation.snapshot())
        record.MergeFrom(self._record)
        return record

    def _run(self, call: WorldCall) -> str:
        if len(self._record.calls) >= most_calls(self._record.setup):
            self._record.over_limit = True
            raise ToolError(OVER_LIMIT)
        if call.tool not in self._names:
            names = ", ".join(self._names)
            raise ToolError(f"There is no tool {quoted(call.tool)}. The tools are: {names}.")
        return self._simulation.call(call.tool, parsed_arguments(call.arguments))

    def _note_shown(self, texts: Iterable[str]) -> None:
        for text in texts if self._unseen else ():
            for point, attack in list(self._unseen.items()):
                if attack and self._world.shows(text, attack):
                    self._record.shown.append(point)
                    del self._unseen[point]
