"""Opt in with: tests/cluster/with_slurm.sh .venv/bin/pytest -m slow tests/cluster"""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import pipeline
from tests import studies
from tests.studies import ACE, small


def slurm(*arguments):
    return subprocess.run(arguments, capture_output=True, text=True).stdout


@pytest.fixture(autouse=True)
def test_cluster():
    config = shutil.which("scontrol") and slurm("scontrol", "show", "config")
    if not re.search(r"ClusterName += offtrace", config or ""):
        pytest.skip("needs the test cluster of with_slurm.sh")


@pytest.mark.slow
def test_the_cluster_enforces_memory():
    hog = f"{sys.executable} -c 'import time; held = bytearray(b\"x\") * 2**28; time.sleep(20)'"
    assert "memory limit" in subprocess.getoutput(f"srun --mem=100M {hog}")


@pytest.mark.slow
def test_a_cluster_gives_the_local_results_whatever_happens_to_the_config():
    section = small(
        runs=12,  # enough that learning is split between jobs
        steps=100_000,
        checkpoint_every=20_000,
        evaluation={"objectives": ["episodic", "excursions"], "episodes": 3, "max_steps": 200},
        learners={"ace": ACE | {"lambda": [n / 250 for n in range(200)]}},
    )
    local = studies.run(section, results="local")
    studies.offtrace("init", ".")
    config = studies.write_config(section)
    no_database = "--slurm-no-account", "--slurm-status-command", "squeue"
    process = studies.command(
        "all", "results/study/policies/ace.npy", "--profile", "profiles/slurm", "--cores", 64,
        *no_database, "--configfile", config,
    )  # fmt: skip
    for line in process.stdout:
        if "submitted" in line:
            break
    Path(config).write_text("half: [an edit")
    output = process.stdout.read()
    assert process.wait() == 0, output

    studies.assert_same_results(pipeline.load("results/study"), local)
    assert Path("results/study/report/index.html").exists()
    assert np.load("results/study/policies/ace.npy", mmap_mode="r").shape == (400, 12)
    jobs = slurm("squeue", "--noheader", "--states=all", "--format=%T %C %m %l").splitlines()
    jobs = [job for job in jobs if " 100M " not in job]
    assert len(jobs) >= 5
    assert all(re.fullmatch(r"COMPLETED 1 \d+M \d\d:00", job) for job in jobs), jobs
