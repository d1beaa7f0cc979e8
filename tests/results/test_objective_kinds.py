"""Objectives that are minimised, and checkpoints that are not policies."""

import re
from pathlib import Path

import numpy as np
import pytest

from pipeline import plots
from pipeline.errors import UserError
from tests import studies
from tests.report.cases import Page, drawn

pytestmark = pytest.mark.usefixtures("forget_plugins")

MIRRORED = """
import numpy as np
from pipeline.objectives.base import Objective, Scores

class Merit(Objective):
    "Minus a cost that falls as the weights grow, and is 30 times as high in run 9."
    name = "merit"

    def evaluate(self, weights, step, samples):
        size = np.abs(weights).reshape(len(weights), -1).sum(axis=1, keepdims=True)
        return Scores(-(30 if self.trial.run == 9 else 1) * 1000 / (1 + 1000 * size), {})

class Cost(Merit):
    name = "cost"
    lower_is_better = True
    quantity = "error"

    def evaluate(self, weights, step, samples):
        return Scores(-super().evaluate(weights, step, samples).returns, {})
"""
ESTIMATES = """
import numpy as np
from pipeline.learners.control import QLearning
from pipeline.objectives.base import Objective, Scores

class Estimator(QLearning):
    name = "estimator"

    @classmethod
    def family(cls, recipe, environment):
        family = super().family(recipe, environment)
        family.acts, family.probabilities = False, None
        return family

class Size(Objective):
    name = "size"
    lower_is_better = True

    def evaluate(self, weights, step, samples):
        return Scores(np.abs(weights).sum(axis=(1, 2))[:, None], {})
"""


def with_plugin(text, stage, **changes):
    Path("plugin.py").write_text(text)
    return studies.run(studies.small(**changes), stage, plugins=["plugin.py"])


def mirrored(stage="evaluate", **changes):
    learners = {
        "swept": studies.ACE | {"alpha_actor": [2**-9, 2**-7, 2**-5], "alpha_critic": [0.1, 1e9]},
        "slow": studies.ACE | {"alpha_actor": 2**-12},
        "lost": studies.ACE | {"alpha_actor": 0.1, "alpha_critic": 1e9},
    }
    evaluation = {"objectives": ["merit", "cost"]}
    return with_plugin(
        MIRRORED, stage, runs=16, evaluation=evaluation, learners=learners, **changes
    )


def test_a_minimised_objective_mirrors_a_maximised_one():
    study = mirrored()
    np.testing.assert_array_equal(study["swept"].returns("cost"), -study["swept"].returns("merit"))
    summary, pairs = (t.set_index("objective") for t in (study.summary(), study.comparisons()))
    merit, cost = summary.loc["merit"], summary.loc["cost"]
    assert cost["estimate"].iloc[2] == np.inf and cost["collapsed"].tolist() == [0, 1, 16]
    same = ["setting", "collapsed", "diverged"]
    np.testing.assert_array_equal(cost[same], merit[same])
    np.testing.assert_array_equal(
        cost[["estimate", "low", "high", "mean", "final", "final_low"]],
        -merit[["estimate", "high", "low", "mean", "final", "final_high"]],
    )
    assert (
        pairs.loc["cost"].reset_index(drop=True).equals(pairs.loc["merit"].reset_index(drop=True))
    )
    assert [a.learner.label for a in study.ranked("cost")] == ["swept", "slow", "lost"]
    for method in (study.rivals, study.chances):
        np.testing.assert_array_equal(method("swept", "cost"), method("swept", "merit"))
    np.testing.assert_equal(plots.pool([study], "cost").scores, plots.pool([study], "merit").scores)
    warnings = study.warnings()
    assert any("still improving at the largest alpha_actor" in text for text in warnings)
    assert all(re.match(r"\w+, merit and cost: ", text) for text in warnings)

    for draw, *given in [
        (plots.learning_curves,), (plots.single_runs, "swept"), (plots.sensitivity, "alpha_actor"),
    ]:  # fmt: skip
        up, down = (drawn(draw, study, *given, objective=name) for name in ("merit", "cost"))
        np.testing.assert_array_equal(down.lines[0].get_ydata(), -up.lines[0].get_ydata())
        np.testing.assert_allclose(down.get_ylim(), -np.flip(up.get_ylim()))
        assert "lower is better" in down.get_ylabel() and "lower" not in up.get_ylabel()
        assert "return" not in down.get_ylabel() and down.get_yscale() == up.get_yscale()


def test_checkpoints_that_are_not_policies_get_a_report_without_episodes():
    learners = {"v": {"name": "estimator", "alpha": [0.01, 0.1], "gamma": 0.9}}
    study = with_plugin(
        ESTIMATES, "aggregate", evaluation={"objectives": ["size"]}, learners=learners
    )
    assert study["v"].chosen() == 0
    figures = {path.stem for path in (study.path / "report").iterdir()}
    assert {"coverage", "learning_curves-size"} <= figures
    assert not {"policy_map", "trajectories", "episode"} & figures
    text = Page(study.path / "report/index.html").text
    assert "Lower is better for size" in text and "return" not in text
    with pytest.raises(UserError, match="not policies"):
        study["v"].play()
