"""offtrace overwrites, moves and deletes only what it can show that it wrote."""

import json
import os
import pty
import shutil
from pathlib import Path

import numpy as np
import pytest

import pipeline
from pipeline.errors import UserError
from pipeline.report import gallery
from pipeline.report.drawing import Drawing
from pipeline.store import checksums
from tests import studies
from tests.studies import ACE, execute, offtrace, shard_stamps, small, write_config


@pytest.fixture(autouse=True)
def one_figure(monkeypatch):
    def write(study, target):
        (target.folder / "coverage.png").write_text(f"a figure of {study.runs} runs")
        return []

    def plan(study):
        return {"": [Drawing("coverage", "Coverage", write, study.runs)]}

    monkeypatch.setattr(gallery, "plan", plan)


def put(path, text="mine"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    return Path(path)


@pytest.mark.parametrize(
    "name",
    [
        "index.html", "study", "study/manifest.json", "study/report", "study/report/summary.csv",
        "study/report/index.html", "study/performance/ace.npy", "study/superseded", "study/tables",
        "study/policies/ace", "study/experience",
    ],
)  # fmt: skip
def test_a_file_with_one_of_our_names_stops_the_run_before_any_work(name):
    mine = put(name, '{"format": 2}')
    with pytest.raises(UserError, match=f"^{name} is in the way"):
        studies.run(small(), "aggregate", results=".")
    assert mine.read_text() == '{"format": 2}' and not shard_stamps(".")


def test_a_file_with_the_name_of_a_figure_stops_the_report():
    mine = put("results/study/report/coverage.png")
    with pytest.raises(UserError, match="coverage.png is in the way"):
        studies.run(small(), "aggregate")
    assert list(mine.parent.iterdir()) == [mine] and mine.read_text() == "mine"
    mine.unlink()
    assert [job.rule for job in execute("grid.yaml", "aggregate")] == ["aggregate"]


@pytest.mark.parametrize(
    "name", ["index.html", "study/report/summary.csv", "study/report/coverage.png"]
)
def test_an_edited_report_file_is_the_users(name):
    studies.run(small(), "aggregate")
    edited = Path("results", name)
    put(edited, text := edited.read_text() + "my note")
    with pytest.raises(UserError, match=f"{name} is in the way: it has changed"):
        studies.run(small(runs=5), "aggregate")
    offtrace("clean", "--yes", "grid.yaml")
    assert edited.read_text() == text
    edited.rename(edited.with_stem("mine"))
    studies.run(small(runs=5), "aggregate")
    assert edited.exists() and edited.with_stem("mine").read_text() == text


def test_a_damaged_manifest_and_an_emptied_summary_are_written_again():
    studies.run(small(), "aggregate")
    before = {path: path.read_bytes() for path in Path("results/study/report").iterdir()}
    os.truncate("results/study/manifest.json", 100)
    os.truncate("results/study/report/summary.csv", 0)
    studies.run(small(), "aggregate")
    assert before == {path: path.read_bytes() for path in before}


@pytest.mark.parametrize("name", ["replay", "race"])
def test_a_folder_of_format_1_is_taken_over_and_cleaned_only_with_consent(name):
    shutil.unpack_archive(studies.ROOT / "tests/store/format_1.tar.xz", "results", filter="data")
    old = shard_stamps()
    studies.run(small(), "aggregate", name)
    assert "not on record" in offtrace("clean", "grid.yaml") and old.keys() <= shard_stamps().keys()
    offtrace("clean", "--yes", "grid.yaml")
    assert not any(path.exists() for path in old.values() if name in path.parts)
    assert Path("results", name, "expected.npz").exists()


def test_a_report_from_before_ledgers_is_replaced():
    studies.run(small(), "aggregate")
    for path in Path("results").rglob(".offtrace*"):
        path.unlink()
    with pytest.raises(UserError, match="results/index.html is in the way"):
        studies.run(small(runs=5), "aggregate")
    Path("results/index.html").unlink()  # unlike the report, it has no checksum in a manifest
    studies.run(small(runs=5), "aggregate")
    assert Path("results/study/report/coverage.png").read_text() == "a figure of 5 runs"


def test_clean_keeps_the_last_complete_results_unless_asked():
    studies.run(small(), "aggregate")
    complete = shard_stamps()
    studies.run(small(steps=500), "generate")
    assert "last complete results" in offtrace("clean", "grid.yaml")
    assert complete.keys() <= shard_stamps().keys()
    assert Path("results/study/superseded/report/summary.csv").exists()
    offtrace("clean", "--yes", "grid.yaml")
    assert len(shard_stamps()) == 4 and not Path("results/study/superseded").exists()


def test_clean_says_whose_work_it_is_and_asks():
    execute(write_config(small(steps=500), path="b.yaml"))
    theirs = shard_stamps()
    execute(write_config(small(steps=400), path="a.yaml"))
    execute(write_config(small(), path="a.yaml"))
    for answer in ("n", "y"):
        keyboard, terminal = pty.openpty()
        os.write(keyboard, f"{answer}\n".encode())
        output = offtrace("clean", "a.yaml", stdin=terminal)
        assert "12 files" in output and "the work of b.yaml" in output and "[y/N]" in output
        assert len(shard_stamps()) == (24 if answer == "n" else 12)
    assert not any(path.exists() for path in theirs.values())


def test_another_configs_results_do_not_stand_in_for_the_last_complete_ones():
    execute(write_config(small(steps=400), path="a.yaml"))
    execute(write_config(small(steps=500), path="b.yaml"))
    output = offtrace("clean", write_config(small(), path="a.yaml"))
    assert "last complete results" in output and len(shard_stamps()) == 24


def test_a_linked_report_stays_a_link():
    site = put("site/about.html").parent.absolute()
    Path("results/study").mkdir(parents=True)
    Path("results/study/report").symlink_to(site)
    for runs in (4, 5):
        studies.run(small(runs=runs), "aggregate")
        assert (site / "coverage.png").read_text() == f"a figure of {runs} runs"
    offtrace("clean", "grid.yaml")
    assert Path("results/study/report").is_symlink() and (site / "about.html").exists()


def test_a_linked_experiment_counts_once():
    studies.run(small(), "aggregate")
    Path("results/latest").symlink_to("study")
    put("results/app/manifest.json", "{}")
    studies.run(small(runs=5), "aggregate")
    index = Path("results/index.html").read_text()
    assert "./study/" in index and "latest" not in index and "No current" not in index
    put("grid.yaml", json.dumps({"experiments": {"study": small(), "latest": small()}}))
    with pytest.raises(UserError, match="latest is in the way: it leads to the folder of another"):
        execute("grid.yaml")


def test_clean_follows_no_link_into_another_study():
    studies.run(small(steps=500), results="theirs")
    studies.run(small())
    Path("results/study/policies/theirs").symlink_to(Path("theirs/study/policies/ace").absolute())
    before = shard_stamps("theirs")
    offtrace("clean", "--yes", "grid.yaml")
    assert shard_stamps("theirs") == before


def test_weights_that_are_learned_again_must_be_those_that_were_evaluated(monkeypatch):
    section = small(keep_policies="best", learners={"ace": ACE | {"alpha_critic": [0.1, 900]}})
    ace = studies.run(section)["ace"]
    dropped = next(n for n in range(4) if ace.arrays.stored_policy(n, 0) is None)
    assert ace.arrays.weights_checksum(dropped, 0) and ace.weights(dropped, 0).shape == (4, 3, 201)

    learner = ace.experiment.grids["ace"].variants[0].learner
    train = learner.train

    def on_another_processor(training):
        for block in train(training):
            yield block._replace(weights=np.nextafter(block.weights, 1))

    monkeypatch.setattr(learner, "train", on_another_processor)
    with pytest.raises(UserError, match="fail the checksum"):
        ace.weights(dropped, 0)
    objectives = section["evaluation"] | {"objectives": ["episodic", "excursions"]}
    for change in ({"keep_policies": "all"}, {"evaluation": objectives}):
        with pytest.raises(UserError, match="fail the checksum"):
            studies.run(section | change)
    shutil.rmtree("results/study/policies")
    with pytest.raises(UserError, match="fail the checksum"):
        studies.run(section)


def test_shards_without_a_checksum_of_weights_check_nothing():
    shutil.unpack_archive(studies.ROOT / "tests/store/format_1.tar.xz", filter="data")
    q = pipeline.load("race")["q"]
    dropped = [cell for cell in np.argwhere(q.ran) if q.arrays.stored_policy(*cell) is None]
    assert checksums.FIELD not in q.arrays.store.open(q.arrays.entry["evaluations"][0]).dtype.names
    assert dropped and not any(q.arrays.weights_checksum(*cell) for cell in dropped)
