"""People's decisions on cases and findings."""
