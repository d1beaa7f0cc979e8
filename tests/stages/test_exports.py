"""experience.npy and policies/<learner>.npy"""

from pathlib import Path

import numpy as np
import pytest

import pipeline
from pipeline.stages.generate import export as export_experience
from pipeline.stages.learn import export as export_policies
from tests import studies
from tests.studies import ACE, TILES, execute, small, snakemake, write_config

EXPERIENCE, POLICIES = Path("results/study/experience.npy"), Path("results/study/policies/ace.npy")
MIXED = ACE | {
    "alpha_critic": [0.1, 900],
    "critic": ["tdrc", "etd"],
    "features": [TILES, TILES | {"tilings": 4}],
}


@pytest.mark.parametrize("changes", [{}, {"keep_policies": "best"}, {"search": "race"}], ids=str)
def test_the_arrays_hold_what_the_reader_gives(changes, monkeypatch):
    for module in (export_experience, export_policies):
        monkeypatch.setattr(
            module, "BUFFER_BYTES", 20_000 if module is export_experience else 70_000
        )
    config = write_config(small(learners={"ace": MIXED}, experience="energy_pumping", **changes))
    execute(config, EXPERIENCE), execute(config, POLICIES)
    study = pipeline.load("results/study")
    ace, experience, policies = study["ace"], np.load(EXPERIENCE, "r"), np.load(POLICIES, "r")
    assert experience.shape == (4, 600) and policies.shape == (16, 4)
    assert all((experience[run] == study.experience(run)).all() for run in range(4))
    assert (policies["ran"] == ace.ran).all() and ace.ran.all() == ("search" not in changes)
    assert (policies["diverged_at"] == ace.diverged_at).all() and (ace.diverged_at > 0).any()
    assert (policies["steps"] == ace.steps).all() and (policies["run"] == np.arange(4)).all()
    for name in ace.settings.dtype.names:
        np.testing.assert_array_equal(policies[name][:, 3], ace.settings[name])
    for cell in np.ndindex(policies.shape):
        expected = np.full((4, 3, 201), np.nan)
        if ace.ran[cell]:
            weights = ace.weights(*cell)
            expected[..., : weights.shape[-1]] = weights
        np.testing.assert_array_equal(policies[cell]["weights"], expected)
    assert execute(config, EXPERIENCE) == [] == execute(config, POLICIES)


def test_an_array_stays_while_it_is_current_and_no_longer():
    snakemake(EXPERIENCE, POLICIES, "--configfile", write_config(small()))
    times = [path.stat().st_mtime_ns for path in (EXPERIENCE, POLICIES)]
    studies.run(small(evaluation={"episodes": 2}))
    assert times == [path.stat().st_mtime_ns for path in (EXPERIENCE, POLICIES)]
    studies.run(small(learners={"ace": ACE | {"alpha_actor": 0.1}}))
    assert EXPERIENCE.exists() and not POLICIES.exists()
    snakemake(EXPERIENCE, POLICIES, "--configfile", write_config(small(runs=3)))
    assert np.load(EXPERIENCE).shape == (3, 600) and np.load(POLICIES).shape == (2, 3)


def test_an_array_too_large_for_the_disk_is_refused_before_any_work():
    sweep = {"powers_of_two": [-60, 0]}
    section = small(
        learners={"ace": ACE | {"alpha_actor": sweep, "alpha_critic": sweep}},
        features=TILES | {"tiles": [100, 100]}, runs=200, checkpoint_every=10, keep_policies="best",
    )  # fmt: skip
    output = snakemake(POLICIES, "--configfile", write_config(section), status=1)
    assert "The arrays that you asked for take" in output and not studies.shard_stamps()


def test_online_learners_have_no_array_of_experience():
    learners = {"q": {"name": "q_learning", "gamma": 1, "alpha": 0.1}}
    config = write_config(small(experience="online", learners=learners))
    assert "online learners share none" in snakemake(EXPERIENCE, "--configfile", config, status=1)
