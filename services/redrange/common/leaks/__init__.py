"""Finds a secret in text, plain or disguised."""
