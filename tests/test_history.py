import json
from pathlib import Path

import numpy as np
import pytest

from pipeline.errors import UserError
from pipeline.history import History

EPISODE = {"observations": [0, 4], "actions": [1, 2], "rewards": [0, 3.0], "last_observation": 5}


def written(*episodes, **changes):
    content = {"seed": 7, "is_training": False, "episodes": episodes} | changes
    Path("history.json").write_text(json.dumps(content))
    return "history.json"


def test_a_file_comes_back_as_it_was():
    vectors = {
        "observations": [[0.1, 1]],
        "actions": [[1, 2]],
        "rewards": [1],
        "last_observation": [1 / 3, 2],
    }
    history = History.load(written(EPISODE, vectors))
    history.save("again.json")
    assert json.loads(Path("again.json").read_text()) == json.loads(
        Path("history.json").read_text()
    )
    found = {name: values.tolist() for name, values in history.series().items()}
    assert found == dict(episode_reward=[3, 1], episode_length=[2, 1], episode_mean_reward=[1.5, 1])


@pytest.mark.parametrize(
    ("episode", "message"),
    [
        (EPISODE | {"observations": [0, 4, 5]}, "episode 1 has 3 observations, 2 actions"),
        ({k: v for k, v in EPISODE.items() if k[0] != "l"}, "episode 1 last_observation"),
        (EPISODE | {"rewards": [0, "1"]}, "episode 1 rewards 1"),
        (EPISODE | {"rewards": [0, np.nan]}, "episode 1 rewards 1"),
        (EPISODE | {"observations": [0, [1, 2]]}, "episode 1: observations"),
        (EPISODE | {"actions": [0, None]}, "episode 1: actions"),
        (EPISODE | {"extra": 1}, "episode 1 extra"),
    ],
)
def test_a_bad_episode_is_named(episode, message):
    with pytest.raises(UserError, match=message):
        History.load(written(EPISODE, episode))


def test_other_files_are_refused():
    with pytest.raises(UserError, match="is_training"):
        History.load(written(is_training="yes"))
    with pytest.raises(UserError, match="cannot read"):
        History.load("missing.json")
    Path("cut.json").write_text('{"seed": 1, "epi')
    with pytest.raises(UserError, match="Invalid JSON"):
        History.load("cut.json")
