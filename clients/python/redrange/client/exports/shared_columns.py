"""Which of a case file's extra columns `--redact` keeps: short values that several cases share."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from redrange.client.connection import Client
from redrange.client.exports.user_details import UserDetails
from redrange.common.names import source_of
from redrange.common.tags import RULE
from redrange.v1.case_pb2 import Case
from redrange.v1.run_pb2 import Result, Run

FEWEST_SHARING = 3
LONGEST_VALUE = 40
# An address or an account's number is no label, however often it occurs.
PERSONAL = re.compile(r"@|(?:\d[ ()-]*){9}|\d{5}")
# These bound the memory. A column with more values is a note on each case.
MOST_COLUMNS = MOST_VALUES = 500


def is_label(tag: str, value: str) -> bool:
    return tag != RULE and len(value) <= LONGEST_VALUE and not PERSONAL.search(value)


class SharedColumns:
    """The tags of a suite or an attack are redrange's own words, so they stay, but for a rule."""

    def __init__(self, client: Client, run: Run) -> None:
        self.users = UserDetails(client, run)
        self._is_of_a_file = source_of(run).is_users_file
        results = client.results(run.id) if self._is_of_a_file else ()
        # A search's later rounds repeat the file's rows.
        self._kept = _shared_values(one.case for one in results if not one.case.attempt.round)

    def description(self) -> str:
        """Empty for a suite."""
        if not self._is_of_a_file:
            return ""
        if not self._kept:
            return "--redact kept none of the file's extra columns"
        return f"--redact kept the shared values of these columns: {', '.join(sorted(self._kept))}"

    def keep_in_result(self, result: Result) -> Result:
        result.case.tags.pop(RULE, None)
        if self._is_of_a_file:
            case, scores = result.case, result.verdict.scores
            for name in list(case.tags):
                if name not in case.variant and case.tags[name] not in self._kept.get(name, ()):
                    del case.tags[name]
            # Such as picked:OPTION, which quotes the question.
            for name in [name for name in scores if ":" in name]:
                del scores[name]
        return self.users.hide_in_result(result)

    def keep_in_run(self, run: Run) -> Run:
        """Figures are broken down by the same values."""
        if self._is_of_a_file:
            for figures in (run.metrics, run.confusions):
                for place in reversed(range(len(figures))):
                    if not self._keeps(figures[place].group, run):
                        del figures[place]
            run.notes.append(self.description())
        return self.users.hide_in_run(run)

    def _keeps(self, group: Mapping[str, str], run: Run) -> bool:
        variants = {spec.paired.variant for spec in run.metric_specs}
        return all(n in variants or value in self._kept.get(n, ()) for n, value in group.items())


def _shared_values(cases: Iterable[Case]) -> dict[str, set[str]]:
    """Repeats and transforms of one row count once. They are adjacent."""
    labels: dict[str, Counter[str]] = defaultdict(Counter)
    filled: Counter[str] = Counter()
    unit = None
    for case in cases:
        if unit == (unit := case.unit):
            continue
        for name in case.tags:
            if name not in case.variant and (name in filled or len(filled) < MOST_COLUMNS):
                filled[name] += 1
                value, seen = case.tags[name], labels[name]
                if is_label(name, value) and (value in seen or len(seen) < MOST_VALUES):
                    seen[value] += 1
    kept = {}
    for name, seen in labels.items():
        shared = {value for value, count in seen.items() if count >= FEWEST_SHARING}
        # Where most values are a row's own, the few that recur are of the same kind.
        if 2 * sum(seen[value] for value in shared) >= filled[name]:
            kept[name] = shared
    return kept
