"""Opt in with: tests/cluster/with_slurm.sh .venv/bin/pytest -m slow tests/cluster"""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

import pipeline
from tests import studies
from tests.studies import ACE, small


def slurm(*arguments):
    return subprocess.run(arguments, capture_output=True, text=True).stdout


@pytest.mark.slow
def test_a_cluster_gives_the_local_results_whatever_happens_to_the_config():
    if not shutil.which("scontrol") or not re.search(
        r"ClusterName += offtrace", slurm("scontrol", "show", "config")
    ):
        pytest.skip("needs the test cluster of with_slurm.sh")
    section = small(
        runs=12,  # enough that learning is split between jobs
        steps=100_000,
        checkpoint_every=20_000,
        learners={"ace": ACE | {"lambda": [n / 250 for n in range(200)]}},
    )
    local = studies.run(section, results="local")
    studies.offtrace("init", ".")
    config = studies.write_config(section)
    no_database = "--slurm-no-account", "--slurm-status-command", "squeue"
    process = studies.command(
        "--profile", "profiles/slurm", "--cores", 64, *no_database, "--configfile", config
    )
    for line in process.stdout:
        if "submitted" in line:
            break
    Path(config).write_text("half: [an edit")
    output = process.stdout.read()
    assert process.wait() == 0, output

    studies.assert_same_results(pipeline.load("results/study"), local)
    assert Path("results/study/report/index.html").exists()
    jobs = slurm("squeue", "--noheader", "--states=all", "--format=%T %C %m %l").splitlines()
    assert len(jobs) >= 5
    assert all(re.fullmatch(r"COMPLETED 1 \d+M \d\d:00", job) for job in jobs), jobs
