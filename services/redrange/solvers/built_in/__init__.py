"""One module for each solver, which defines SOLVER."""
