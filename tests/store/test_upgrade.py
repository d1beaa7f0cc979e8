"""An upgrade computes results again, and the earlier ones stay until their owner agrees."""

import json
import shutil
from argparse import Namespace
from pathlib import Path

import numpy as np
import pytest

import pipeline
from pipeline.cli import clean
from pipeline.environments import mountain_car
from pipeline.errors import UserError
from tests import studies
from tests.studies import execute, small, write_config


def cleaned(capsys, yes=False):
    clean.main(Namespace(config="grid.yaml", dry_run=False, yes=yes))
    return capsys.readouterr().out


def archives():
    return sorted(Path("results").glob("*/superseded/before-upgrade-*"))


def test_results_of_the_first_release_outlive_a_run_and_a_clean(capsys):
    shutil.unpack_archive(Path(__file__).with_name("format_1.tar.xz"), "results", filter="data")
    expected = np.load("results/replay/expected.npz")["returns"]
    (index := Path("results/index.html")).write_text(page := "<title>Experiments</title>")
    with pytest.raises(UserError, match="index.html is in the way: offtrace did not write it"):
        studies.run(small(), name="replay")
    assert index.read_text() == page and not archives()
    index.unlink()
    studies.run(small(), name="replay")
    (archive,) = archives()
    said = cleaned(capsys)
    assert f'pipeline.load("{archive}")' in said and "damaged" not in said
    np.testing.assert_array_equal(pipeline.load(archive)["ace"].returns("episodic"), expected)
    (archive / "notes.txt").write_text("mine")
    cleaned(capsys, yes=True)
    assert [path.name for path in archive.rglob("*")] == ["notes.txt"]
    assert execute("grid.yaml") == []


@pytest.mark.parametrize("vary", [None, {"steps": [500, 600]}])
def test_other_built_in_code_archives_and_an_edit_of_the_config_does_not(vary, capsys):
    def returns(path):
        study = pipeline.load(path)
        return (next(iter(study.values())) if vary else study)["ace"].returns("episodic")

    execute(write_config(small(runs=1, vary=vary)))
    execute(write_config(small(runs=2, vary=vary), seed=2))
    before = np.array(returns("results/study"))
    assert not archives()
    for path in Path("results").rglob("manifest.json"):
        manifest = json.loads(path.read_text())
        manifest["provenance"]["components"][mountain_car.MountainCar.__name__] = "older"
        path.write_text(json.dumps(manifest))
    execute(write_config(small(runs=3, vary=vary), seed=3))
    cleaned(capsys)
    (archive,) = archives()
    np.testing.assert_array_equal(returns(archive), before)
    cleaned(capsys, yes=True)
    assert not archives()
