"""Single precision: the same rules, near double's numbers, and the same bits at every width."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pipeline
from pipeline.errors import UserError
from pipeline.kernels import maths
from pipeline.kernels.compiled import any_width, kernel
from pipeline.kernels.lanes import Rows
from pipeline.kernels.running_mean import RunningMean
from pipeline.learners.block import Block
from pipeline.learners.watched import Watched
from pipeline.plugin import FiniteMdp
from tests import dense, studies
from tests.learners.test_ace import CAR, REPLAY, learner
from tests.learners.test_widths import assert_close, each_setting
from tests.studies import ROOT, TILES, small, train

SINGLE = {"precision": "single"}
ACE = learner("tdrc", "direct", **{"lambda": [0, 0.7], "alpha_actor": [0.01, 0.03, 0.1]})
SARSA = {"name": "sarsa", "alpha": [0.1, 0.4], "gamma": 0.9, "lambda": [0, 0.8]}
ODD = """
import math

from pipeline.plugin import Critic, NonNegative, log, sin, tanh, where

class Odd(Critic):
    name = "odd"
    alpha_critic: NonNegative
    def setup(self, block, features, policy):
        self.w, self.z = block.weights(features), block.trace(features, summed=False)
        self.count = block.rows()
        self.count.array[:] = 2**24
    def update(self, step, followon):
        delta = step.reward + step.next_g * self.w.dot(step.next_x) - self.w.dot(step.x)
        self.count[0] += 1
        self.z.decay(where(delta > -1, 0.1, 0.7) * step.g)
        self.z.add(1.0, step.x)
        size = tanh(delta) + 0.1 * sin(delta) * log(2 + abs(delta)) ** 1.5 / (1 + self.z.norm())
        self.w.add_trace(self.alpha_critic * size / (self.count[0] - 2**24), self.z)
        return delta

class Branching(Odd):
    name = "branching"
    def update(self, step, followon):
        delta = step.reward - self.w.dot(step.x)
        if delta < 0 and not delta < -5:
            self.w.add(self.alpha_critic * max(delta, -math.exp(delta)), step.x)
        return float(delta)
"""


def assert_as_alone(environment, chosen, **keys):
    """Recording has cells learn one at a time."""
    together = train(environment, chosen, **SINGLE, **keys)
    alone = train(environment, chosen, record=True, **SINGLE, **keys)
    for setting, run in np.ndindex(together.diverged_at.shape):
        np.testing.assert_array_equal(together.weights(setting, run), alone.weights(setting, run))
    np.testing.assert_array_equal(together.diverged_at, alone.diverged_at)
    return together


def test_ace_in_replay_is_near_its_dense_form_and_has_the_same_bits_alone():
    runs = assert_as_alone(CAR | {"time_limit": 25}, ACE, **REPLAY | {"steps": 160})
    assert runs.weights().dtype == np.float32
    for number, parameters in each_setting(runs):
        *_, expected = dense.ace(runs.experience(), dense.CAR_TILES, 3, parameters)
        assert_close(runs.weights(number)[-1], expected, 1e-4)


@pytest.mark.slow
def test_sarsa_online_has_the_same_bits_alone():
    runs = assert_as_alone("mountain_car", SARSA, features=TILES, steps=3000, runs=2)
    double = train("mountain_car", SARSA, features=TILES, steps=3000, runs=2)
    assert runs.weights()[-1].sum() == pytest.approx(double.weights()[-1].sum(), rel=0.05)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("environment", "chosen", "keys"),
    [
        ("mountain_car", ACE | {"optimizer": "adam", "entropy_bonus": 0.01}, {"features": TILES}),
        ("mountain_car", ACE | {"critic": "etd"}, {"features": TILES}),
        ("mountain_car", SARSA, {"features": TILES, "experience": "uniform"}),
        ("collision", {"name": "prediction", "alpha_critic": [0.1, 0.2]}, studies.COLLISION),
        (
            "pendulum",
            ACE | {"actor": "gaussian", "sd": "learned", "alpha_actor": [1e-5, 1e-4]},
            {"features": {"name": "fourier", "order": 1}},
        ),
        ("rendezvous", SARSA | {"agents": "own"}, {}),
    ],
)
def test_other_learners_are_near_double_and_have_the_same_bits_alone(environment, chosen, keys):
    runs = assert_as_alone(environment, chosen, steps=200, runs=2, **keys)
    if chosen["name"] != "sarsa":  # where a tie falls otherwise, so does all that follows
        assert_close(runs.weights(), train(environment, chosen, steps=200, **keys).weights(), 1e-2)


@pytest.mark.usefixtures("forget_plugins")
def test_plugins_work_unchanged_and_their_counts_stay_exact(tmp_path):
    (tmp_path / "odd.py").write_text(ODD)
    pipeline.load_plugins("odd.py")
    keys = {"features": TILES, "experience": "uniform", "steps": 100}
    odd = {
        "name": "ace",
        "critic": "odd",
        "gamma": 0.9,
        "alpha_actor": 0.1,
        "alpha_critic": [0.1, 0.2],
    }
    for runs, chosen in [
        (assert_as_alone("mountain_car", odd, **keys), odd),
        (
            train(
                "mountain_car",
                own := odd | {"critic": "branching", "alpha_critic": 0.1},
                **SINGLE,
                **keys,
            ),
            own,
        ),
    ]:
        assert_close(
            runs.weights(), train("mountain_car", chosen, debug=True, **keys).weights(), 1e-4
        )


@kernel
@any_width
def _apply(x, out):
    out[0], out[1], out[2] = maths.exp(x[0]), maths.tanh(x[0]), maths.log(abs(x[0]))


@given(
    st.lists(st.floats(-80, 88, width=32).filter(lambda x: abs(x) > 1e-20), min_size=4, max_size=4)
)
def test_functions_are_within_a_few_roundings(values):
    x = Rows(1, 4, None, np.float32)
    x.array[:], out = values, x.zeros(3)
    _apply(x, out)
    right = np.exp(values), np.tanh(values), np.log(np.abs(values))
    np.testing.assert_allclose(out.array, right, rtol=5 * 2.0**-24)


def test_a_stored_study_has_float32_weights_and_its_own_identity():
    section = small(environment=CAR | {"time_limit": 25}, features=REPLAY["features"])
    section |= {"learners": {"ace": ACE}, "steps": 160, "runs": 2}
    double = np.array(studies.run(section)["ace"].weights(0, 0))
    jobs = studies.execute(studies.write_config(section | SINGLE))
    assert studies.cells_computed(jobs, "generate") == 0
    single = pipeline.load("results/study")["ace"]
    assert (double.dtype, single.weights(0, 0).dtype) == (np.float64, np.float32)
    assert_close(single.weights(0, 0), double, 1e-4)
    assert np.isfinite(single.returns("episodic")).all()


@pytest.mark.parametrize(
    ("changes", "steps", "cause"),
    [
        ({"alpha": [0.1, 1e-6]}, 10**7, "alpha at 1e-06 over 10,000,000 steps"),
        ({"alpha": 1e-6, "initial_weights": 10}, 100, "from these `initial_weights`"),
        ({"alpha_schedule": {"name": "inverse_time", "steps": 10}}, 10**7, "alpha at 0.1"),
    ],
)
def test_runs_that_would_lose_their_updates_are_refused(changes, steps, cause):
    with pytest.raises(UserError, match=f"{cause}.*precision: double"):
        train("gridworld", SARSA | changes, steps=steps, **SINGLE)


@pytest.mark.usefixtures("forget_plugins")
def test_a_long_run_at_the_limit_keeps_its_updates():
    """The value climbs toward 1,000 by nearly equal updates, which round the worst."""

    class Pays(FiniteMdp):
        name = "pays"

        def setup(self):
            self.tabulate({0: {0: [(1.0, 0, 1.0, False)]}}, [1.0])

    q = {"name": "q_learning", "gamma": 0.999, "alpha": 2.0**-11}
    runs = train("pays", q, steps=4_000_000, experience="uniform", **SINGLE)
    assert runs.weights()[-1].item() == pytest.approx(
        1000 * (1 - (1 - 2**-11 / 1000) ** 4e6), rel=0.01
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", ["grid", "collision"])
def test_the_shipped_studies_come_to_the_same_conclusions(name):
    from ruamel.yaml import YAML

    config = YAML(typ="safe").load(ROOT / f"config/{name}.yaml")
    for label, section in config["experiments"].items():
        double, single = (
            studies.run(section | {"precision": p}, name=p, seed=config["seed"])
            for p in ("double", "single")
        )
        close = []
        for objective in double.objectives:
            for key in double:
                ours, theirs = (
                    np.median(
                        np.nan_to_num(
                            one[key].returns(objective)[:, :, 1:].mean(axis=(2, 3)), nan=1e30
                        ),
                        axis=1,
                    )
                    for one in (single, double)
                )
                close += list(np.isclose(ours, theirs, rtol=0.03, atol=0))
        print(label, np.mean(close), len(close))
        assert np.mean(close) >= 0.9
        keys = ["objective", "first", "second", "decided"]
        ours, theirs = (
            one.comparisons().query("decided")[keys].values.tolist() for one in (single, double)
        )
        assert sorted(ours) == sorted(theirs)


@kernel
def _average(mean, values):
    for row in range(len(values)):
        mean.add(values[row])


def test_a_running_mean_of_single_values_is_summed_in_double():
    mean, values = RunningMean(1, 1), Rows(10_000, 1, None, np.float32)
    values.array[:] = np.random.default_rng(0).normal(100, 1, (10_000, 1))
    _average(mean, values)
    assert mean.mean() == pytest.approx(values.array.mean(dtype=float), rel=1e-12)


@pytest.mark.parametrize("actions", [100, 1000])
def test_the_rounding_of_many_probabilities_is_no_mistake(actions):
    block = Block(1, actions, 1, 1, True, single=True)
    pi = block.values(actions)
    rule = SimpleNamespace(looks_ahead=False, behave=lambda _: pi)
    watched = Watched(rule, block, actions, True)
    for epsilon in np.linspace(0.01, 0.3, 30):
        pi.array[:] = epsilon / actions
        pi[0] += 1 - epsilon
        assert watched.behave(None) is pi
    pi[0] += 0.001
    with pytest.raises(ValueError, match="add up to 1"):
        watched.behave(None)
