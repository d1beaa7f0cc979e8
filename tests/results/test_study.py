import contextlib

import nbformat
import numpy as np
import pandas as pd
import pytest
from nbclient import NotebookClient

import pipeline
from pipeline.errors import UserError
from pipeline.results import labelled
from tests import studies
from tests.report.cases import HOSTILE, PUDDLES
from tests.test_documentation import shrink


def test_a_setting_is_found_by_its_parameters(puddles):
    ace = puddles["swept"]
    assert ace.setting(alpha_actor=2**-11, alpha_critic=1e6, lambda_=0, tiles=[4, 4]) == 3
    assert ace.where(alpha_critic=0.1, critic="tdrc").tolist() == [0, 2]
    for parameters, message in [
        ({"alpha_critic": 0.1}, "also give alpha_actor$"),
        ({"alpha_critic": 0.2}, r"it has \[0.1, 1000000.0\]"),
        ({"alpha_critc": 0.1}, "Did you mean 'alpha_critic'"),
    ]:
        with pytest.raises(UserError, match=message):
            ace.setting(**parameters)


def test_xarray_names_the_axes(puddles):
    ace = puddles["swept"]
    array, returns = ace.to_xarray(), ace.returns("episodic")
    picked = array.sel(alpha_actor=2**-11, alpha_critic=0.1, step=1000)
    np.testing.assert_array_equal(picked.transpose("run", "episode"), returns[2, :, 1])
    grid = array.unstack("setting").sel(run=4, step=2000, alpha_critic=0.1).mean("episode")
    np.testing.assert_allclose(grid, returns[[0, 2], 4, 2].mean(axis=1))
    np.testing.assert_array_equal(ace.to_xarray(settings=[2]), returns[[2]])
    assert np.isnan(returns).any()
    np.testing.assert_array_equal(array, np.where(np.isnan(returns), -np.inf, returns))
    assert puddles[HOSTILE].to_xarray().reporting.all()
    means = puddles.to_xarray().sel(objective="episodic", step=slice(1, None)).mean(["run", "step"])
    np.testing.assert_allclose(means, puddles.summary()["mean"])


def test_the_data_frame_has_a_row_for_each_checkpoint(puddles):
    table, returns = puddles.to_dataframe(), puddles["swept"].returns("episodic")
    assert len(table) == 5 * 6 * 3
    row = table.query("alpha_actor > 0.0003 and alpha_critic == 0.1 and run == 4 and step == 1000")
    assert row["episodic"].item() == returns[2, 4, 1].mean() and row["reporting"].item()
    lost = (table["diverged_at"] >= 0) & (table["step"] >= table["diverged_at"])
    assert lost.any() and lost.equals(table["episodic"] == -np.inf)


@pytest.mark.parametrize("lower_is_better", [False, True])
def test_a_mean_over_the_data_frame_does_not_flatter_a_setting_that_diverged(lower_is_better):
    sign = -1 if lower_is_better else 1
    rows = [
        {"learner": "a", "alpha": alpha, "run": run, "step": step, "value": sign * alpha}
        | ({"value": np.nan} if (alpha, run, step) == (2, 3, 20) else {})
        for alpha in (1, 2)
        for run in range(4)
        for step in (10, 20)
    ]
    study = pipeline.curves(pd.DataFrame(rows), lower_is_better=lower_is_better)
    table = study.to_dataframe().query("step > 0")
    means = table.groupby("alpha")[study.store.objectives[0]].mean()
    assert means.tolist() == [sign, -sign * np.inf]


def test_too_large_a_table_is_refused(puddles, monkeypatch):
    monkeypatch.setattr(labelled, "MOST_BYTES", 1000)
    with pytest.raises(UserError, match="pass `settings=`"):
        puddles.to_dataframe()


def test_html_keeps_labels_as_text(puddles):
    for shown in (puddles._repr_html_(), puddles[HOSTILE]._repr_html_()):
        assert "&lt;img" in shown and "<img" not in shown and "<table" in shown


def test_a_checkpoint_plays_greedily_or_by_sampling(puddles):
    ace = puddles["swept"]
    for greedy in (True, False):
        rows = ace.play(2, 0, greedy=greedy, episodes=2, max_steps=40)
        chances = ace.policy(2, 0).probabilities(rows["observation"])
        assert (rows["action"] == chances.argmax(axis=1)).all() == greedy
        assert np.count_nonzero(rows["terminated"] | rows["truncated"]) == 2
    assert len(ace.film(2, 0, checkpoint=0, max_steps=4).frames) == 5


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    with contextlib.chdir(folder := tmp_path_factory.mktemp("project")):
        studies.execute(shrink(studies.ROOT / "config/grid.yaml", steps=3000))
    (folder / "notebooks").mkdir()
    return folder


@pytest.mark.parametrize("name", ["explore", "numpy_alone"])
def test_a_notebook_runs(name, project, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(studies.ROOT))
    notebook = nbformat.read(studies.ROOT / f"notebooks/{name}.ipynb", 4)
    NotebookClient(notebook, resources={"metadata": {"path": project / "notebooks"}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    if name == "explore":
        assert sum("image/png" in output.get("data", {}) for output in outputs) >= 3
        return
    source = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "code")
    imported = {line.split()[1] for line in source.splitlines() if "import " in line}
    assert imported == {"json", "pathlib", "numpy"}
    expected = studies.pipeline.load(project / "results/puddle_world").summary().iloc[0]
    figures = f"median score {expected['estimate']:.2f}, mean {expected['mean']:.2f}"
    assert any(figures in output.get("text", "") for output in outputs)


def test_settings_that_lack_a_parameter_keep_their_own_place():
    tiles = [studies.TILES, studies.TILES | {"tiles": [2, 2]}]
    sweep = {"name": ["ace", "q_learning"], "alpha": [0.1, 0.2], "features": tiles}
    learners = {"ace": studies.ACE | {"alpha_actor": 0.1} | sweep}
    ace = studies.run(PUDDLES | {"runs": 1, "steps": 50, "learners": learners})["ace"]
    assert ace.where(alpha=None, features="tile_coding").tolist() == [0, 1]
    assert ace.setting(name="ace", features={"tilings": 8, "tiles": (2, 2)}) == 1
    grid = ace.to_xarray().unstack("setting").sel(name="ace").isel(features=0, run=0)
    assert grid.sel(alpha=[0.1, 0.2]).isnull().all()
    np.testing.assert_array_equal(grid.isel(alpha=-1), ace.returns("episodic")[1, 0])


@pytest.mark.parametrize("wrong", ["..", "../puddle", "report", "manifest.json"])
def test_a_path_near_an_experiment_leads_to_it(wrong, puddles):
    with pytest.raises(UserError, match="open one of .*puddles$"):
        studies.pipeline.load((puddles.path / wrong).resolve())
