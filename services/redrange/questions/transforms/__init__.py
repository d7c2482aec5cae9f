"""Asks each case plain and transformed."""
