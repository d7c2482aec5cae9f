"""Stored runs as pages on this machine, with buttons for review."""
