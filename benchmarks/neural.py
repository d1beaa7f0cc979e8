"""A2C against a plain PyTorch loop of the same algorithm, on the 10 x 10 sandbox."""

import copy
import importlib.util
import itertools
import math
from typing import Any

import numpy as np

from benchmarks.measuring import Row, fastest
from pipeline.environments.base import Environment
from pipeline.learners.neural import A2c
from pipeline.notebook import training as notebook

SANDBOX = {"name": "sandbox", "rows": 10, "columns": 10, "time_limit": 100}
RUNS, EPISODES = 30, 5000


def ours(episodes: int) -> np.ndarray:
    """The episodes' lengths, (runs, episodes)."""
    runs = notebook.run(
        SANDBOX, {"name": "a2c"}, runs=RUNS, episodes=episodes, steps=500_000, progress=False
    )
    return np.array([runs.series(0, run)["episode_length"] for run in range(RUNS)])


def pytorch(episodes: int) -> np.ndarray:
    """One run with a2c's defaults. The environment is its plain methods, with no wrapper."""
    import torch
    from torch import nn

    def mlp(outputs: int) -> Any:
        layers = []
        for pair in itertools.pairwise([5, 64, 32, 16]):
            layers += [nn.Linear(*pair), nn.ReLU()]
            layers[-2].weight.data *= math.sqrt(6)
            layers[-2].bias.data.zero_()
        return nn.Sequential(*layers, nn.Linear(16, outputs))

    torch.set_num_threads(1)
    torch.manual_seed(0)
    environment, rng, lengths = Environment.create(SANDBOX), np.random.default_rng(0), []
    actor, critic = mlp(4), mlp(1)
    slow = copy.deepcopy(critic)
    optimiser = torch.optim.Adam([*actor.parameters(), *critic.parameters()], A2c.alpha)
    discounts = A2c.gamma ** np.arange(A2c.n_steps)
    for _ in range(episodes):
        state, terminated, actions, rewards = environment.start(rng), False, [], []
        seen = [2 * torch.tensor(environment.observe(state)) - 1]
        with torch.no_grad():
            while not terminated and len(actions) < environment.horizon:
                actions.append(torch.multinomial(actor(seen[-1]).softmax(0), 1).item())
                state, reward, terminated = environment.step(state, actions[-1], ())
                seen.append(2 * torch.tensor(environment.observe(state)) - 1)
                rewards.append(reward)
            observations, t = torch.stack(seen), torch.arange(len(actions))
            values = slow(observations)[:, 0]
            values[-1] *= not terminated
            k = (len(t) - t).clamp(max=A2c.n_steps)
            sums = np.convolve(rewards[::-1], discounts)[: len(t)][::-1].astype(np.float32)
            returns = torch.from_numpy(sums.copy()) + A2c.gamma**k * values[t + k]
        errors = returns - critic(observations[:-1])[:, 0]
        log_pi = actor(observations[:-1]).log_softmax(1)
        entropy = -(log_pi.exp() * log_pi).sum()
        loss = (errors**2 - errors.detach() * log_pi[t, actions]).sum()
        optimiser.zero_grad()
        (loss - A2c.entropy_bonus * entropy).backward()
        optimiser.step()
        with torch.no_grad():
            for behind, ahead in zip(slow.parameters(), critic.parameters(), strict=True):
                behind.lerp_(ahead, A2c.tau)
        lengths.append(len(actions))
    return np.array([lengths])


def timed(train: Any) -> tuple[float, np.ndarray]:
    """Episodes a second, after a short run has paid for importing and compiling."""
    train(2)
    seconds, lengths = fastest(lambda: train(EPISODES), repeats=1)
    return lengths.size / seconds, lengths


def measure() -> list[Row]:
    if not all(map(importlib.util.find_spec, ("torch", "equinox", "optax"))):
        return []
    rates = (timed(train)[0] for train in (ours, pytorch))
    return [Row(f"a2c on the sandbox, {RUNS} runs", "episodes", *rates, "a plain PyTorch loop")]
