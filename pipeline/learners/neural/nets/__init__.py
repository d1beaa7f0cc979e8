"""The nets that a neural learner can have."""
