"""An agent's cells in `pipeline.run`, which trains them in other processes."""

import importlib
import os
import signal
import sys
import threading
import time
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest
from IPython.core.compilerop import CachingCompiler

import pipeline
from pipeline.core.workers import Worker
from pipeline.errors import UserError
from tests.studies import train

CALL = Worker.call
"""As it is before conftest.py has workers' calls made in this process."""
SIZES = {"steps": 20, "checkpoint_every": 10, "evaluation": {"episodes": 2, "max_steps": 20}}
AGENT = """
from __future__ import annotations

import os, pickle, time
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium.utils import EzPickle

from pipeline.plugin import Agent, Positive

SCALE = np.array([1.0])


class Model:
    def __call__(self, observation):
        return np.random.randint(2)


class Walk(gymnasium.Env, EzPickle):
    observation_space, action_space = gymnasium.spaces.Discrete(2), gymnasium.spaces.Discrete(2)

    def __init__(self, pay=1.0):
        EzPickle.__init__(self, pay)
        self.pay = pay

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 1, self.pay * (action + self.np_random.random()), False, False, {}


class Sent(Agent):
    name = "sent"
    alpha: Positive = 1.0

    def learn(self, env, seed, checkpoints):
        (self.folder / "model").write_bytes(pickle.dumps(Model()))
        (self.folder / "process").write_text(str(os.getpid()))
        if self.alpha == 13:
            raise ValueError("no good")
        if self.alpha == 14:
            os.abort()
        if self.alpha == 15:
            time.sleep(60 * Path("second").exists())
            Path("second").touch()
        env.reset()
        for step in checkpoints:
            if self.experience is not None:
                yield {"episodic": self.experience["reward"][:step].sum() * SCALE[0] * self.alpha}
                continue
            for _ in range(10 * bool(step)):
                env.step(0)
            yield Model()
"""


@pytest.fixture
def notebook(monkeypatch, forget_plugins):
    """The names of a notebook whose one cell has defined an agent."""
    monkeypatch.setattr(Worker, "call", CALL)
    monkeypatch.setitem(sys.modules, "__main__", main := ModuleType("__main__"))
    exec(compile(AGENT, CachingCompiler().cache(AGENT), "exec"), vars(main))
    return main


def processes(runs):
    cells = np.ndindex(len(runs.settings), len(runs))
    return {int((runs.folder(*cell) / "process").read_text()) for cell in cells}


def test_a_notebooks_agent_and_environment_give_the_same_bits_in_other_processes(notebook):
    env = notebook.Walk()
    env.pay = 3.0
    arguments = (
        {"name": "gymnasium", "id": env, "time_limit": 50},
        {"name": "sent", "alpha": [1, 2]},
    )
    here = train(*arguments, runs=2, debug=True, **SIZES)
    there = train(*arguments, runs=2, cores=2, **SIZES)
    assert processes(here) == {os.getpid()} and len(processes(there) - {os.getpid()}) == 2
    np.testing.assert_array_equal(there.returns(), here.returns())
    assert len(np.unique(there.returns())) == 12 and there.returns().min() > 40
    assert not there.interrupted and not there.failures


def test_conditions_share_a_worker_and_a_failure_costs_only_its_cell(notebook, monkeypatch):
    gymnasium = notebook.gymnasium
    spec = gymnasium.envs.registration.EnvSpec("Walk-v0", "__main__:Walk", max_episode_steps=9)
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    notebook.SCALE[0] = 5
    learner = {"name": "sent", "alpha": [1, 13, 2]}
    keys = SIZES | {"experience": "uniform", "vary": {"steps": [10, 20]}, "cores": 1}
    with pytest.raises(UserError, match="2 of 6 cells failed") as caught:
        train({"name": "gymnasium", "id": "Walk-v0"}, learner, **keys)
    line = AGENT.splitlines().index('            raise ValueError("no good")') + 1
    first, second = str(caught.value).split("steps=20")
    assert "run 0 of sent with alpha=13.0 failed: " in first
    assert f'line {line}: ValueError: no good\n    raise ValueError("no good")' in first
    assert "the same error as above" in second
    assert len(set.union(*map(processes, caught.value.runs.values()))) == 1
    runs = caught.value.runs.under(steps=20)
    total = 5 * runs.experience()["reward"].sum()
    np.testing.assert_array_equal(runs.returns()[:, 0, -1, 0], [total, np.nan, total * 2])
    assert list(runs.failures) == [(1, 0)] and (runs.diverged_at == -1).all()


def test_a_crash_costs_one_cell_and_ctrl_c_returns_the_finished_runs(notebook):
    def interrupt():
        while not Path("second").exists() and time.monotonic() < began + 50:
            time.sleep(0.05)
        time.sleep(0.5)
        os.kill(os.getpid(), signal.SIGINT)

    began, learner = time.monotonic(), {"name": "sent", "alpha": 15}
    keys = SIZES | {"experience": "uniform", "cores": 1}
    with pytest.raises(UserError, match="failed: its process ended with SIGABRT"):
        train("mountain_car", learner | {"alpha": 14}, **keys)
    threading.Thread(target=interrupt).start()
    runs = train("mountain_car", learner, runs=3, **keys)
    assert runs.interrupted and len(runs) == 1 and time.monotonic() < began + 55
    assert runs.returns()[0, 0, :, 0].tolist() == [0, -150, -300]
    with pytest.raises(ProcessLookupError):
        os.kill(*processes(runs), 0)


def test_what_another_process_would_lack_is_trained_here_with_a_warning(notebook):
    keys = SIZES | {"experience": "uniform"}
    Path("filed.py").write_text(AGENT.replace('"sent"', '"filed"'))
    pipeline.load_plugins("filed.py")
    sys.modules["offtrace_plugin_filed"].SCALE = [2.0]
    with pytest.warns(UserWarning, match="one by one in this process, since SCALE in filed.py"):
        assert train("mountain_car", {"name": "filed"}, **keys).returns()[0, 0, -1, 0] == -40
    notebook.SCALE = [3.0, threading.Lock()]
    with pytest.warns(UserWarning, match="cannot be pickled .*lock"):
        assert train("mountain_car", {"name": "sent"}, **keys).returns()[0, 0, -1, 0] == -60


def test_a_module_that_trains_as_it_is_imported_starts_no_workers(notebook, monkeypatch):
    keys = SIZES | {"experience": "uniform", "progress": False}
    call = f"import pipeline\nruns = pipeline.run('mountain_car', {{'name': 'eager'}}, **{keys})\n"
    Path("eager.py").write_text(AGENT.replace('"sent"', '"eager"') + call)
    monkeypatch.syspath_prepend(Path.cwd())
    with pytest.warns(UserWarning, match="importing eager would train them again"):
        runs = importlib.import_module("eager").runs
    del sys.modules["eager"]
    assert set(processes(runs)) == {os.getpid()}


def test_a_wrong_number_of_cores_is_refused():
    with pytest.raises(UserError, match="^cores: "):
        train("mountain_car", {"name": "q_learning"}, steps=10, cores=0)
