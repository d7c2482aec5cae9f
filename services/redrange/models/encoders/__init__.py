"""Text encoders, for classifiers and rewards."""
