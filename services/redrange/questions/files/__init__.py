"""Reads the user's own case files."""
