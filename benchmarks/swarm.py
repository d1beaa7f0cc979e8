"""The swarm's speed. `python -m benchmarks.swarm` also plays Ms. Pac-Man in full, for five seeds."""

import importlib.util
import statistics
import time
from typing import Any

import gymnasium

from benchmarks.measuring import Row, fastest
from pipeline.swarm import Swarm

PAC_MAN = {"name": "gymnasium", "id": "ALE/MsPacman-v5", "kwargs": {"obs_type": "ram"}}
DT = {"mean": 5, "deviation": 2, "low": 3, "high": 100}


class TimedEmulator:
    """Counts the time spent emulating the walkers' frames. Saving and restoring are not counted."""

    def __init__(self, ale: Any) -> None:
        self.ale, self.seconds = ale, 0.0

    def act(self, *action: Any) -> int:
        began = time.process_time()
        reward = self.ale.act(*action)
        self.seconds += time.process_time() - began
        return reward

    def __getattr__(self, name: str) -> Any:
        setattr(self, name, getattr(self.ale, name))
        return getattr(self, name)


def cart_pole() -> Row:
    """Whole searches, from checking the parameters to the rows."""

    def plan() -> int:
        steps = 0
        for seed in range(30):
            swarm = Swarm({"name": "cart_pole", "time_limit": 500}, seed, walkers=50).run()
            swarm.experience()
            steps += swarm.summary["walker_steps"]
        return steps

    def bare() -> int:
        game = gymnasium.make("CartPole-v1")
        game.reset(seed=0)
        for t in range(20_000):
            if any(game.step(t % 2)[2:4]):
                game.reset()
        return 20_000

    ours, theirs = (steps / seconds for seconds, steps in map(fastest, (plan, bare)))
    return Row("Swarm on cart_pole, 50 walkers", "walker-steps", ours, theirs, "bare env.step loop")


def pac_man(seed: int, epochs: int) -> tuple[Row, float]:
    """Also returns the score."""
    swarm = Swarm(PAC_MAN, seed, walkers=67, max_epochs=epochs, reward_scale=2, dt=DT).run(1)
    core = swarm.planner.simulator.environment.inner.unwrapped
    emulator = core.ale = TimedEmulator(core.ale)
    before = swarm.summary["walker_steps"]
    seconds, _ = fastest(swarm.run, repeats=1)
    steps = swarm.summary["walker_steps"] - before
    rates = steps / seconds, steps / emulator.seconds
    row = Row("Swarm on Ms. Pac-Man RAM", "walker-steps", *rates, "the emulator's own time")
    return row, swarm.experience()["reward"].sum()


def measure() -> list[Row]:
    return [cart_pole(), *([pac_man(0, 60)[0]] if importlib.util.find_spec("ale_py") else [])]


if __name__ == "__main__":
    scores = []
    for seed in range(5):
        row, score = pac_man(seed, 500)
        scores.append(score)
        share = row.ours / row.baseline
        print(
            f"seed {seed}: score {score:,.0f}, {row.ours:,.0f} steps/s, {share:.1%} in the emulator"
        )
    print(f"median score {statistics.median(scores):,.0f}")
