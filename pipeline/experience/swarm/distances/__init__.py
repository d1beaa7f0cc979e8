"""How far apart two walkers are."""
