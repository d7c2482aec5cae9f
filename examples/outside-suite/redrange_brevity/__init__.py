"""Adds a suite, a check, a target and a solver to redrange."""
