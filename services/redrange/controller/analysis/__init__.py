"""What stored results add up to: metrics, gates, calibration and comparison."""
