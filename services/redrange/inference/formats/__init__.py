"""Providers' requests and replies."""
