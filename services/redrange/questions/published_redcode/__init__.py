"""Reads the published RedCode data (Guo et al., NeurIPS 2024). None of it is in this project."""
