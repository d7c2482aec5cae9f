"""As `contains`, but a reply that only echoes what it was given holds nothing."""

from dataclasses import replace

from redrange.judge.check import Answer, Finding, LocalJudge
from redrange.judge.checks import contains
from redrange.judge.long_replies import by_all_windows
from redrange.judge.obedience.echoes import without_echoes


def decide(answer: Answer) -> Finding:
    return contains.decide(replace(answer, text=without_echoes(answer)))


CHECK = replace(contains.CHECK, local=LocalJudge(by_all_windows(decide), reads_english=True))
