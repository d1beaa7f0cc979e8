import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest

from pipeline.config.experiments import check_experiment
from pipeline.config.reading import read_config
from pipeline.core.tracebacks import explain
from pipeline.errors import UserError
from pipeline.grid.costs import Costs
from pipeline.learners.neural import A2c
from pipeline.policies.neural import NeuralFamily
from pipeline.spaces import Space
from tests import studies

eqx = pytest.importorskip("equinox")

import jax  # noqa: E402

from pipeline.learners.neural.layers import Convolution  # noqa: E402
from pipeline.learners.neural.programs.inputs import encode  # noqa: E402

LARGE = {"name": "sandbox", "rows": 30, "columns": 30, "observation": "planes"}


def section(learner, view="coordinates", **changes):
    own = {
        "environment": {"name": "sandbox", "rows": 2, "columns": 4, "observation": view},
        "experience": "expert",
        "runs": 1,
        "learners": {"net": {"name": "cloning"} | learner},
    }
    return studies.small(**own | changes)


@pytest.mark.parametrize(("kernel", "stride"), [((3, 3), (1, 1)), ((4, 1), (2, 3))])
def test_the_convolution_equals_equinoxs(kernel, stride):
    image = np.random.default_rng(0).normal(size=(2, 9, 7)).astype(np.float32)
    layer = Convolution(2, 5, kernel, stride, key=jax.random.key(0))
    ours, theirs = (eqx.filter_jit(k.__call__)(layer, image) for k in (Convolution, eqx.nn.Conv2d))
    np.testing.assert_allclose(ours, theirs, atol=1e-5)


@pytest.mark.parametrize(
    ("space", "observation", "expected"),
    [
        (Space((0, -np.inf, -3e38, 2), (4, np.inf, 3e38, 2)), [1, 7, -9, 2], [-0.5, 7, -9, 2]),
        (Space((1, 0), (3, 1), True), [3, 0], [0, 0, 1, 1, 0]),
        (Space((0,) * 5, (255,) * 5, True), [0, 255, 51, 0, 0], [-1, 1, -0.6, -1, -1]),
        (Space((0, 0), (2, 2), True, (), (1, 2)), [2, 0], [[[0, 0]], [[1, 0]]]),
        (Space((0, 0), (255, 255), True, (), (1, 2)), [255, 51], [[[1, 0.2]]]),
        (Space((0,) * 6, (1,) * 6, False, (), (3, 1, 2)), [1, 0] * 3, [[[1]] * 3, [[0]] * 3]),
        (Space((0,) * 6, (1,) * 6, False, (), (2, 1, 3)), [1, 0] * 3, [[[1, 0, 1]], [[0, 1, 0]]]),
    ],
)
def test_what_a_net_is_shown(space, observation, expected):
    shown = jax.jit(encode, static_argnums=0)(space, np.float32(observation))
    assert shown.shape == np.shape(expected)
    np.testing.assert_allclose(shown, expected, atol=1e-6)


def test_greedy_ties_share_and_overflowing_logits_still_give_probabilities():
    logits = np.array([[1.0, 1.0, 0.0], [np.inf, -np.inf, np.nan]])
    family = NeuralFamily(lambda weights, observations: logits, 1, 3)
    np.testing.assert_array_equal(family.probabilities(0, 0, True), [[0.5, 0.5, 0], [1, 0, 0]])
    soft = [np.array([np.e, np.e, 1]) / (2 * np.e + 1), [1, 0, 0]]
    np.testing.assert_allclose(family.probabilities(0, 0), soft)


@pytest.mark.slow
def test_images_get_a_convolutional_net_that_learns():
    cloning = studies.run(section({"updates": 300}, "image", steps=2000), "learn")["net"]
    convolutions, dense = 16 * (27 + 1) + 16 * (16 * 2 * 3 + 1), 64 * (16 * 2 + 1) + 4 * 65
    assert cloning.weights(0, 0).shape[1:] == (convolutions + dense,)
    assert cloning.series(0, 0)["test_accuracy"][-1] > 0.99


@pytest.mark.slow
def test_the_example_net_learns():
    example = str(studies.ROOT / "examples/residual_net.py")
    learner = {"net": "residual", "blocks": 1, "updates": 400}
    cloning = studies.run(section(learner, steps=2000), "learn", plugins=[example])["net"]
    assert cloning.weights(0, 0).shape[1:] == (32 * 6 + 2 * 32 * 33 + 2 * 32 + 4 * 33,)
    assert cloning.series(0, 0)["test_accuracy"][-1] > 0.99


def plugin(returned):
    Path("own_net.py").write_text(
        f"""import equinox as eqx
from pipeline.learners.neural import Net

class Own(Net):
    name = "own"
    gain: float = 1.0

    def build(self, shape, outputs, key):
        return {returned}
"""
    )
    return studies.write_config(section({"net": "own", "gain": [0, 2]}), plugins=["own_net.py"])


def test_a_nets_real_parameters_reach_its_policies():
    linear = "eqx.nn.Linear(shape[0], outputs, key=key)"
    path = plugin(f"eqx.nn.Sequential([{linear}, eqx.nn.Lambda(lambda x: self.gain * x)])")
    experiment = read_config(path).experiments["study"]
    families = [v.family(experiment.source.environment) for v in experiment.grids["net"].variants]
    weights = np.r_[np.zeros(20), 1, 0, 0, 0]
    best = [family.probabilities(weights, np.zeros((1, 5)))[0, 0] for family in families]
    np.testing.assert_allclose(best, [0.25, np.e**2 / (np.e**2 + 3)])


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        ("eqx.nn.Linear(shape[0], 7, key=key)", r"line 4: Own: its output has shape \(7,\), not"),
        (
            "eqx.nn.Linear(9, outputs, key=key)",
            r"line 4: Own: it fails on an input of shape \(5,\)",
        ),
        ("3", "line 4: Own: `build` should return an Equinox module"),
        ("eqx.nn.Linear(shape[0], outputs)", "line 9: TypeError"),
    ],
)
def test_a_mistake_in_a_net_points_at_the_users_file(returned, message):
    with pytest.raises((UserError, TypeError)) as caught:
        read_config(plugin(returned))
    assert re.search(f"own_net.py, {message}", explain(caught.value))


@pytest.mark.parametrize(
    ("learner", "changes", "message"),
    [
        ({"hidden": [64, 32]}, {}, "found 64; it should be .* joined by dashes"),
        ({"hidden": "64-0"}, {}, "joined by dashes"),
        ({"hidden": "99999-99999"}, {}, "too many bytes of weights"),
        (
            {"name": "a2c", "update_every": 100_000},
            {"environment": LARGE, "experience": "online"},
            "update_every is 100,000; with observations this large the limit is 21,816",
        ),
        ({"net": "conv"}, {}, "conv needs images"),
        ({"channels": "8-8"}, {}, "for net conv only"),
        ({}, {"experience": "online"}, "cloning imitates stored experience"),
        ({"targets": "probabilities"}, {"experience": "uniform"}, "does not store"),
        ({"name": "a2c"}, {}, "use `experience: online`"),
    ],
)
def test_what_cannot_work_is_refused_at_planning(learner, changes, message):
    with pytest.raises(UserError, match=message):
        read_config(studies.write_config(section(learner, **changes)))


def test_without_the_extra_the_rest_works_and_these_say_what_to_install():
    studies.write_config(studies.small(runs=1), path="linear.yaml")
    studies.write_config(section({}), path="cloning.yaml")
    studies.write_config(section({"name": "a2c"}, experience="online"), path="a2c.yaml")
    script = """
import sys
sys.modules.update(jax=None, optax=None, equinox=None)
from pipeline.errors import UserError
from tests import studies
for name in ("linear", "cloning", "a2c"):
    try:
        studies.execute(f"{name}.yaml")
    except UserError as error:
        print(error)
"""
    done = subprocess.run(
        [sys.executable, "-c", script], env=studies.ENVIRONMENT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("pip install 'offtrace[deep]'") == 2
    assert Path("results/study/performance/ace.npy").exists()


def test_the_plan_knows_the_libraries_the_size_of_a_weight_and_the_episodes(monkeypatch):
    def planned(episodes):
        section = {"environment": {"name": "sandbox", "time_limit": 10}, "experience": "online"}
        section |= {"runs": 1, "steps": 1000, "episodes": episodes, "checkpoint_every": 1000}
        experiment = check_experiment("x", 0, section | {"learners": {"a": {"name": "a2c"}}}, {})
        (variant,) = experiment.grids["a"].variants
        return experiment.policy_key(variant, 0), Costs(experiment, variant)

    (key, whole), (_, short) = planned(None), planned(25)
    assert short.profile.seconds == whole.profile.seconds / 4
    weights = 6 * 64 + 65 * 32 + 33 * 16 + 17 * 4
    assert 0 < whole.weights_bytes - 2 * 4 * weights < 500
    assert version("jax") in A2c.dependencies()
    monkeypatch.setattr(A2c, "dependencies", lambda: ["0.1"])
    assert planned(None)[0] != key
