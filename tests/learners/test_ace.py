import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests import dense
from tests.studies import TILES, train, write_log

CAR = {"name": "mountain_car", "time_limit": 130}
REPLAY = {"experience": "energy_pumping", "features": TILES, "steps": 400, "checkpoint_every": 150}
PARTS = [
    *itertools.product(["tdc", "tdrc", "etd"], ["trace", "direct", "ideal"], ["sampled"]),
    *itertools.product(["gq"], ["trace", "direct", "ideal"], ["all_actions"]),
    ("gq", "trace", "sampled"),
]


def learner(critic="tdrc", emphasis="trace", **more):
    own = {"name": "ace", "critic": critic, "emphasis": emphasis, "gamma": 0.9, "lambda": 0.7}
    own |= {"alpha_actor": 0.01, "alpha_critic": 0.02}
    own |= {"alpha_correction": 0.03} if critic in ("tdc", "gq") else {}
    return own | ({"alpha_emphasis": 0.05} if emphasis == "direct" else {}) | more


def assert_follows(runs, expected):
    expected = np.array(list(expected))[runs.steps[1:] - 1]
    assert not runs.weights()[0].any() and np.abs(expected).max() > 0
    assert np.abs(runs.weights()[1:] - expected).max() <= 1e-10 * np.abs(expected).max()


def quick_or_slow(critic, emphasis, actor):
    """Each pairing compiles anew, so the usual run takes each critic with one emphasis."""
    slow = emphasis != {"tdrc": "direct", "etd": "ideal"}.get(critic, "trace")
    return pytest.param(critic, emphasis, actor, marks=[pytest.mark.slow] * slow)


@pytest.mark.parametrize(("critic", "emphasis", "actor"), [quick_or_slow(*own) for own in PARTS])
@settings(max_examples=4)
@given(
    st.fixed_dictionaries(
        {
            "interest": st.sampled_from(["uniform", "episodic"]),
            "normalize": st.booleans(),
            "eta": st.sampled_from([0.6, 1, 0]),
            "lambda": st.sampled_from([0.7, 0, 1]),
        }
    )
)
@pytest.mark.slow_except("tdrc-direct-sampled", "gq-trace-sampled")
def test_each_rule_follows_its_dense_equations(critic, emphasis, actor, options):
    chosen = learner(critic, emphasis, actor=actor, **options)
    runs = train(CAR, chosen, **REPLAY)
    rows = runs.experience()
    assert rows["truncated"].any() and rows["terminated"].any()
    assert runs.steps.tolist() == [0, 150, 300, 400]
    assert_follows(runs, dense.ace(rows, dense.CAR_TILES, 3, chosen))


def test_the_critic_may_have_its_own_features():
    coarse = {"name": "tile_coding", "tiles": [2, 3], "tilings": 3, "bias": False}
    chosen = learner("gq", "direct", actor="all_actions")
    runs = train(CAR, chosen | {"critic_features": coarse}, **REPLAY)
    encode = dense.tile_coder([-1.2, -0.07], [0.6, 0.07], [2, 3], 3, bias=False)
    assert_follows(runs, dense.ace(runs.experience(), dense.CAR_TILES, 3, chosen, encode))


def test_real_valued_features():
    chosen = learner("tdrc", "direct")
    runs = train("cart_pole", chosen, features="identity", experience="uniform", steps=500)
    assert_follows(
        runs, dense.ace(runs.experience(), lambda s: np.r_[s, 1], 2, chosen, binary=False)
    )


@pytest.mark.parametrize("alpha", [0.5, 0.999, 1])
def test_tdrc_shrinks_rightly_with_step_sizes_up_to_one(alpha):
    chosen = learner(alpha_critic=alpha, **{"lambda": 0})
    runs = train("aliased_states", chosen, experience="uniform", steps=2000)
    assert_follows(runs, dense.ace(runs.experience(), lambda s: np.eye(3)[int(s[0])], 2, chosen))


@pytest.mark.slow
def test_with_eta_zero_emphasis_is_ignored():
    trace, direct = (train(CAR, learner("tdc", e, eta=0), **REPLAY) for e in ("trace", "direct"))
    np.testing.assert_array_equal(trace.weights(), direct.weights())


@pytest.mark.parametrize(("critic", "emphasis"), [("tdrc", "direct"), ("etd", "ideal")])
@settings(max_examples=10)
@given(
    st.lists(st.sampled_from([0, 0.3, 0.9, 0.99, 1]), min_size=2, unique=True),
    st.lists(st.sampled_from([0, 0.01, 0.5, 9, 30, 1e4]), min_size=2, unique=True),
    st.integers(0, 100),
)
def test_a_setting_has_the_same_bits_alone_and_in_any_grid(critic, emphasis, decays, sizes, pick):
    keys = REPLAY | {"steps": 3000, "experience": "uniform"}
    swept = learner(
        critic, emphasis, alpha_critic=sizes, alpha_actor=[0.01, 2], **{"lambda": decays}
    )
    grid = train(CAR, swept, **keys)
    setting = pick % len(grid.settings)
    own = {
        name: float(grid.settings[name][setting])
        for name in ("alpha_critic", "alpha_actor", "lambda")
    }
    alone = train(CAR, swept | own, **keys)
    np.testing.assert_array_equal(grid.weights(setting), alone.weights())
    assert grid.diverged_at[setting] == alone.diverged_at[0]


def test_divergence_is_recorded_at_its_step_and_spares_the_neighbours():
    chosen = learner("tdc", alpha_critic=[0.02, 300.0], alpha_actor=0)
    runs = train(CAR, chosen, **REPLAY | {"checkpoint_every": 1})
    step = runs.diverged_at[1, 0]
    assert runs.diverged_at[0, 0] == -1 and np.isfinite(runs.weights(0)).all()
    assert np.isfinite(runs.weights(1)[:step]).all() and np.isnan(runs.weights(1)[step:]).all()
    with np.errstate(all="ignore"):
        plain = dense.ace(runs.experience(), dense.CAR_TILES, 3, chosen | {"alpha_critic": 300})
        seen = 1 + np.argmin([np.isfinite(theta).all() for theta in plain])
    # The dense form shows only the actor, which a critic's overflow reaches one step later.
    assert step in (seen - 1, seen)


@pytest.mark.slow
def test_replaying_an_online_run_gives_the_same_weights():
    chosen = learner("gq", actor="all_actions", alpha_actor=0.1, alpha_critic=0.2)
    online = train(CAR, chosen, features=TILES, steps=900, record=True)
    replayed = train(
        CAR, chosen, features=TILES, experience=write_log(online.experience(), "a.csv")
    )
    np.testing.assert_array_equal(online.weights(), replayed.weights())
    assert len(np.unique(online.experience()["behaviour_probability"])) > 100
