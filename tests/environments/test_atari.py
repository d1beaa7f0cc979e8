import sys

import numpy as np
import pytest

from pipeline.environments import atari
from pipeline.environments.gymnasium_id import GymnasiumId
from pipeline.errors import UserError


def test_without_ale_py_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "ale_py", None)
    monkeypatch.setattr("gymnasium.registry", {})
    with pytest.raises(UserError, match=r"pip install 'offtrace\[atari\]'"):
        GymnasiumId(id="ALE/MsPacman-v5").make()


@pytest.mark.parametrize(("frameskip", "stickiness"), [(4, 0.25), (1, 0.7), (4, 0.0)])
def test_a_restored_game_goes_on_as_an_undisturbed_one(frameskip, stickiness):
    pytest.importorskip("ale_py")
    kwargs = dict(obs_type="ram", frameskip=frameskip, repeat_action_probability=stickiness)
    maker = GymnasiumId(id="ALE/Breakout-v5", kwargs=kwargs)
    plain, game = maker.make(), atari.Game(maker.make())
    plain.reset(seed=5)
    game.reset(seed=5)
    for action, *detour in np.random.default_rng(0).integers(4, size=(150, 3)).tolist():
        saved = game.clone_state()
        for other in detour:
            game.step(other)
        game.restore_state(saved)
        np.testing.assert_array_equal(game.step(action)[0], plain.step(action)[0])
