"""Trials of model-written code, and the effects that they are seen to have."""
