"""Schedules, optimizers, the entropy bonus, interest and replacing traces, against dense forms."""

import json

import numpy as np
import pytest

from pipeline.component import NonNegative, Unit
from pipeline.errors import UserError
from pipeline.kernels.maths import where
from pipeline.learners import widths
from pipeline.learners.ace.parts import Critic, Interest
from pipeline.learners.schedules.base import Schedule
from tests import dense, studies
from tests.learners.test_ace import CAR, REPLAY, assert_follows, learner
from tests.learners.test_control import WORLD
from tests.learners.test_widths import assert_close, each_setting
from tests.studies import small, train

LINEAR = {"name": "linear", "steps": 100, "final": 0.2}
HALVING = {"name": "exponential", "half_life": 30, "final": 0.05}
INVERSE = {"name": "inverse_time", "steps": 20, "power": 0.6}
SHORT = REPLAY | {"steps": 160, "checkpoint_every": 60}
BRISK = CAR | {"time_limit": 50}


@pytest.mark.parametrize(
    "chosen",
    [
        learner("tdrc", "direct", critic_schedule=LINEAR, actor_schedule=HALVING),
        learner("tdc", critic_schedule=INVERSE, entropy_bonus=0.5, alpha_actor=0.3),
        learner("true_online_etd", critic_schedule=HALVING, optimizer={"name": "sgd"}),
        learner("gq", actor="all_actions", entropy_bonus=0.1, optimizer={"name": "adam"}),
        learner(optimizer={"name": "adam", "beta1": 0.2, "beta2": 0.1, "epsilon": 1e-3}),
        learner(optimizer={"name": "rmsprop"}, actor_schedule=INVERSE, entropy_bonus=0.2),
    ],
)
def test_ace(chosen):
    runs = train(BRISK, chosen, debug=True, **SHORT)
    assert_follows(runs, dense.ace(runs.experience(), dense.CAR_TILES, 3, chosen))


@pytest.mark.slow
def test_all_at_once_have_the_same_bits_in_every_arrangement(monkeypatch):
    options = {"critic_schedule": INVERSE, "actor_schedule": HALVING}
    options["optimizer"] = {"name": "adam", "beta1": 0.7, "beta2": 0.5}
    chosen = learner("tdrc", "direct", entropy_bonus=[0, 0.3], eta=[0, 1], **options)
    results = []
    for arranged in [[(16,)], [(widths.OWN_TRAJECTORY_WIDTH, True), (0,)]]:
        own = [widths.Arrangement(*one) for one in arranged]
        monkeypatch.setattr(widths, "arrange", lambda *_, own=own: own)
        runs = train(CAR, chosen, runs=2, **REPLAY)
        results.append([runs.weights(*cell) for cell in np.ndindex(4, 2)])
    np.testing.assert_array_equal(*results)
    monkeypatch.undo()
    for number, parameters in each_setting(runs):
        *_, expected = dense.ace(runs.experience(), dense.CAR_TILES, 3, parameters | options)
        assert_close(runs.weights(number)[-1], expected)
    # Alone, a setting without a bonus runs other code. Learning again checks its bits.
    assert "entropy" not in runs.metrics(0)


@pytest.mark.parametrize(("name", "debug"), [("q_learning", True), ("sarsa", False)])
def test_control(name, debug):
    chosen = {"name": name, "alpha": 0.3, "gamma": 0.9, "epsilon": 0.8, "lambda": 0.9}
    chosen |= {"trace": "replacing", "alpha_schedule": INVERSE}
    chosen["epsilon_schedule"] = LINEAR | {"steps": 400}
    runs = train(WORLD, chosen, steps=600, record=True, debug=debug)
    rows = runs.experience()
    assert_close(runs.weights()[-1], dense.control(rows, 23, 4, chosen))
    assert (
        np.abs(runs.weights()[-1] - dense.control(rows, 23, 4, chosen | {"trace": ""})).max() > 0.01
    )
    # SARSA chooses an action before the previous update, except at an episode's start.
    first = np.r_[True, (rows["terminated"] | rows["truncated"])[:-1]]
    t = np.arange(600) - (name == "sarsa") * ~first
    epsilon = 0.8 * dense.factor(chosen["epsilon_schedule"], t)[:, None]
    possible = epsilon / 4 + (1 - epsilon) * np.array([0, 1, 1 / 2, 1 / 3, 1 / 4])
    assert (
        np.isclose(possible, rows["behaviour_probability"][:, None], rtol=1e-12).any(axis=1).all()
    )


def test_a_step_size_of_one_over_n_averages_in_prediction():
    chosen = {"name": "prediction", "alpha_critic": 1}
    chosen["critic_schedule"] = {"name": "inverse_time", "steps": 1}
    keys = {"predict": {"policy": "uniform", "gamma": 0}, "experience": "uniform", "steps": 200}
    one_feature = {"name": "table", "rows": [[1]] * 3}
    runs = train("aliased_states", chosen, features=one_feature, debug=True, **keys)
    assert runs.weights()[-1].item() == pytest.approx(runs.experience()["reward"].mean(), 1e-12)


@pytest.mark.usefixtures("forget_plugins")
@pytest.mark.parametrize("emphasis", ["trace", "direct", "ideal"])
def test_a_plugins_interest(emphasis):
    class Rightward(Interest):
        name = "rightward"
        elsewhere: Unit

        def at(self, observation, first):
            return where(observation[1] > 0, 2.0, self.elsewhere)

    chosen = learner("etd", emphasis, interest="rightward", elsewhere=0.25, eta=0.5, normalize=True)
    runs = train(CAR | {"time_limit": 45}, chosen, debug=True, **SHORT)
    chosen["interest_at"] = lambda observation: 2 if observation[1] > 0 else 0.25
    assert_follows(runs, dense.ace(runs.experience(), dense.CAR_TILES, 3, chosen))


@pytest.mark.usefixtures("forget_plugins")
def test_a_schedule_reaches_a_plugin_or_is_refused():
    class Sudden(Schedule):
        name = "sudden"

        def at(self, t):
            return 1.0 if t < 60 else 0.0

    class Own(Critic):
        name = "own"
        alpha_critic: NonNegative

        def setup(self, block, features, policy):
            self.w, self.rate = block.weights(features), self.alpha_critic

        def update(self, step, followon):
            self.w.add(self.rate, step.x)
            return 0.0

    chosen = {"name": "ace", "gamma": 1, "alpha_actor": 0, "alpha_critic": 0.5}
    chosen["critic_schedule"] = "sudden"
    with pytest.raises(UserError, match="own uses none; keep its step size in `self.alpha`"):
        train(CAR, chosen | {"critic": "own"}, debug=True, **SHORT)
    Own.update = lambda self, step, followon: self.w.add(self.alpha_critic, step.x) or 0.0
    runs = train(CAR, chosen | {"critic": "own"}, debug=True, **SHORT)
    assert runs.weights(part="critic").sum(axis=(1, 2)).tolist() == [0, 270, 270, 270]


def test_lists_inside_them_sweep():
    chosen = learner(optimizer=["sgd", {"name": "adam", "beta1": [0, 0.9]}])
    chosen["actor_schedule"] = [None, LINEAR | {"steps": [10, 20]}]
    settings = train(CAR, chosen, debug=True, **SHORT | {"steps": 2}).settings
    assert len(settings) == 9 and set(settings["actor_schedule.steps"]) >= {10, 20}
    assert {json.loads(text).get("beta1") for text in settings["optimizer"]} == {None, 0, 0.9}


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"optimizer": "adm"}, "Did you mean 'adam'"),
        ({"optimizer": {"name": "adam", "beta1": 1}}, "beta1"),
        ({"actor_schedule": "linear"}, "steps"),
        ({"interest": "episodc"}, "Did you mean 'episodic'"),
    ],
)
def test_mistakes_are_named(wrong, message):
    with pytest.raises(UserError, match=message):
        studies.run(small(learners={"ace": learner(**wrong)}))
