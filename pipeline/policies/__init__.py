"""Policies: how stored weights choose actions. Learners and objectives both build on these."""
