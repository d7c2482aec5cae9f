"""Groups a run's failures into findings."""
