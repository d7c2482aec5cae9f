"""The inference service: prompts in, replies out."""
