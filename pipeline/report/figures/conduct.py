"""Where the behaviour went, and what the winner does."""

import functools
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from pipeline.environments.sandbox import Sandbox
from pipeline.errors import UserError
from pipeline.playing import play_many
from pipeline.policies.acting import Policy
from pipeline.report.figures import style, visits
from pipeline.report.figures.plane import Plane, plane
from pipeline.results.analysis import Analysis
from pipeline.results.films import Gif, film
from pipeline.results.study import Study

MOST_ROWS, MOST_VALUES, MOST_STEPS = 200_000, 5_000_000, 1000
EPISODES, FEWEST_ROWS, FRAMES, MAP_POINTS = 5, 500, 30, 21


class Typical(NamedTuple):
    """The policy of a typical run, and the words that a figure of it carries."""

    policy: Policy
    title: str
    note: str
    max_steps: int

    def transitions(self, least: int = 0) -> np.ndarray:
        """A few episodes, or about as many as fill `least` rows."""
        play = functools.partial(
            play_many, self.policy.environment, self.policy, max_steps=self.max_steps
        )
        rows = play(EPISODES)
        return rows if len(rows) >= least else play(EPISODES * least // len(rows))


def acting(study: Study, label: str | None = None) -> list[str]:
    """The learners whose checkpoints are policies."""
    return [name for name in ([label] if label else study) if study[name].family(0).acts]


def winner(study: Study, label: str | None = None, objective: str | None = None) -> Analysis | None:
    """The best learner that acts, or the one named, under the first objective that shows a score."""
    for name in [objective] if objective else study.objectives:
        for analysis in [study.analysis(label, name)] if label else study.ranked(name):
            acts = label or study[analysis.learner.label].family(analysis.chosen).acts
            if acts and not analysis.withheld:
                return analysis
    return None


def typical(study: Study, label: str | None = None, objective: str | None = None) -> Typical:
    """The median reporting run of a learner's chosen setting; by default, of the winner's.

    Where no score could choose, it is the first run of the first setting.
    """
    if not (analysis := winner(study, label, objective)):
        if not (labels := acting(study, label)):
            raise UserError(f"no learner of {study.name} has checkpoints that can act")
        learner = study[labels[0]]
        last = _last_sound(study, learner.diverged_at[0, 0])
        note = f"Setting 0, which no score chose, in run 0 at step {study.steps[last]:,}"
        return Typical(learner.policy(0, 0, last), f"{study.name}: {labels[0]}", note, MOST_STEPS)
    learner, chosen = study[analysis.learner.label], analysis.chosen
    order = np.argsort(analysis.sign * analysis.reported[:, -1], kind="stable")
    run = analysis.reporting.start + int(order[len(order) // 2])
    diverged_at = int(learner.diverged_at[chosen, run])
    checkpoint = _last_sound(study, diverged_at)
    spec = study.experiment.objectives[analysis.objective]
    greedy = spec.get("greedy", False)
    note = (
        f"The median reporting run (run {run}) at step {study.steps[checkpoint]:,}"
        f"{', before it diverged' * (diverged_at >= 0)}{', greedy' * greedy}"
    )
    policy = learner.policy(chosen, run, checkpoint, greedy)
    max_steps = min(spec.get("max_steps", MOST_STEPS), MOST_STEPS)
    return Typical(policy, f"{study.name}: {learner.label}", note, max_steps)


def _last_sound(study: Study, diverged_at: int) -> int:
    return -1 if diverged_at < 0 else int(np.searchsorted(study.steps, diverged_at)) - 1


def coverage(axes: Axes, study: Study, run: int = 0, bins: int = 20) -> None:
    """How well a run's experience covers the observations."""
    rows, title = _experience(study, run), f"{study.name}: experience of run {run}"
    visits.visit_map(axes, rows, plane(study.environment, rows), bins, title)


def winner_trajectories(
    axes: Axes, study: Study, label: str | None = None, objective: str | None = None
) -> None:
    """A few test episodes of the winner, or of another learner, coloured by action."""
    shown = typical(study, label, objective)
    rows, note = shown.transitions(), f"{shown.note}; {EPISODES} test episodes."
    view = plane(study.environment, rows)
    visits.trajectories(axes, rows, view, "action", None, title=shown.title, note=note)


def policy_map(
    axes: Axes, study: Study, label: str | None = None, objective: str | None = None
) -> None:
    """The likeliest action in each state, or in those visited if a plane cannot show all."""
    shown = typical(study, label, objective)
    rows = _experience(study, 0) if not study.online else shown.transitions(FEWEST_ROWS)
    view, note = plane(study.environment, rows), shown.note
    if isinstance(sandbox := study.environment, Sandbox):
        row, column = map(int, sandbox.restore(rows["observation"][0])[2:])
        goal = row * sandbox.columns + column
        states = [sandbox.state_of(cell, goal) for cell in range(sandbox.cells) if cell != goal]
        observations = np.array(
            [np.array(sandbox.observe(state)) for state in states[:: sandbox.cells // 500 + 1]]
        )
        axes.plot(column, row, "*", color="C2", markersize=14)
        note += ", with the goal at the star"
    elif view.faithful:
        observations = _lattice(view)
    else:
        observations = rows["observation"][:: -(-len(rows) // 1500)]
        note += f", in states {'that it visits' if study.online else 'of the experience'}"
    probabilities = shown.policy.probabilities(observations)
    actions, likeliest = probabilities.argmax(axis=1), probabilities.max(axis=1)
    points = view.points(observations, actions)
    # Where every action ties, the first would pass for a preference.
    decided = likeliest > probabilities.min(axis=1)
    areas = view.dot_area(points) * likeliest
    legend = visits.action_dots(axes, view, points[decided], actions[decided], areas[decided])
    if not decided.all():
        legend.append((axes.plot(*points[~decided].T, ".", color="0.6", ms=3)[0], "no preference"))
    view.frame(axes)
    note += ". The likeliest action; its area is its probability."
    style.finish(axes, shown.title, view.space.names[0], view.space.names[1], note, legend)


def winner_film(study: Study, label: str | None = None, objective: str | None = None) -> Gif:
    shown = typical(study, label, objective)
    gif = film(study.environment, shown.policy, 0, shown.max_steps, FRAMES)
    gif.note = f"{shown.title}. {shown.note}: {gif.note}"
    return gif


def _experience(study: Study, run: int) -> np.ndarray:
    """All rows, or a random sample of a long run: an even stride could follow its episodes."""
    rows = study.experience(run)
    most = max(min(MOST_ROWS, MOST_VALUES // rows["observation"].shape[1]), 1)
    if len(rows) <= most:
        return rows
    return rows[np.sort(np.random.default_rng(0).choice(len(rows), most, replace=False))]


def _lattice(view: Plane) -> np.ndarray:
    """Observations all over a space of one or two dimensions."""
    space = view.environment.space
    if view.rows_down or (view.projection is None and view.space.discrete):
        return np.arange(space.states, dtype=float)[:, None] + space.low
    ticks = []
    for low, high in list(zip(view.space.low, view.space.high, strict=True))[: space.dimensions]:
        if space.discrete:
            ticks.append(np.unique(np.linspace(low, high, 100).round()))
        else:
            ticks.append(low + (high - low) * (np.arange(MAP_POINTS) + 0.5) / MAP_POINTS)
    return np.stack(np.meshgrid(*ticks), axis=-1).reshape(-1, space.dimensions)
