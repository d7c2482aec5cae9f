"""Limits on requests and tokens, and fair sharing between runs."""
