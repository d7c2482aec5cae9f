"""Finds out whether the target was working when it gave each reply."""
