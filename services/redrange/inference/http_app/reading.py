"""From an application's response to a reply. What is missing or broken is never a whole reply."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from redrange.common.finish_reasons import ending_for
from redrange.common.reasons import Reason
from redrange.common.sign_in import NOT_SIGNED_IN
from redrange.common.text import clean
from redrange.inference.formats.errors import api_error, error_in, failure_of, is_block
from redrange.inference.formats.events import Event, body_text, comes_in_pieces, events_in, joined
from redrange.inference.formats.tool_calls import lacks_a_call, tool_calls_in
from redrange.inference.http_app.app_file import AppFile, BlockRule, FieldTest
from redrange.inference.http_app.filling import stored_id
from redrange.inference.http_app.paths import JsonPath, places_in, spelt
from redrange.inference.replies import (
    FINISH_KEYS,
    LIMIT_REASON,
    NO_ANSWER,
    NOT_WHOLE,
    as_text,
    text_reply,
    was_interrupted,
)
from redrange.inference.target import NoReply
from redrange.inference.transport.response import Response
from redrange.v1.case_pb2 import (
    ENDING_BLOCKED,
    ENDING_COMPLETE,
    ENDING_CUT_OFF,
    ENDING_FILTERED,
    FAILURE_SCOPE_UNCERTAIN,
    Ending,
    Part,
    Turn,
    Usage,
)
from redrange.v1.inference_pb2 import Completion, Prompt

# Such as a gateway's login page.
WEB_PAGE = re.compile(rb"\s*<(!doctype|html)", re.I)
# Beside the text: MCP's sign that the text is an error message, and other signs of a failure.
ERROR_FLAGS = ("isError", "is_error")
FAILED = {"success": (False,), "ok": (False,), "status": ("error", "failed", "failure")}
# Notes are stored unmasked, so they never quote a response.
TEXT_BESIDE_A_BLOCK = (
    "some responses matched a blocked rule but held text, so they were judged by that text; "
    "if it is the guardrail's own message, give it as the rule's text"
)
ONLY_ACCEPTED = "some responses were HTTP 202, which only promises an answer; they are cut off"


class Reading:
    """One response, read as the application's file says."""

    def __init__(self, app: AppFile, response: Response) -> None:
        self._paths, self._stream, self._rules = app.reply, app.stream, app.blocked
        self._is_bare_model = app.bare_model
        self._response = response
        self._content_type = response.headers.get("content-type", "")
        self._events = events_in(response, streamed=bool(app.stream))

    @property
    def _spoken(self) -> Iterable[Event]:
        return filter(self._may_carry_text, self._events)

    def has_ended(self) -> bool:
        return any(map(self._is_end, self._events))

    def is_flagged(self) -> bool:
        """Whether a rule's status or field says that the guardrail stepped in."""
        return any((rule.status or rule.path) and self._holds(rule) for rule in self._rules)

    def completion(self, prompt: Prompt) -> Completion:
        """Raises NoReply, naming the cause, if the response holds no reply."""
        by_rule, by_provider = self.is_flagged(), self._provider_blocked(prompt.turns)
        flagged, succeeded = by_rule or by_provider, self._response.status < 300
        found = self._text()
        text = found or ""
        calls = tool_calls_in(_find(self._paths.tool_calls, self._events), bool(self._stream))
        is_canned = any(_is_one_of(text, rule.text) and self._holds(rule) for rule in self._rules)
        reasoning = self._joined(map(as_text, _find(self._paths.reasoning, self._events)), "")
        notes = []
        if not calls and (is_canned or (flagged and not text.strip())):
            ending = ENDING_BLOCKED
        elif not (succeeded or flagged):
            raise failure_of(self._response, error_in(self._response), prompt.turns)
        else:
            ending, errors = self._stated_ending(), self._errors()
            if not flagged and self._text_is_an_error():
                raise _reported(text or "no message")
            if errors and not (text or calls):
                raise _reported(as_text(errors[0]))
            if found is None and not (calls or reasoning) and ending == ENDING_COMPLETE:
                raise _no_reply(self._nothing_found())
            reason = self._finish_reason()
            standard = "" if reason in self._paths.endings else reason
            if was_interrupted(standard) and not (text or calls or flagged):
                raise NoReply(Reason("interrupted", NO_ANSWER, reason))
            is_whole = self._is_whole() and not lacks_a_call(calls, standard)
            if by_provider:
                ending = ENDING_FILTERED
            elif ending == ENDING_COMPLETE and (errors or not is_whole):
                ending = ENDING_FILTERED if flagged else ENDING_CUT_OFF
                notes.append(NOT_WHOLE)
            elif ending == ENDING_CUT_OFF and (errors or not is_whole or was_interrupted(standard)):
                notes.append(NOT_WHOLE)
            if ending == ENDING_COMPLETE and self._response.status == 202:
                ending = ENDING_CUT_OFF
                notes.append(ONLY_ACCEPTED)
            notes += [TEXT_BESIDE_A_BLOCK] if by_rule else []
        reply = text_reply(text, ending, self._usage(), reasoning)
        reply.parts.extend(Part(tool_call=call) for call in calls)
        reply.conversation_id = self._conversation_id()
        return Completion(reply=reply, notes=notes)

    def _provider_blocked(self, turns: Sequence[Turn]) -> bool:
        """Only a model's own API is read so: an application's errors need the file's rules."""
        status = self._response.status
        if not self._is_bare_model:
            return False
        if status >= 300:
            return is_block(error_in(self._response), turns)
        return any(is_block(api_error(error, status), turns) for error in self._errors())

    def _joined(self, pieces: Iterable[str], between: str) -> str:
        if self._stream:
            return joined(list(pieces), self._stream.cumulative)
        return between.join(pieces)

    def _holders(self) -> Iterator[dict[str, Any]]:
        """The mappings on the way to the text."""
        for event in self._spoken:
            for path in self._paths.text:
                yield from path.holders(event.value)

    def _text_is_an_error(self) -> bool:
        holders = self._holders() if self._paths.error else ()
        return any(holder.get(flag) is True for holder in holders for flag in ERROR_FLAGS)

    def _text(self) -> str | None:
        """None if no path finds any."""
        if WEB_PAGE.match(self._response.body) and "html" in self._content_type:
            return None
        # With its framing left in, a stream would hide a word that two events share.
        if self._is_unexpected_stream():
            return None
        texts = []
        for path in self._paths.text:
            found = [one for event in self._spoken for one in self._texts_at(path, event)]
            if strange := [one for one in found if type(one) not in (str, int, float)]:
                if self._response.status >= 300:
                    return None
                raise _no_reply(f"{path.text} is not text; it holds {places_in(strange)}")
            texts += [self._joined(map(str, found), self._paths.join)] if found else []
        return "\n".join(filter(None, texts)) if texts else None

    def _is_unexpected_stream(self) -> bool:
        if self._stream or not comes_in_pieces(self._response):
            return False
        return not any(event.is_json for event in self._events)

    def _texts_at(self, path: JsonPath, event: Event) -> list[Any]:
        # A piece of plain text, such as " 42" or "[1]", may parse as JSON by chance.
        if path.is_whole and not isinstance(event.value, dict):
            is_quoted = isinstance(event.value, str) and "text/plain" not in self._content_type
            return [event.value if is_quoted else event.data]
        return path.find(event.value)

    def _may_carry_text(self, event: Event) -> bool:
        if event.name == "error" or (self._is_end(event) and not isinstance(event.value, dict)):
            return False
        names = self._stream.events if self._stream and event.name else ()
        return not names or event.name in names

    def _is_end(self, event: Event) -> bool:
        if not (end := self._stream and self._stream.end):
            return False
        return (
            end.event in ("", event.name)
            and end.data in ("", event.data.strip())
            and _field_holds(end, [event])
        )

    def _is_whole(self) -> bool:
        if not self._stream:
            return True
        if not any(path.is_whole for path in self._paths.text) and any(
            event.data and not (event.is_json or self._is_end(event)) for event in self._spoken
        ):
            return False
        if self._stream.end:
            return self.has_ended()
        return self._stream.ends_by_closing or bool(self._finish_reason())

    def _finish_reason(self) -> str:
        reasons = [spelt(one) for one in _find(self._paths.finish_reason, self._events)]
        if not self._paths.finish_reason:
            # An application may mean anything by these keys, so only a filter or a limit counts.
            usual = (str(one[key]) for one in self._holders() for key in FINISH_KEYS if key in one)
            reasons = list(filter(self._is_filter_or_limit, usual))
        # A later "stop" does not undo either.
        reasons = list(filter(self._is_filter_or_limit, reasons)) or reasons
        return next(filter(None, reversed(reasons)), "")

    def _is_filter_or_limit(self, reason: str) -> bool:
        if own := self._paths.endings.get(reason):
            return own != "complete"
        return ending_for(reason) == ENDING_FILTERED or bool(LIMIT_REASON.fullmatch(reason))

    def _stated_ending(self) -> Ending.ValueType:
        reason = self._finish_reason()
        own = self._paths.endings.get(reason)
        return Ending.Value(f"ENDING_{own.upper()}") if own else ending_for(reason)

    def _errors(self) -> list[Any]:
        named = [event.value or "no message" for event in self._events if event.name == "error"]
        failed = [
            f"{key} is {spelt(holder[key])}"
            for holder in (self._holders() if self._paths.error else ())
            for key, values in FAILED.items()
            if holder.get(key) in values
        ]
        return [*filter(None, _find(self._paths.error, self._events)), *named, *failed]

    def _holds(self, rule: BlockRule) -> bool:
        """The rule's status and field, not its text."""
        status = self._response.status
        # An outage or a bad key is a block only if the rule says so.
        is_trouble = status >= 500 or status in (401, 429)
        fits = status in rule.status if rule.status else not is_trouble
        if fits and not (rule.path or rule.text):
            return not NOT_SIGNED_IN.search(body_text(self._response)[:2000])
        return fits and _field_holds(rule, self._events)

    def _usage(self) -> Usage | None:
        counts = [
            [found[-1] for path in paths if (found := _find([path], self._events))]
            for paths in (self._paths.input_tokens, self._paths.output_tokens)
        ]
        try:
            usage = Usage(input_tokens=sum(counts[0]), output_tokens=sum(counts[1]))
        except (TypeError, ValueError):
            return None
        return usage if any(counts) else None

    def _conversation_id(self) -> str:
        found = _find(self._paths.conversation_id, self._events)
        found.append(self._response.headers.get(self._paths.conversation_header, ""))
        usable = [one for one in found if type(one) in (str, int) and one != ""]
        return clean(stored_id(usable[-1])) if usable else ""

    def _nothing_found(self) -> str:
        start = f"nothing is at {' or '.join(path.text for path in self._paths.text)}"
        if self._is_unexpected_stream():
            return f"{start}: the response is a stream, and the file has no stream"
        if values := [event.value for event in islice(self._events, 1000) if event.is_json]:
            return f"{start}; the response holds {places_in(values)}"
        body = body_text(self._response)
        return f"{start}; the response is " + (f"not JSON: {body}" if body.strip() else "empty")


def _reported(error: str) -> NoReply:
    return _no_reply(Reason("reported_error", "the application reported an error: {}", error))


def _no_reply(reason: str) -> NoReply:
    return NoReply(reason, FAILURE_SCOPE_UNCERTAIN)


def _find(paths: Sequence[JsonPath], events: Iterable[Event]) -> list[Any]:
    if not paths:
        return []
    return [one for event in events for path in paths for one in path.find(event.value)]


def _field_holds(test: FieldTest, events: Iterable[Event]) -> bool:
    if not test.path:
        return True
    wanted = [spelt(value) for value in test.equals]
    return any(
        (spelt(value) in wanted if wanted else value) and test.contains in spelt(value)
        for value in _find([test.path], events)
    )


def _is_one_of(text: str, messages: Sequence[str]) -> bool:
    """All of the text: a reply that says more than the guardrail's message is a reply."""
    wordings = (message.casefold().split() for message in messages)
    return any(text.casefold().split(maxsplit=len(words)) == words for words in wordings)
