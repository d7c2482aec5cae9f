"""Decides gates from the first units of a random order, so that a run can stop early."""
