"""The engine that generates text with continuous batching."""
