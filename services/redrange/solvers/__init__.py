"""Solvers: how a case is played."""
