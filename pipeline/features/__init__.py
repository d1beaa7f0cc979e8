"""Features: how an observation becomes a sparse vector."""
