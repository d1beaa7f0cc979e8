"""Objectives: how a stored policy is scored. They never see the learner."""
