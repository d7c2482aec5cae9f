"""Runs the program of a `cmd:` target, and leaves no process behind."""
