import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pipeline.experience.log import estimation
from pipeline.experience.transitions import transition_dtype


def estimate(observations, actions):
    rows = np.zeros(len(actions), transition_dtype(observations.shape[1]))
    rows["observation"], rows["action"] = observations, actions

    def read():
        return (chunk.copy() for chunk in np.array_split(rows, min(3, len(rows))))

    found = estimation.with_estimates(read, actions.max() + 1)
    return np.concatenate(list(found))["behaviour_probability"]


def draw(table, rng):
    return (rng.random((len(table), 1)) > table.cumsum(axis=1)).sum(axis=1)


@given(st.integers(0, 1000))
def test_discrete_states_get_their_own_frequencies(seed):
    rng = np.random.default_rng(seed)
    states, actions = rng.integers(4, size=(300, 2)), rng.integers(3, size=300)
    same = (states[:, None] == states).all(axis=2)
    expected = (same & (actions[:, None] == actions)).sum(axis=1) / same.sum(axis=1)
    np.testing.assert_array_equal(estimate(states, actions), expected)


def test_a_behaviour_that_ignores_the_state_gets_plain_frequencies():
    rng = np.random.default_rng(0)
    actions = rng.choice(4, 20_000, p=[0.45, 0.05, 0.45, 0.05])
    expected = np.bincount(actions)[actions] / len(actions)
    np.testing.assert_array_equal(estimate(rng.random((20_000, 3)), actions), expected)


def mean_error(leftwards, count):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(count, 3))
    left = leftwards(points)
    table = 0.05 + 0.85 * np.column_stack([left, np.zeros(count), 1 - left])
    actions = draw(table, rng)
    return np.abs(estimate(points, actions) - table[np.arange(count), actions]).mean()


def test_a_behaviour_that_switches_at_a_threshold_is_recovered():
    assert mean_error(lambda points: points[:, 1] < 0.3, 20_000) < 0.01


def test_a_smooth_behaviour_is_approached_as_rows_are_added():
    def leftwards(points):
        return 1 / (1 + np.exp(points[:, 0] - points[:, 1]))

    # A tree's error in two dimensions falls as rows^(-1/4): to 0.56 for ten times the rows.
    errors = np.array([mean_error(leftwards, count) for count in (1000, 10_000, 100_000)])
    assert (errors[1:] < 0.7 * errors[:-1]).all()


def test_rows_beyond_the_sample_are_counted(monkeypatch):
    monkeypatch.setattr(estimation, "SAMPLE_BYTES", 2000)
    actions = np.r_[np.zeros(900, int), np.ones(100, int)]
    found = estimate(np.arange(1000.0)[:, None], actions)
    np.testing.assert_array_equal(found, np.where(actions, 0.1, 0.9))


def test_a_single_row():
    assert estimate(np.zeros((1, 1)), np.array([2])).tolist() == [1]
