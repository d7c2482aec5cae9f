"""Local models. This file imports nothing, so `types` and `chat` work without torch."""
