"""The real MuJoCo and Box2D, from `pip install "gymnasium[mujoco,box2d]"`."""

from pathlib import Path

import gymnasium
import numpy as np
import psutil
import pytest

from pipeline import plots
from pipeline.core import limits
from pipeline.errors import UserError
from pipeline.swarm import Swarm, snapshots
from tests import studies

pytestmark = pytest.mark.slow

ACE = {"name": "ace", "actor": "gaussian", "gamma": 0.9, "alpha_actor": 1e-3, "alpha_critic": 1e-3}
Q = {"name": "q_learning", "alpha": 0.001, "gamma": 0.9}


@pytest.mark.parametrize(
    ("engine", "id", "learner"), [("mujoco", "Hopper-v5", ACE), ("Box2D", "LunarLander-v3", Q)]
)
def test_a_study_reaches_its_report_without_a_screen(engine, id, learner, monkeypatch):
    """MuJoCo is held to a backend that needs a screen, so it has no OpenGL."""
    pytest.importorskip(engine)
    for name in "DISPLAY", "WAYLAND_DISPLAY":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("MUJOCO_GL", "glfw")
    world = {"name": "gymnasium", "id": id, "wrappers": ["NormalizeObservation"]}
    keys = dict(environment=world, features="identity", learners={"one": learner}, runs=2)
    study = studies.run(studies.small(**keys, experience="online"), "full_report")
    assert np.isfinite(study["one"].returns("episodic")).all()
    page = Path("results/study/report/index.html").read_text()
    assert ("without OpenGL" in page) == (engine == "mujoco")
    assert Path("results/study/report/episode.gif").exists() == (engine == "Box2D")


def test_mujoco_is_filmed_by_any_backend_that_works(monkeypatch):
    pytest.importorskip("mujoco")
    monkeypatch.setenv("MUJOCO_GL", "")
    try:
        gif = plots.film("Hopper-v5", lambda seen: np.ones((1, 3)), max_steps=10, frames=2)
    except UserError as error:
        assert "without OpenGL" in str(error)
        pytest.skip("neither EGL nor OSMesa is installed")
    assert (gif.frames[0] != gif.frames[1]).any()


def test_the_swarm_counts_the_engines_memory_in_a_copy(monkeypatch):
    pytest.importorskip("mujoco")
    env = gymnasium.make("Hopper-v5")
    env.reset(seed=0)
    size, process = snapshots.size(env, "Hopper-v5"), psutil.Process()
    before = process.memory_info().rss
    copies = [snapshots.copied(env, "Hopper-v5") for _ in range(200)]
    assert 0.5 < size * len(copies) / (process.memory_info().rss - before) < 2
    monkeypatch.setitem(limits.LIMITS, "bytes in copies of an environment", 10 * size)
    with pytest.raises(UserError, match="too many bytes in copies"):
        Swarm("Hopper-v5", walkers=20, max_epochs=3).run()
