"""Intervals and other statistics, on plain numbers."""
