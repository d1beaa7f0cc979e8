"""An agent that runs a command-line program, unmodified, and reads the CSV file that it writes."""

import subprocess
import sys
from pathlib import Path

import numpy as np

from pipeline.plugin import Agent, Positive

SCRIPT = Path(__file__).with_name("tabular_q.py")


class Script(Agent):
    name = "script"
    alpha: Positive = 0.5

    def learn(self, env, seed, checkpoints):
        out = self.folder / "episodes.csv"
        flags = {"env": env.spec.id, "steps": checkpoints[-1], "lr": self.alpha, "seed": seed}
        arguments = [f"--{key}={value}" for key, value in flags.items()]
        subprocess.run([sys.executable, SCRIPT, *arguments, f"--out={out}"], check=True)
        ends, returns = np.loadtxt(out, delimiter=",", skiprows=1, ndmin=2).T
        value, before = 0.0, 0
        for step in checkpoints:
            recent = returns[(before < ends) & (ends <= step)]
            value, before = recent.mean() if len(recent) else value, step
            yield {"training_return": value}
