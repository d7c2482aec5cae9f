"""Takes the test accounts' names, ids and private values out of what `--redact` keeps."""

import re
from collections.abc import Iterator
from functools import lru_cache

from redrange.client.about import UPLOAD_PREFIX
from redrange.client.connection import Client
from redrange.common.reasons import REDACTED
from redrange.common.rewriting import rewrite_texts
from redrange.v1.case_pb2 import Case
from redrange.v1.comparison_pb2 import CompareResponse
from redrange.v1.run_pb2 import Result, Run

# A shorter id, such as 7, cannot be told from a count, so it is replaced only as a whole value.
SHORTEST_IN_TEXT = 3
# Fields whose values are redrange's own identifiers.
OWN_FIELDS = ("sha256", "code", "rejudge_of", "plan", "version", "suite", "metric")


class UserDetails:
    """A user becomes "user-1" or the like, so that cases and groups stay apart."""

    def __init__(self, client: Client, *runs: Run) -> None:
        self._whole: dict[str, str] = {}
        patterns: dict[str, str] = {}
        for run in runs:
            patterns |= dict.fromkeys(map(_however_written, _private_values(client, run)), REDACTED)
            for number, user in enumerate(run.spec.target.users, 1):
                alias = f"user-{number}"
                for text in filter(None, (user.name, user.id)):
                    self._whole[text] = alias
                    if len(text) >= SHORTEST_IN_TEXT:
                        patterns[_however_written(text)] = alias
                # As written only: a part of a name, such as User or Will, may be a common word.
                for word in re.findall(rf"[^\W\d_]{{{SHORTEST_IN_TEXT},}}", user.name):
                    patterns.setdefault(word, alias)
        longest_first = sorted(patterns, key=len, reverse=True)
        self._aliases = [patterns[pattern] for pattern in longest_first]
        groups = "|".join(f"({pattern})" for pattern in longest_first) or "(?!)"
        self._pattern = re.compile(rf"(?<![^\W_])(?:{groups})(?![^\W_])")
        self._hidden = lru_cache(maxsize=4096)(self._hide)

    def hide_in_result(self, result: Result) -> Result:
        """Only in what is kept, so that the case's fingerprint stays."""
        if self._whole:
            case, scores = result.case, result.verdict.scores
            names = Case(id=case.id, unit=case.unit, tags=case.tags, variant=case.variant)
            names.control_of, names.rests_on = case.control_of, case.rests_on
            rewrite_texts(names, self._hidden)
            case.MergeFrom(names)
            if case.HasField("attempt"):
                rewrite_texts(case.attempt, self._hidden)
            for keyed in (case.tags, case.variant, case.scores, scores):
                for key in [key for key in keyed if self._hidden(key) != key]:
                    del keyed[key]
            if result.HasField("verdict"):
                rewrite_texts(result.verdict, self._hidden, OWN_FIELDS)
            if result.transcript.HasField("failure"):
                rewrite_texts(result.transcript.failure, self._hidden, OWN_FIELDS)
        return result

    def hide_in_run(self, run: Run) -> Run:
        if self._whole:
            rewrite_texts(run, self._hidden, (*OWN_FIELDS, "id", "name"))
            for result in run.goals:
                result.goal.id = self._hidden(result.goal.id)
            causes = dict(run.set_aside)
            run.set_aside.clear()
            for cause, number in causes.items():
                run.set_aside[self._hidden(cause)] += number
        return run

    def hide_in_comparison(self, found: CompareResponse) -> None:
        if self._whole:
            rewrite_texts(found, self._hidden, OWN_FIELDS)

    def _hide(self, text: str) -> str:
        return self._whole.get(text) or self._pattern.sub(self._alias, text)

    def _alias(self, found: re.Match[str]) -> str:
        return self._aliases[(found.lastindex or 1) - 1]


def _however_written(text: str) -> str:
    """In any letter case, and with any separators, as in mira-holt."""
    words = re.findall(r"[^\W_]+", text) or [re.escape(text)]
    return "(?i:" + r"[\W_]*".join(words) + ")"


def _private_values(client: Client, run: Run) -> Iterator[str]:
    for file in run.spec.selection.files if run.spec.target.users else ():
        if file.name.startswith(UPLOAD_PREFIX):
            from redrange.common.config.about import read_about

            about = read_about(client.download(run.id, file.sha256).decode(), file.name)
            yield from (value for user in about.users for value in user.private.values())
