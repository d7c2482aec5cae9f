"""Finds a secret in text, plain or encoded."""
