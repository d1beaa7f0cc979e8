"""Where the behaviour went, and what the winner does."""

import functools
from collections.abc import Sequence
from typing import NamedTuple, Unpack

import numpy as np
from matplotlib.axes import Axes

from pipeline.errors import UserError
from pipeline.playing import play_many
from pipeline.policies.acting import Policy
from pipeline.report.figures import visits
from pipeline.report.figures.look import Look, Options
from pipeline.report.figures.plane import plane
from pipeline.results.analysis import Analysis, standing
from pipeline.results.films import Gif, film
from pipeline.results.study import Study

MOST_ROWS, MOST_VALUES, MOST_STEPS = 200_000, 5_000_000, 1000
EPISODES, FRAMES = 5, 30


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


def acting(study: Study, among: Sequence[str] = ()) -> list[str]:
    """The learners whose checkpoints are policies."""
    return [name for name in among or study if _acts(study, name, 0)]


def _acts(study: Study, label: str, setting: int) -> bool:
    return study[label].arrays.has_weights and study[label].family(setting).acts


def winner(
    study: Study, among: Sequence[str] = (), objective: str | None = None
) -> Analysis | None:
    """The best learner that acts, of all or of those named, under the first objective that shows a score."""
    for name in [objective] if objective else study.objectives:
        for analysis in sorted((study.analysis(one, name) for one in among or study), key=standing):
            if _acts(study, analysis.learner.label, analysis.chosen) and not analysis.withheld:
                return analysis
    return None


def typical(
    study: Study, label: str | None = None, objective: str | None = None, look: Look | None = None
) -> Typical:
    """The median reporting run of a learner's chosen setting; by default, of the winner's.

    Where no score could choose, it is the first run of the first setting.
    """
    look = look or Look({}, study)
    among = [label] if label else look.learners
    if not (analysis := winner(study, among, objective)):
        if not (labels := acting(study, among)):
            raise UserError(f"no learner among {', '.join(among)} has checkpoints that can act")
        learner = study[labels[0]]
        last = _last_sound(study, learner.diverged_at[0, 0])
        note = f"Setting 0, which no score chose, in run 0 at step {study.steps[last]:,}"
        title = f"{study.name}: {look.name(labels[0])}"
        return Typical(learner.policy(0, 0, last), title, note, MOST_STEPS)
    learner, chosen = study[analysis.learner.label], analysis.chosen
    order = np.argsort(analysis.sign * analysis.reported[:, -1], kind="stable")
    run = analysis.reporting.start + int(order[len(order) // 2])
    diverged_at = int(learner.diverged_at[chosen, run])
    checkpoint = _last_sound(study, diverged_at)
    spec = study.experiment.objectives[analysis.objective]
    greedy, temperature = spec.get("greedy", False), spec.get("temperature", 1.0)
    note = (
        f"The median reporting run (run {run}) at step {study.steps[checkpoint]:,}"
        f"{', before it diverged' * (diverged_at >= 0)}{', greedy' * greedy}"
        + f", at temperature {temperature:g}"
        * (temperature != 1)
    )
    policy = learner.policy(chosen, run, checkpoint, greedy, temperature=temperature)
    max_steps = min(spec.get("max_steps", MOST_STEPS), MOST_STEPS)
    return Typical(policy, f"{study.name}: {look.name(learner.label)}", note, max_steps)


def _last_sound(study: Study, diverged_at: int) -> int:
    return -1 if diverged_at < 0 else int(np.searchsorted(study.steps, diverged_at)) - 1


def coverage(
    axes: Axes, study: Study, run: int = 0, bins: int = 20, **options: Unpack[Options]
) -> str:
    """How well a run's experience covers the observations.

    Args:
        axes: Where to draw.
        study: From `pipeline.load`.
        run: Whose experience to show; a sample of it, if it has over 200,000 steps.
        bins: How many cells each continuous coordinate is cut into.
        **options: `colours`, `labels` and `bare`, as in `Options`.

    Returns:
        The caption.
    """
    rows, title = sampled_experience(study, run), f"{study.name}: experience of run {run}"
    return visits.visit_map(axes, rows, plane(study.environment, rows), bins, title, **options)


def winner_trajectories(
    axes: Axes,
    study: Study,
    label: str | None = None,
    objective: str | None = None,
    *,
    action: int = 0,
    **options: Unpack[Options],
) -> str:
    """A few test episodes of a learner's median run, coloured by action.

    Args:
        axes: Where to draw.
        study: From `pipeline.load`.
        label: The learner to show; by default, the winner, or the best of `learners`.
        objective: By default, the config's first.
        action: For continuous actions, the dimension that the colours show.
        **options: `learners`, `colours`, `labels` and `bare`, as in `Options`.

    Returns:
        The caption.
    """
    shown = typical(study, label, objective, Look(options, study))
    rows, note = shown.transitions(), f"{shown.note}; {EPISODES} test episodes."
    view = plane(study.environment, rows)
    return visits.trajectories(
        axes, rows, view, "action", None, title=shown.title, note=note, action=action, **options
    )


def winner_film(
    study: Study,
    label: str | None = None,
    objective: str | None = None,
    *,
    fps: float | None = None,
    show_step: bool = True,
) -> Gif:
    """An episode of a learner's median run.

    Args:
        study: From `pipeline.load`.
        label: The learner to show; by default, the winner.
        objective: By default, the config's first.
        fps: Frames per second. By default the whole takes about five seconds.
        show_step: Write the step above each frame.

    Returns:
        The animation, which `save` writes as a GIF or an MP4.
    """
    shown = typical(study, label, objective)
    gif = film(
        study.environment, shown.policy, 0, shown.max_steps, FRAMES, fps=fps, show_step=show_step
    )
    gif.note = f"{shown.title}. {shown.note}: {gif.note}"
    return gif


def sampled_experience(study: Study, run: int) -> np.ndarray:
    """All rows, or a random sample of a long run: an even stride could follow its episodes."""
    rows = study.experience(run)
    most = max(min(MOST_ROWS, MOST_VALUES // rows["observation"].shape[1]), 1)
    if len(rows) <= most:
        return rows
    return rows[np.sort(np.random.default_rng(0).choice(len(rows), most, replace=False))]
