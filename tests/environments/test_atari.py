import subprocess
import sys

import numpy as np
import pytest

from pipeline.environments.gymnasium_id import GymnasiumId
from pipeline.errors import UserError
from tests import studies


def test_without_ale_py_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "ale_py", None)
    monkeypatch.setattr("gymnasium.registry", {})
    with pytest.raises(UserError, match=r"pip install 'offtrace\[atari\]'"):
        GymnasiumId(id="ALE/MsPacman-v5").make()


@pytest.mark.parametrize(
    ("name", "frameskip", "stickiness", "mode"),
    [
        ("Breakout", 4, 0.25, None),
        ("Breakout", 1, 0.7, 0),
        ("Breakout", 4, 0.0, 0),
        ("Breakout", 1, 0.5, 8),
        ("Berzerk", 2, 0.5, 3),  # it plays frames during `reset`
    ],
)
def test_a_restored_game_goes_on_as_an_undisturbed_one(name, frameskip, stickiness, mode):
    pytest.importorskip("ale_py")
    from pipeline.swarm.sticky_actions import Game

    kwargs = dict(obs_type="ram", frameskip=frameskip, repeat_action_probability=stickiness)
    maker = GymnasiumId(id=f"ALE/{name}-v5", kwargs=kwargs | {"mode": mode})
    plain, game = maker.make(), Game(maker.make())
    plain.reset(seed=5)
    game.reset(seed=5)
    for action, *detour in np.random.default_rng(0).integers(4, size=(150, 3)).tolist():
        saved = game.clone_state()
        for other in detour:
            game.step(other)
        game.restore_state(saved)
        np.testing.assert_array_equal(game.step(action)[0], plain.step(action)[0])


@pytest.mark.slow
def test_python_exits_quietly_after_a_game():
    pytest.importorskip("ale_py")
    script = """
import gc
from pipeline.swarm import Swarm
swarm = Swarm({"name": "gymnasium", "id": "ALE/Pong-v5", "kwargs": {"obs_type": "ram"}}, walkers=2)
swarm.run(2)
gc.freeze()
"""
    done = subprocess.run(
        [sys.executable, "-c", script], env=studies.ENVIRONMENT, capture_output=True
    )
    assert done.returncode == 0 and b"nanobind" not in done.stderr, done.stderr
