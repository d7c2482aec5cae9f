"""Adaptive attacks: their goals, and the cases of each round."""
