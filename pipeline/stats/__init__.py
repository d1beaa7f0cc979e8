"""Statistics. The run is always the unit."""
