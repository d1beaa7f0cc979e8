import numpy as np

from pipeline.environments.mountain_car import MountainCar
from pipeline.experience.transitions import Transitions, joined, row_dtype


def test_an_environment_says_how_its_actions_are_stored(monkeypatch):
    car = MountainCar.create({"name": "mountain_car", "time_limit": None})
    assert row_dtype(car)["action"] == np.int64
    monkeypatch.setattr(MountainCar, "action_dtype", ("<f8", (2,)))
    rows = np.zeros(1, row_dtype(car))
    rows["action"] = [0.5, -1.5]
    np.testing.assert_array_equal(Transitions(joined([rows, rows])).action, [[0.5, -1.5]] * 2)
