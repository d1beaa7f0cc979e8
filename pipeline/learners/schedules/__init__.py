"""Schedules for step sizes and epsilon."""
