"""One module for each suite, which defines SUITE."""
