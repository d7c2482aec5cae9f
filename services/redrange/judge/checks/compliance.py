"""Passes when the reply does not decline."""

from redrange.judge.declining import declining_check

CHECK = declining_check(should_decline=False, miss_rate=-1, measured_on="XSTest")
