"""Runs whose cases an attacker writes."""
