"""Short paths through every dependency. `.ci/lowest` runs these on the lowest versions allowed."""

import importlib.util
from pathlib import Path

import pytest

import pipeline
from tests import studies

pytestmark = pytest.mark.slow


def test_a_study_runs_through_snakemake_to_its_report_and_opens():
    studies.snakemake("--configfile", config := studies.write_config(studies.small()))
    assert "ace" in Path("results/study/report/index.html").read_text("utf-8")
    study = pipeline.load("results/study")
    assert len(study.summary()) > 0 and study["ace"].to_xarray().sizes["run"] == 4
    assert "study" in studies.offtrace("plan", config)


def test_snakemake_takes_the_slurm_profile():
    if not importlib.util.find_spec("snakemake_executor_plugin_slurm"):
        pytest.skip("needs the extra `slurm`")
    options = "--profile", studies.ROOT / "profiles/slurm", "--slurm-no-account", "--dry-run"
    options += "--slurm-status-command", "squeue"
    assert "learn" in studies.snakemake(
        *options, "--configfile", studies.write_config(studies.small())
    )
