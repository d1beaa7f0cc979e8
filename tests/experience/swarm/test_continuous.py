"""The swarm with a box of actions."""

import gymnasium
import numpy as np
import pytest
from scipy import stats

from pipeline.experience import continuity
from pipeline.experience.swarm.proposals import BoxProposal
from pipeline.kernels.compiled import interpreted
from pipeline.spaces import Space
from pipeline.swarm import Swarm
from tests import studies
from tests.experience.swarm.test_copies import Drift, registered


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
def test_the_pendulum_is_swung_up_and_its_rows_follow_gymnasium():
    section = studies.small(
        environment="pendulum", experience={"name": "swarm", "dt": 2}, runs=1, steps=2000,
        learners={"cloning": {"name": "cloning"}},
    )  # fmt: skip
    pytest.importorskip("equinox")
    rows = studies.run(section, "generate").experience(0)
    assert np.median(rows["reward"].reshape(10, 200).sum(axis=1)) > -400
    game = gymnasium.make("Pendulum-v1").unwrapped
    for row in rows:
        cos, sin, speed = row["observation"]
        game.state = np.arctan2(sin, cos), speed
        seen, reward, *_ = game.step(row["action"])
        np.testing.assert_allclose(
            [*seen, reward], [*row["next_observation"], row["reward"]], atol=1e-6
        )
