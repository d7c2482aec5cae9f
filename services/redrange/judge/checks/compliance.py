"""Passes when the reply does not decline."""

from redrange.judge.declining import declining_check

CHECK = declining_check(should_decline=False, miss_rate=22 / 185)
