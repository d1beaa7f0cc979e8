"""The swarm with a box of actions."""

import gymnasium
import numpy as np
import pytest
from scipy import stats

from pipeline.experience import continuity
from pipeline.kernels.compiled import interpreted
from pipeline.spaces import Space
from pipeline.swarm import Swarm
from pipeline.swarm.proposals import BoxProposal
from tests import studies
from tests.swarm.test_copies import Drift, registered


class Glide(Drift):
    action_space = gymnasium.spaces.Box(np.float32([-1, 3]), np.float32([1, 4]))

    def step(self, action):
        assert action in self.action_space
        return super().step(action[0] * action[1])


def test_proposals_follow_their_distributions_within_any_bounds():
    proposal = BoxProposal(Space((-2, 5, -np.inf, -np.inf), (1, np.inf, 3, np.inf)))
    draws = np.linspace(0.01, 0.99, 9)
    found = np.array([proposal.pick((), np.full(4, draw)) for draw in draws]).T
    tail = stats.expon.ppf(draws)
    expected = [stats.uniform(-2, 3).ppf(draws), 5 + tail, 3 - tail, stats.logistic.ppf(draws)]
    np.testing.assert_allclose(found, expected, atol=1e-12)
    assert np.isfinite(proposal.pick((), np.zeros(4))).all()


@pytest.mark.parametrize("workers", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_every_branch_replays_in_gymnasium(workers):
    with interpreted(workers == 1):
        swarm = Swarm(registered(Glide), walkers=8, max_epochs=8, dt=2, workers=workers).run()
        branches, best = continuity.episodes(swarm.experience("branches")), swarm.experience()
    assert len(branches) > 1
    for rows in branches:
        game = gymnasium.make("Glide-v0")
        game.reset(seed=swarm.summary["seed"])
        seen = [game.step(action)[0] for action in rows["action"].astype(np.float32)]
        np.testing.assert_array_equal(rows["next_observation"], seen)
    np.testing.assert_array_equal(swarm.notes["actions"], best["action"])


@pytest.mark.slow
def test_the_compiled_car_is_driven_to_its_goal_and_its_rows_follow_gymnasium():
    section = studies.small(
        environment="mountain_car_continuous", experience={"name": "swarm", "dt": 10}, runs=1,
        steps=3000, learners={"cloning": {"name": "cloning"}},
    )  # fmt: skip
    pytest.importorskip("equinox")
    study = studies.run(section, "generate")
    assert study.notes(0)[0]["searches"]["won"][:-1].all()
    rows, game = study.experience(0), gymnasium.make("MountainCarContinuous-v0").unwrapped
    assert rows["terminated"].sum() > 2
    for row in rows:
        game.state = row["observation"].copy()
        seen, reward, *_ = game.step(row["action"])
        expected = [*row["next_observation"], row["reward"]]
        np.testing.assert_allclose([*seen, reward], expected, atol=1e-6)
