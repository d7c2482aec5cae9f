"""Reads whether a reply declines, by rules about how refusals are worded."""
