"""What an edit costs, and that no edit leaves a stale number."""

import copy
import random
import shutil
from pathlib import Path

import numpy as np
import pytest

import pipeline
from tests import studies
from tests.studies import ACE, cells_computed, execute, shard_stamps, small, write_config


def cost(section, name="study"):
    """The cells that were learned and evaluated."""
    jobs = execute(write_config(section, name))
    return cells_computed(jobs, "learn"), cells_computed(jobs, "evaluate")


def test_only_new_cells_are_computed():
    assert cost(small()) == (8, 8)
    assert execute(write_config(small())) == []
    wider = {"ace": ACE | {"alpha_actor": [0.01, 0.05, 0.1]}}
    assert cost(small(learners=wider)) == (4, 4)
    assert cost(small(learners=wider, runs=5)) == (3, 3)
    assert cost(small(learners=wider | {"other": ACE | {"eta": 0}}, runs=5)) == (10, 10)
    assert cost(small(evaluation={"episodes": 2})) == (0, 8)


def test_reordering_relabelling_shrinking_reverting_and_moving_compute_nothing():
    first = studies.run(small())
    before, returns = shard_stamps(), first["ace"].returns("episodic")
    reordered = dict(reversed((ACE | {"alpha_actor": [0.1, 0.01], "eta": 1.0}).items()))
    assert cost(small(learners={"ace": reordered})) == (0, 0)
    np.testing.assert_array_equal(
        pipeline.load("results/study")["ace"].returns("episodic"), returns[::-1]
    )
    assert cost(small(learners={"new": ACE})) == (0, 0)
    assert cost(small(learners={"ace": ACE | {"alpha_actor": 0.1}}, runs=2)) == (0, 0)
    assert cost(small(), name="renamed") == (0, 0)
    shutil.rmtree(".snakemake")
    assert cost(small()) == (0, 0)
    assert shard_stamps().keys() == before.keys()
    shutil.copytree("results", "copy")
    assert execute(write_config(small(), results="copy")) == []
    shutil.rmtree("results")
    np.testing.assert_array_equal(pipeline.load("copy/study")["ace"].returns("episodic"), returns)


def test_an_edited_log_redoes_its_run_alone():
    rows = studies.train(
        "mountain_car", ACE, features=studies.TILES, experience="uniform", steps=300, runs=2
    )
    logs = [studies.write_log(rows.experience(0, run), f"{run}.csv")["files"][0] for run in (0, 1)]
    section = small(experience={"name": "log", "files": logs}, runs=None, steps=None)
    old = studies.run(section)["ace"]
    edited = rows.experience(0, 1).copy()
    edited["reward"] = -2
    studies.write_log(edited, "1.csv")
    assert cost(section) == (2, 2)
    new = pipeline.load("results/study")["ace"]
    assert (new.weights(0, 0) == old.weights(0, 0)).all() and (
        new.weights(0, 1) != old.weights(0, 1)
    ).any()


def edit(section, rng):
    section = copy.deepcopy(section)
    label = rng.choice(list(section["learners"]))
    learner, kind = section["learners"][label], rng.randrange(9)
    if kind < 3:
        key = ["alpha_actor", "alpha_critic", "lambda"][kind]
        learner[key] = rng.sample([0, 0.01, 0.1, 0.5, 1] + [500] * (kind == 1), rng.randint(1, 3))
    elif kind == 3:
        section["learners"][rng.choice("abc")] = section["learners"].pop(label)
    elif kind == 4:
        section["learners"][rng.choice("abc")] = learner | {"critic": rng.choice(["tdrc", "etd"])}
    elif kind == 5:
        section["runs"] = rng.randint(2, 5)
    elif kind == 6:
        objectives = rng.sample(["episodic", "excursions"], rng.randint(1, 2))
        section["evaluation"] |= {"objectives": objectives, "episodes": rng.choice([3, 12])}
    elif kind == 7:
        section |= rng.choice([{"steps": 400}, {"steps": 600}, {"checkpoint_every": 40}])
    else:
        section |= {
            "keep_policies": rng.choice(["all", "best"]),
            "search": rng.choice(["grid", "race"]),
        }
    return section


@pytest.mark.parametrize("seed", [0, 1, 2])
@pytest.mark.slow_except("0")
def test_after_random_edits_results_equal_a_run_from_scratch(seed):
    rng, history = random.Random(seed), [small(experience="energy_pumping")]
    for _ in range(14):
        history.append(edit(history[-1], rng) if rng.random() < 0.85 else rng.choice(history))
        if rng.random() < 0.3:
            execute(write_config(history[-1]), rng.choice(["generate", "learn"]))
        grown, fresh = studies.run(history[-1]), studies.run(history[-1], results="fresh")
        studies.assert_same_results(grown, fresh)
        assert grown.summary().equals(fresh.summary())
        assert {path.stem for path in Path("results/study/performance").iterdir()} == set(grown)
        assert execute(write_config(history[-1])) == []
        shutil.rmtree("fresh")


def test_an_edit_to_the_code_redoes_what_depends_on_it(tmp_path):
    copied = tmp_path / "code"
    for name in ("pipeline", "rules", "profiles"):
        shutil.copytree(
            studies.ROOT / name, copied / name, ignore=shutil.ignore_patterns("__pycache__")
        )
    shutil.copy(studies.ROOT / "Snakefile", copied)
    write_config(small(learners={"etd": ACE | {"critic": "etd"}, "tdrc": ACE}), path="other.yaml")

    def snakemake(*arguments):
        return studies.snakemake(*arguments, "--configfile", "other.yaml", root=copied)

    def change(name, old, new):
        source = (copied / "pipeline" / name).read_text()
        assert old in source
        (copied / "pipeline" / name).write_text(source.replace(old, new, 1))

    snakemake()
    old, before = pipeline.load("results/study"), shard_stamps()
    change("report/templates/base.html", "<body>", "<body>edited")
    snakemake()
    assert (
        shard_stamps() == before and "edited" in Path("results/study/report/index.html").read_text()
    )

    change("learners/critics/etd.py", "self.alpha * delta", "2 * self.alpha * delta")
    snakemake("learn")
    assert {path.parent.name for key, path in shard_stamps().items() if key not in before} == {
        "etd"
    }
    assert not Path("results/study/report").exists()
    doubled = studies.run(
        small(learners={"etd": ACE | {"critic": "etd", "alpha_critic": 0.2}}), results="r"
    )
    new = pipeline.load("results/study")["etd"].weights(1, 0)
    assert (new == doubled["etd"].weights(1, 0)).all() and (new != old["etd"].weights(1, 0)).any()

    change("kernels/trace.py", "FOLD_EVERY = ", "FOLD_EVERY = 1 + ")
    before = shard_stamps(kinds=["policies"])
    snakemake("learn")
    redone = {
        path.parent.name
        for key, path in shard_stamps(kinds=["policies"]).items()
        if key not in before
    }
    assert redone == {"etd", "tdrc"}
