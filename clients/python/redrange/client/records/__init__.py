"""Runs, results and comparisons as the plain records that --json prints."""
