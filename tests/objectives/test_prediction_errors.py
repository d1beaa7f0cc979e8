"""value_error and projected_bellman_error against closed forms."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from pipeline.errors import UserError
from tests import studies
from tests.studies import COLLISION, train, write_log

TD = {"name": "prediction", "alpha_critic": 0.05}
BOTH = {"evaluation": {"objectives": ["value_error", "projected_bellman_error"]}}
STATES = np.arange(8)[:, None]
VALUES, VISITS = 0.9 ** np.arange(7, -1, -1), np.array([2, 4, 6, 8, 8, 4, 2, 1]) / 35


def value_errors(runs, setting, run, d=VISITS):
    estimates = runs.family(setting, run).values(runs.weights(setting, run), STATES)
    return np.sqrt((estimates - VALUES) ** 2 @ d)


@given(
    arrays(float, (8, 3), elements=st.integers(-2, 2)), arrays(float, 3, elements=st.floats(-5, 5))
)
def test_both_errors_on_collision_for_any_features(x, w):
    x[0] = 1  # so that all tables have one shape, and one kernel
    keys = COLLISION | BOTH | {"features": {"name": "table", "rows": x}, "steps": 1}
    runs = train("collision", TD | {"initial_weights": w}, **keys, debug=True)
    residual = np.r_[0.9 * x[1:] @ w, 1] - x @ w
    expected = x.T @ (VISITS * residual)
    projected = np.sqrt(abs(expected @ np.linalg.pinv(x.T * VISITS @ x, 1e-10) @ expected))
    assert runs.returns()[0, 0, 0, 0] == pytest.approx(np.sqrt(VISITS @ (x @ w - VALUES) ** 2))
    assert runs.returns("projected_bellman_error")[0, 0, 0, 0] == pytest.approx(projected, abs=1e-9)


@pytest.mark.parametrize("keep", ["all", "best"])
def test_stored_errors_use_each_runs_features_and_the_least_wins(keep):
    learners = {"td": TD | {"alpha_critic": [0, 0.05, 1e6], "lambda": [0, 0.5]}}
    section = {"environment": "collision", "runs": 4, "steps": 2000, "keep_policies": keep}
    td = studies.run(section | COLLISION | {"learners": learners})["td"]
    assert td.weights(0, 0).shape == (21, 1, 6) and td.settings["alpha_critic"][td.chosen()] == 0.05
    assert (td.diverged_at[4:] > 0).all() and np.isnan(td.returns("value_error")[4:, :, -1]).all()
    for cell in np.ndindex(4, 4):
        np.testing.assert_allclose(td.returns("value_error")[cell][:, 0], value_errors(td, *cell))


def test_on_a_log_states_count_by_their_share_of_its_rows():
    rows = train("collision", TD, **COLLISION, steps=100, debug=True).experience()
    runs = train(
        "collision", TD, **COLLISION | {"experience": write_log(rows, "a.csv")}, debug=True
    )
    shares = np.bincount(rows["observation"][:, 0].astype(int), minlength=8) / 100
    np.testing.assert_allclose(runs.returns()[0, 0, :, 0], value_errors(runs, 0, 0, shares))


def test_weights_too_large_to_square_have_a_finite_error():
    keys = COLLISION | {"steps": 1, "debug": True}
    runs = train("collision", TD | {"initial_weights": [[1e200], [1e308]]}, **keys)
    assert runs.returns()[:, 0, 0, 0] == pytest.approx([3e200, 1e300])


def test_values_that_do_not_exist_are_refused():
    with pytest.raises(UserError, match="from state 0 the target policy never terminates"):
        train("baird", TD, predict={"policy": [0, 1], "gamma": 1}, experience="uniform", steps=1)


@pytest.mark.usefixtures("forget_plugins")
def test_without_a_table_the_error_comes_from_rollouts():
    from pipeline.environments.base import Environment
    from pipeline.spaces import Space

    class Corridor(Environment):
        """Collision again."""

        name, actions, space = "corridor", 2, Space((0,), (7,), True)

        def start(self, rng):
            return (float(int(4 * rng.random())),)

        def step(self, state, action, noise):
            paid = action == 0 and state[0] == 7
            return (min(state[0] + 1, 7.0),), 1.0 * paid, paid or action == 1

    keys = COLLISION | {"predict": {"policy": [0.9, 0.1], "gamma": 0.9}, "steps": 1, "debug": True}
    chosen = TD | {"initial_weights": [[0], [0.1], [0.4]]}
    exact = train("collision", chosen, **keys).returns()[:, 0, 0, 0]
    keys |= {"evaluation": {"states": 2000, "episodes": 500}, "debug": False}
    assert train("corridor", chosen, **keys).returns()[:, 0, 0, 0] == pytest.approx(exact, rel=0.05)


def test_the_report_warns_of_a_target_that_the_behaviour_does_not_cover():
    section = COLLISION | {"environment": "collision", "runs": 2, "steps": 100}
    section["learners"] = {"td": TD}
    uncovered = section | {"predict": {"policy": [0.9, 0.1], "gamma": 0.9}}
    assert not [text for text in studies.run(section).warnings() if "never takes" in text]
    assert "never takes" in studies.run(uncovered).warnings()[0]
