"""Figures and pages. Editing anything here redraws reports, and recomputes nothing."""
