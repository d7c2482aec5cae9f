"""Runs, cases and results in SQL. Every method blocks, so callers use a thread."""
