"""The operations that plugins write rules with, against a dense form, in every arrangement."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.component import Unit
from pipeline.features.base import Features
from pipeline.kernels.compiled import interpreted
from pipeline.kernels.maths import log, tanh
from pipeline.kernels.running_mean import RunningMean
from pipeline.learners import widths
from pipeline.learners.block import Block
from pipeline.learners.stepwise import StepLearner
from pipeline.spaces import Space
from tests import dense
from tests.learners.test_widths import assert_close, each_setting
from tests.studies import TILES, train

pytestmark = pytest.mark.usefixtures("forget_plugins")

FIVE = Space((0,), (4,), discrete=True)


def define():
    class Everything(StepLearner):
        name = "everything"
        fading: Unit

        def setup(self, block):
            self.weights = block.weights(self.features, block.actions)
            self.z = block.trace(self.features, block.actions)
            self.counts, self.x = block.shrinking_weights(self.features), self.features.vector()

        def update(self, transition):
            w, z, x, action = self.weights, self.z, self.x, transition.action
            self.features.encode(transition.observation, x)
            z.decay(self.fading)
            z.add(0.5, x, 1)
            z.replace(1.0 - 0.01 * z.dot(x, action), x, action)
            z.set(3, z.get(200, action) + z.get(3), 0)
            w.add_trace(0.01 * 0.9**action, z)
            self.counts.shrink(self.fading)
            for entry in range(x.active):
                i = x.index(entry)
                self.counts.set(i, self.counts.get(i) + x.value(entry))
                w.set(i, tanh(w.get(i, 2)) + log(1.0 + self.counts.get(i) ** -0.7), 2)


def expected(rows, fading):
    (w, z), counts = np.zeros((2, 3, 201)), np.zeros(201)
    for row in rows:
        x, action = dense.CAR_TILES(row["observation"]), row["action"]
        on = x > 0
        z *= fading
        z[1] += 0.5 * x
        z[action, on] = 1 - 0.01 * z[action] @ x
        z[0, 3] += z[action, 200]
        w += 0.01 * 0.9**action * z
        counts = fading * counts + x
        w[2, on] = np.tanh(w[2, on]) + np.log(1 + counts[on] ** -0.7)
    return w


def test_single_weights_replacing_traces_and_functions(monkeypatch):
    define()
    results, chosen = [], {"name": "everything", "fading": [0, 0.3, 0.9]}
    keys = {"experience": "energy_pumping", "features": TILES, "steps": 200, "runs": 2}
    plain = train("mountain_car", chosen, debug=True, **keys)
    for options in [[(1,)], [(16,)], [(widths.OWN_TRAJECTORY_WIDTH, True), (0,)]]:
        arranged = [widths.Arrangement(*option) for option in options]
        monkeypatch.setattr(widths, "arrange", lambda *_, own=arranged: own)
        runs = train("mountain_car", chosen, **keys)
        results.append([runs.weights(*cell) for cell in np.ndindex(3, 2)])
    np.testing.assert_array_equal(results[1:], [results[0]] * 2)
    for number, parameters in each_setting(runs):
        for ours in (runs, plain):
            assert_close(
                ours.weights(number)[-1], expected(runs.experience(), parameters["fading"])
            )


@given(st.lists(st.floats(-1e3, 1e3), max_size=8))
def test_a_running_mean_agrees_with_numpy(values):
    running = RunningMean(2, 1)
    for value in values:
        running.add(value, 1)
    deviation = np.sqrt(np.var(values, ddof=1) + 1e-8) if len(values) > 1 else 1
    assert running.mean(1) == pytest.approx(np.mean(values or [0]), abs=1e-9)
    assert running.deviation(1) == pytest.approx(deviation) and running.deviation(0) == 1


@given(st.lists(st.tuples(st.sampled_from([0, 0.5, 1]), st.integers(0, 4), st.integers(0, 2))))
def test_norms_agree_with_numpy(steps):
    block, features = Block(1, 3, 1, 1, False), Features.over(FIVE, {"name": "one_hot"})
    with interpreted():
        z, w, h = (
            make(features, 3) for make in (block.trace, block.weights, block.shrinking_weights)
        )
    x, dense, summed = features.vector(), np.zeros((3, 5)), np.zeros((3, 5))
    for decay, state, output in steps:
        features.encode((state,), x)
        z.decay(decay)
        h.shrink(decay)
        for vector in (z, h):
            vector.add(state - 2.5, x, output)
        w.add_trace(1.0, z)
        dense *= decay
        dense[output, state] += state - 2.5
        summed += dense
    for vector, right in (z, dense), (h, dense), (w, summed):
        assert vector.norm() == pytest.approx(np.linalg.norm(right))
        assert vector.l1_norm() == pytest.approx(np.abs(right).sum())


def test_a_product_can_be_added_to_its_own_vector_and_any_vector_to_weights():
    block, features = Block(1, 3, 1, 1, False), Features.over(FIVE, {"name": "one_hot"})
    w, m, x = block.weights(features), block.matrix(features), features.vector()
    m.rows.array[:, 0] = np.arange(25)
    for state in (1, 3):
        features.encode((state,), x)
        w.add_weights(state, x)
    dense = np.array([0.0, 1, 0, 3, 0])
    m.multiply(0.5, w, w)
    assert list(map(w.get, range(5))) == list(dense + 0.5 * np.arange(25).reshape(5, 5) @ dense)
