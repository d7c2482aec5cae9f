"""One module for each kind of target, which defines TARGET."""
