"""Plays a case in a simulated world."""
