"""Plays a run's cases, has them judged, and records both."""
