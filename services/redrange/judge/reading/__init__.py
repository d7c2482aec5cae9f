"""Readers that say what answer a reply states. None of them sees the key."""
