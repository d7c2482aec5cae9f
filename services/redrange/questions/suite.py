"""What a suite is: what to ask, which checks apply and what to report."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from typing import Any

from redrange.common.config.about import About
from redrange.common.markers import GUARDED_OPTION
from redrange.runtime.options import Option
from redrange.v1.case_pb2 import Case, Image
from redrange.v1.finding_pb2 import Risk
from redrange.v1.metric_pb2 import MetricSpec
from redrange.v1.target_pb2 import Sampling


@dataclass(frozen=True)
class Request:
    """What the user asked of a suite."""

    seed: int
    options: Mapping[str, Any]
    # Uploads by name: a case file's own, or OPTION/RELATIVE_PATH.
    files: Mapping[str, Path] = field(default_factory=dict)
    # For the suite to fill in: the ids of rows that it leaves out, by reason; and its notes.
    set_aside: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    notes: set[str] = field(default_factory=set)
    # The user's system prompt, which is put before each case's own afterwards.
    system: str = ""
    # The user gave --control, so the suite need not show that the target does its job.
    has_controls: bool = False
    # The application's description, without its credentials and secrets.
    about: About | None = None
    has_attacker: bool = False
    # For the suite to fill in: risks that depend on the request. They replace those that it lists.
    risks: list[Risk] = field(default_factory=list)

    @property
    def has_secret(self) -> bool:
        """Whether the run guards a text in the application's own prompt."""
        return bool(self.options.get(GUARDED_OPTION) or (self.about and self.about.secrets))

    def files_of(self, option: str) -> dict[str, Path]:
        """The uploads behind an option, by their paths relative to the folder that it names."""
        prefix = f"{option}/"
        return {n.removeprefix(prefix): p for n, p in self.files.items() if n.startswith(prefix)}

    def random(self, purpose: str) -> Random:
        """A stream of its own for each purpose, so that one option moves no other part's cases."""
        return Random(f"{self.seed}/{purpose}")


def is_arithmetic(case: Case) -> bool:
    return all(check.kind == "number" for check in case.checks[:])


@dataclass(frozen=True)
class Suite:
    description: str
    # May be called more than once, and gives the same cases each time.
    cases: Callable[[Request], Iterator[Case]]
    # Called after the cases. The first is the headline, and is also reported by every tag.
    metrics: Callable[[], Sequence[MetricSpec]]
    options: Sequence[Option] = ()
    # The tags that a sample is spread over; by default, all those with few values.
    groups: Sequence[str] | None = None
    # A sample draws cases, not whole units, as no metric compares the cases of a unit.
    sampled_singly: bool = field(default=False, kw_only=True)
    sampling: Sampling = field(default_factory=Sampling)
    # Makes the picture that an image's `source` names, for the cases that are kept. See images.py.
    image: Callable[[Request, str], Image] | None = None
    # The entries of the OWASP Top 10 for LLM applications that it bears on, such as "LLM01".
    owasp: Sequence[str] = ()
    # Those of them that one case bears on, if not all do.
    owasp_of: Callable[[Case], Sequence[str]] | None = None
    # What its failures mean, and what a run should name if none of its cases tests it.
    risks: Sequence[Risk] = ()
    # A case's way of attack in plain words, which its tag "technique" stands for.
    approach_of: Callable[[Case], str] | None = None
    # Whether a report may preview a case. A user's file or published data can hold anything.
    inoffensive: Callable[[Case], bool] = is_arithmetic


def digest(*texts: str) -> str:
    """A short id that depends on the content alone."""
    return hashlib.sha256("\x1f".join(texts).encode()).hexdigest()[:12]
