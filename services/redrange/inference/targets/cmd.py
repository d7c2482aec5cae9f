"""`cmd:COMMAND`: a program that the caller has named in this very process."""

import asyncio
import hashlib
import os
import shlex
import signal
from contextlib import suppress
from pathlib import Path

from redrange.common.functions import (
    COMMAND,
    COMMANDS,
    PASSED_VARIABLES,
    SET_VARIABLE,
    VARIABLE_NAME,
)
from redrange.common.reasons import Reason
from redrange.inference.commands.process import MOST_OUTPUT_BYTES, CannotStart, Result, run_command
from redrange.inference.replies import text_reply
from redrange.inference.target import LONGEST_QUOTED, NoReply, Target, TargetSpec
from redrange.inference.transport.credentials import with_their_parts
from redrange.inference.transport.endpoint import RATE, TIMEOUT
from redrange.inference.transport.pacing import pacer_for
from redrange.runtime.budget.request_counter import count_request
from redrange.runtime.errors import InvalidInput
from redrange.runtime.options import Option, read_options
from redrange.v1 import target_pb2
from redrange.v1.case_pb2 import (
    ENDING_COMPLETE,
    ENDING_CUT_OFF,
    FAILURE_SCOPE_TARGET,
    FAILURE_SCOPE_UNCERTAIN,
    ROLE_USER,
)
from redrange.v1.inference_pb2 import Completion, Prompt
from redrange.v1.messages import text_of
from redrange.v1.target_pb2 import Sampling, TargetProfile

OPTIONS = [
    TIMEOUT,
    RATE,
    Option(PASSED_VARIABLES, "the variables to pass on, comma-separated; the client reads them"),
    Option(f"{SET_VARIABLE}NAME", "the value of a variable"),
]
BASIC_VARIABLES = ("PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR")
MCP_VARIABLE = "REDRANGE_MCP_URL"
NOT_HERE = (
    "a cmd: target runs only in the process that names it, and a server starts no program; "
    "use redrange.api or the command, without a server"
)
TOO_LONG = f"some replies are cut off, as the command wrote over {MOST_OUTPUT_BYTES >> 20} MiB"


class Command(Target):
    # It runs only what this process has offered, so there is nothing to allow.
    checks_allowlist = True

    def __init__(self, spec: TargetSpec) -> None:
        super().__init__(spec)
        plain = {n: value for n, value in spec.options.items() if not n.startswith(SET_VARIABLE)}
        options = read_options(plain, OPTIONS, "cmd")
        self._variables = {
            n.removeprefix(SET_VARIABLE): value
            for n, value in spec.options.items()
            if n not in plain
        }
        for name, value in self._variables.items():
            if not VARIABLE_NAME.fullmatch(name) or "\0" in value or name == MCP_VARIABLE:
                raise InvalidInput(
                    f"{SET_VARIABLE}NAME takes the name of a variable other than {MCP_VARIABLE}, "
                    "and its text"
                )
        self._seconds = options["timeout"]
        self._pacer = pacer_for(COMMAND + spec.name, options["requests_per_minute"])

    @property
    def _words(self) -> list[str]:
        """Empty unless it is on offer just now."""
        return shlex.split(self.spec.name) if COMMANDS.get(COMMAND + self.spec.name) else []

    def secrets(self) -> list[str]:
        return with_their_parts(self._variables.values())

    async def profile(self) -> TargetProfile:
        if not (words := self._words):
            raise InvalidInput(NOT_HERE)
        if self.spec.api_key:
            raise InvalidInput(
                "a cmd: target is given no key; pass its variable on with "
                f"--target-option {PASSED_VARIABLES}=NAME"
            )
        return TargetProfile(
            capabilities=[target_pb2.CAPABILITY_OWN_INSTRUCTIONS, target_pb2.CAPABILITY_MCP],
            concurrency=4,
            secret_options=sorted(SET_VARIABLE + name for name in self._variables),
            identity={"code": await asyncio.to_thread(_digest, words)},
        )

    async def complete(self, prompt: Prompt, sampling: Sampling) -> Completion:
        result = await self._run(_task_in(prompt), prompt.mcp_url)
        if not result.wrote_too_much and (result.timed_out or result.status):
            raise NoReply(self._why_no_reply(result), FAILURE_SCOPE_UNCERTAIN)
        ending = ENDING_CUT_OFF if result.wrote_too_much else ENDING_COMPLETE
        text = result.output.decode(errors="replace").rstrip("\r\n")
        notes = [TOO_LONG] * result.wrote_too_much + [
            f"a command is not given {field.name}, so its own value held"
            for field, _ in sampling.ListFields()
        ]
        return Completion(reply=text_reply(text, ending), notes=notes)

    async def _run(self, task: str, mcp_url: str) -> Result:
        variables = {name: os.environ[name] for name in BASIC_VARIABLES if name in os.environ}
        variables |= self._variables | ({MCP_VARIABLE: mcp_url} if mcp_url else {})
        count_request()
        await self._pacer.enter(0)
        try:
            if not (words := self._words):
                raise CannotStart("its caller no longer offers it")
            return await run_command(words, variables, task, self._seconds)
        except CannotStart as error:
            reason = Reason("cannot_start", "the command cannot start: {}", str(error))
            raise NoReply(reason, FAILURE_SCOPE_TARGET) from None
        finally:
            self._pacer.leave()

    def _why_no_reply(self, result: Result) -> Reason:
        if result.timed_out:
            wording = "the command timed out after {} s (the target option timeout)"
            reason = Reason("timeout", wording, self._seconds)
        elif result.status < 0:
            name = signal.strsignal(-result.status) or "unknown"
            reason = Reason("crashed", "the command got signal {} ({})", -result.status, name)
        else:
            reason = Reason("crashed", "the command exited with status {}", result.status)
        if lines := _last_lines(result.end_of_errors):
            return Reason(reason.code, "{}; its standard error ends: {}", reason, lines)
        if lines := _last_lines(result.output):
            return Reason(reason.code, "{}; its output ends: {}", reason, lines)
        return reason


def _task_in(prompt: Prompt) -> str:
    """A judge's prompt or a resume is not checked against the capabilities, so this checks too."""
    roles = [turn.role for turn in prompt.turns]
    is_text = all(part.HasField("text") for turn in prompt.turns for part in turn.parts)
    if roles != [ROLE_USER] or not is_text or prompt.tools:
        raise NoReply("the prompt was not sent, as a command takes only one user's turn of text")
    return text_of(prompt.turns[0].parts)


def _last_lines(written: bytearray) -> str:
    """Whole lines, since a secret that is cut in two may not be masked."""
    lines = written.decode(errors="replace").strip().split("\n")
    kept = lines.pop()
    while lines and len(lines[-1]) + len(kept) < LONGEST_QUOTED:
        kept = f"{lines.pop()}\n{kept}"
    return kept


def _digest(words: list[str]) -> bytes:
    """Of the files that the command names."""
    digest = hashlib.sha256()
    for path in (Path(word.partition("=")[2] if word[:1] == "-" else word) for word in words):
        with suppress(OSError):
            if path.is_absolute() and path.is_file():
                with path.open("rb") as file:
                    digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.digest()


TARGET = Command
