"""Reads the YAML files and variables that configure a run."""
