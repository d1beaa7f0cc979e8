import os
import subprocess
import sys
import types
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import pipeline
from pipeline.errors import UserError
from pipeline.swarm import Swarm
from tests.studies import ROOT

pytestmark = pytest.mark.usefixtures("worlds")

PAC_MAN = {"name": "gymnasium", "id": "ALE/MsPacman-v5", "kwargs": {"obs_type": "ram"}}


def stairs(**kwargs):
    return {"name": "gymnasium", "id": "Stairs-v0", "kwargs": kwargs}


def assert_replays(game, seed, rows):
    observation, _ = game.reset(seed=seed)
    for row in rows:
        assert (row["observation"] == observation).all()
        observation, reward, terminated, _, _ = game.step(int(row["action"]))
        assert (row["next_observation"] == observation).all()
        assert (row["reward"], row["terminated"]) == (reward, terminated)


@pytest.mark.slow
def test_a_run_is_the_same_with_any_number_of_workers():
    source = Swarm(stairs(), walkers=11, dt={"mean": 2, "deviation": 1}).settings
    runs = []
    for source.workers in (1, 3):
        runs.append(
            [rows.tobytes() for rows in source.rows(0, 0, 300)] + [source.notes().tobytes()]
        )
    assert runs[0] == runs[1]

    source.workers = 1
    episodes = list(source.rows(0, 0, 300))
    searches = source.notes()[0]["searches"]
    assert len(episodes) > 10 and searches["won"].all()
    for rows, seed in zip(episodes, searches["seed"].tolist(), strict=True):
        assert_replays(gymnasium.make("Stairs-v0"), seed, rows)


def test_the_time_limit_counts_a_branch_and_not_all_steps():
    swarm = Swarm(stairs() | {"time_limit": 5}).run()
    assert swarm.experience()["truncated"].tolist() == [False] * 4 + [True]


def test_an_incomplete_saved_state_is_noticed():
    with pytest.raises(UserError, match="Stairs-v0 paid other rewards"):
        Swarm(stairs(fault="forgets")).run(5).experience()


def test_a_mask_of_the_wrong_shape_is_refused():
    with pytest.raises(UserError, match=r"shape \(3,\); it should be \(4,\)"):
        Swarm(stairs(fault="short mask"))


def test_an_error_in_a_worker_points_at_the_plugin():
    with pytest.raises(UserError, match=r"worlds.py, line \d+: ValueError: broken stair"):
        Swarm(stairs(fault=f"raises in children of {os.getpid()}"), workers=2).run()


def test_atari_branches_replay_with_sticky_actions():
    pytest.importorskip("ale_py")
    swarm = Swarm(PAC_MAN, walkers=6, max_epochs=40, dt=3, workers=2).run()
    rows = swarm.experience()
    assert rows["reward"].sum() > 0
    assert_replays(gymnasium.make(PAC_MAN["id"], obs_type="ram"), swarm.summary["seed"], rows)


@pytest.mark.slow
def test_ms_pac_man_beats_750():
    pytest.importorskip("ale_py")
    from benchmarks.swarm import pac_man

    assert np.median([pac_man(seed, 500)[1] for seed in range(5)]) > 750


def test_the_mathy_example_simplifies_its_problem():
    pytest.importorskip("mathy_envs")
    pipeline.load_plugins([ROOT / "examples/mathy_simplify.py"])
    problem = {"problem": "4x + 2y + 3x"}
    world = {"name": "gymnasium", "id": "Simplify-v0", "kwargs": problem}
    swarm = Swarm(world, walkers=32, max_epochs=100, reward_limit=0.5).run()
    game = gymnasium.make("Simplify-v0", render_mode="ansi", **problem)
    info = game.reset()[1]
    for action in swarm.experience()["action"].tolist():
        assert info["action_mask"][action]
        info = game.step(action)[-1]
    assert set(game.render().split("= ")[1].split(" + ")) == {"7x", "2y"}


def test_workers_get_an_environment_that_was_defined_in_a_notebook(monkeypatch, worlds):
    notebook = types.ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "__main__", notebook)
    source = Path(worlds).read_text().replace("Stairs-v0", "Own-v0").replace('name = "ledge"', "")
    exec(source, vars(notebook))
    alone, shared = (Swarm(stairs() | {"id": "Own-v0"}, workers=n).run() for n in (1, 2))
    assert alone.summary == shared.summary and shared.summary["won"]


def test_workers_do_not_outlive_a_killed_job(worlds):
    """The worker shares the job's output, which therefore ends only when both have gone."""
    job = f"""
import os, pipeline, pipeline.swarm
pipeline.load_plugins([{worlds!r}])
planner = pipeline.swarm.Swarm({stairs()!r}, workers=2).planner
planner.advance(2)
os.kill(os.getpid(), 9)
"""
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    done = subprocess.run(
        [sys.executable, "-c", job], env=environment, capture_output=True, timeout=300
    )
    assert done.returncode == -9, done.stderr
