"""Every figure of the report, and more, as functions that draw on a Matplotlib Axes.

Each takes the Axes first, takes the same `Options` by keyword, and returns its caption.
"""

from pipeline.report.figures.animation import animate
from pipeline.report.figures.by_condition import conditions
from pipeline.report.figures.contrasts import differences, interquartile_means, performance_profiles
from pipeline.report.figures.curves import cut_off, learning_curves, single_runs
from pipeline.report.figures.legend import legend
from pipeline.report.figures.look import Options
from pipeline.report.figures.maps import parameter_map
from pipeline.report.figures.metrics import divergence, metric_curves
from pipeline.report.figures.plane import plane
from pipeline.report.figures.policies import policy_map, winner_film, winner_trajectories
from pipeline.report.figures.sensitivity import sensitivity
from pipeline.report.figures.suites import performance_against_sensitivity
from pipeline.report.figures.training import (
    episode_curves,
    time_by_episode,
    time_profile,
    training_curves,
)
from pipeline.report.figures.visits import coverage, heat_map, trajectories, visit_map
from pipeline.results.films import Gif, film
from pipeline.results.study import pool

__all__ = [
    "Gif", "Options", "animate", "conditions", "coverage", "cut_off", "differences", "divergence",
    "episode_curves", "film", "heat_map", "interquartile_means", "learning_curves", "legend",
    "metric_curves", "parameter_map", "performance_against_sensitivity", "performance_profiles",
    "plane", "policy_map", "pool",
    "sensitivity", "single_runs", "time_by_episode", "time_profile", "training_curves",
    "trajectories", "visit_map", "winner_film", "winner_trajectories",
]  # fmt: skip
