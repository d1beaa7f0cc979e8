"""Tabular Q-learning as a command-line program that knows nothing of offtrace.

It writes a CSV file with a row for each training episode.
"""

import argparse
import csv

import gymnasium
import numpy as np

parser = argparse.ArgumentParser()
parser.add_argument("--env", default="CliffWalking-v1")
parser.add_argument("--steps", type=int, default=10_000)
parser.add_argument("--lr", type=float, default=0.5)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--out", default="episodes.csv")
options = parser.parse_args()

env, rng = gymnasium.make(options.env, max_episode_steps=100), np.random.default_rng(options.seed)
q = np.zeros((env.observation_space.n, env.action_space.n))
with open(options.out, "w", newline="") as file:
    writer = csv.writer(file)
    writer.writerow(["step", "return"])
    (state, _), total = env.reset(seed=options.seed), 0.0
    for step in range(1, options.steps + 1):
        action = rng.integers(q.shape[1]) if rng.random() < 0.1 else q[state].argmax()
        after, reward, terminated, truncated, _ = env.step(action)
        target = reward + (not terminated) * q[after].max()
        q[state, action] += options.lr * (target - q[state, action])
        state, total = after, total + reward
        if terminated or truncated:
            writer.writerow([step, total])
            (state, _), total = env.reset(), 0.0
