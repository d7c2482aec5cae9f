"""A package, so that benchmarks/sandbox.py finds it rather than itself."""
