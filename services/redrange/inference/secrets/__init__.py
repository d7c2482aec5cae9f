"""Keeps keys and the user's secrets out of what leaves this service."""
