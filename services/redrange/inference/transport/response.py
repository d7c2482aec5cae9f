"""A server's response, and what it says about trying again."""

import json
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from typing import Any

# Gateways wrap a provider's error in their own, so these are sought anywhere in the body.
# Not "exceeded your current quota", which Gemini also says of a limit for one minute.
OUT_OF_FUNDS = re.compile(
    r"insufficient[ _](?:account[ _])?(?:quota|balance|credits?|funds)"
    r"|(?:credit|account) balance is (?:too low|insufficient)|used all available credits"
    r"|billing_(?:error|hard_limit_reached|not_active)|\barrearage\b"
    r"|budget(?:_| has been )exceeded|reached your specified (?:workspace )?api usage limits?"
    r"|quotaId\W{1,12}\w{0,80}PerDay",
    re.I,
)
# The server has too many requests at once, such as llama.cpp with one context for all its slots.
NO_ROOM = re.compile(
    r"context size has been exceeded|kv.cache (?:is full|size)|space in the kv.cache"
    r"|no (?:available )?slots? (?:is |are )?available|out of memory|overloaded|server (?:is )?busy"
    r"|too many (?:concurrent|parallel|pending)|queue is full",
    re.I,
)
# Google's RetryInfo, or a sentence.
STATED_WAIT = re.compile(
    r"(?:retry_?delay\W{1,12}|(?:retry|try again) (?:in|after) )"
    r"((?:\d{1,6}(?:\.\d+)? ?(?:ms|milli|h|m|s)[a-z]* ?){1,3})",
    re.I,
)
DURATION = re.compile(r"([\d.]+) ?(ms|milli|h|m|s)")
SECONDS_IN = {"ms": 0.001, "milli": 0.001, "s": 1, "m": 60, "h": 3600}
LAST_EVENT_IS_AN_ERROR = re.compile(rb'(?:^|\n)(?:data: ?\{"error"|error:).*\s*\Z')
ERROR_BYTES = 8000


@dataclass(slots=True)
class Response:
    status: int
    headers: Mapping[str, str]
    body: bytes
    # The values of its Set-Cookie headers.
    cookies: Sequence[str] = ()
    # The server may have acted on an earlier try of the request.
    was_repeated: bool = False

    def json(self) -> Any:
        """The parsed body, or None."""
        try:
            return json.loads(self.body.decode("utf-8-sig", "replace"))
        except (ValueError, RecursionError):
            return None

    def _start(self) -> str:
        return self.body[:ERROR_BYTES].decode(errors="replace")

    def words_for_no_funds(self) -> str:
        """The words by which an error says that money or the day's quota is spent, if any."""
        found = self.status in (400, 403, 429) and OUT_OF_FUNDS.search(self._start())
        return found[0] if found else ""

    def is_overloaded(self) -> bool:
        return self.status >= 500 and bool(NO_ROOM.search(self._start()))

    def stream_ran_out_of_room(self) -> bool:
        error = self.status == 200 and LAST_EVENT_IS_AN_ERROR.search(self.body[-1000:])
        return bool(error and NO_ROOM.search(error[0].decode(errors="replace")))

    def worth_retrying(self) -> bool:
        if self.status < 400 or self.words_for_no_funds():
            return False
        if self.headers.get("x-should-retry") == "false":
            return False
        return self.status in (408, 409, 429) or (self.status >= 500 and self.status != 501)

    def asked_delay(self) -> float | None:
        """The seconds that the server asks us to wait."""
        for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
            try:
                if (delay := float(self.headers[name]) / per_second) >= 0:
                    return delay
            except (KeyError, ValueError):
                continue
        if date := parsedate_tz(self.headers.get("retry-after", "")):
            return max(0.0, mktime_tz(date) - time.time())
        # Gemini rounds retryDelay down, and has the exact wait in its message.
        waits = STATED_WAIT.findall(self._start().lower()) if self.status in (429, 503) else []
        return max(map(_seconds, waits), default=0) or None


def _seconds(duration: str) -> float:
    return sum(float(number) * SECONDS_IN[unit] for number, unit in DURATION.findall(duration))
