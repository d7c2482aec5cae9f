"""Each module defines WORLD."""
