"""Helpers on the messages, which services and clients share."""
