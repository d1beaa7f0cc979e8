"""An experiment with `vary`, from the plan to its report and `offtrace clean`."""

import contextlib
import json
import re
from argparse import Namespace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pipeline
from pipeline import plots
from pipeline.cli import clean
from pipeline.config.reading import read_config
from pipeline.errors import UserError
from pipeline.grid.plan import Plan
from tests import studies
from tests.report.cases import Page, drawn

KEY = "environment.time_limit"


def section(*limits, **keys):
    return studies.small(vary={KEY: list(limits)}, **keys)


def plain(limit):
    return studies.small(environment={"name": "mountain_car", "time_limit": limit})


def learned(written, stage="evaluate"):
    return studies.cells_computed(studies.execute(studies.write_config(written), stage), "learn")


@pytest.fixture(scope="module")
def varied(tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("varied")):
        return studies.run(section(150, 40, evaluation={"episodes": 3}), "aggregate")


def test_the_summary_has_each_conditions_own_choice(varied):
    table = pd.read_csv(varied.path / "report/summary.csv", converters={"estimate": float})
    assert table.columns[0] == KEY and table[KEY].tolist() == [150, 40]
    for limit, row in zip([150, 40], table.itertuples(), strict=True):
        alone = studies.run(plain(limit) | {"evaluation": {"episodes": 3}}, name=f"at{limit}")
        studies.assert_same_results(varied.under(time_limit=limit), alone)
        assert (row.setting, row.estimate) == tuple(alone.summary().loc[0, ["setting", "estimate"]])


def test_arrays_tables_and_the_figure_have_the_condition_as_an_axis(varied):
    short = varied.under({KEY: 40})
    np.testing.assert_array_equal(varied.to_xarray().sel({KEY: 40}), short.to_xarray())
    frame = varied.to_dataframe()
    assert frame[frame[KEY] == 40]["episodic"].tolist() == short.to_dataframe()["episodic"].tolist()
    axes = drawn(plots.conditions, varied)
    (line,) = (line for line in axes.lines if line.get_alpha() is None)
    assert axes.get_xlabel() == KEY and line.get_xdata().tolist() == [40, 150]
    assert line.get_ydata().tolist() == varied.summary()["estimate"].tolist()[::-1]
    assert (varied.path / f"report/conditions-episodic-{KEY}.png").exists()


def test_the_page_names_the_chosen_values_and_holds_the_whole_config(varied):
    page = Page(varied.path / "report/index.html")
    chosen = varied.summary().set_index(KEY).loc[40, "alpha_actor"]
    assert f"(with alpha_actor {chosen}) under time_limit 40" in page.text.partition("Warnings")[0]
    assert all(link.startswith(("#", "data:")) for link in page.values("href"))
    assert "on mountain_car" in page.text and {"40", "150"} <= set(page.texts["td"])
    assert page.attached("summary.tex").decode().count("episodic, time") == 2
    Path("again.yaml").write_bytes(page.attached("grid.yaml"))
    again = read_config("again.yaml").experiments
    assert {name: one.config for name, one in again.items()} == {
        one.name: one.config for one in varied.values()
    }


def test_conditions_are_not_pooled_and_must_be_named(varied):
    index = (varied.path.parent / "index.html").read_text()
    assert "./study/report/index.html" in index and "Interquartile" not in index
    with pytest.raises(UserError, match="not independent"):
        plots.pool(list(varied.values()))
    with pytest.raises(KeyError, match=r"first take one condition, as with .under"):
        varied["ace"]
    with pytest.raises(UserError, match=r"has no environment.time_limit 7; it has \[150, 40\]"):
        varied.under(time_limit=7)


def test_a_finished_study_has_no_jobs_and_an_edit_retires_its_summary(varied, monkeypatch):
    monkeypatch.chdir(varied.path.parent.parent)
    assert not studies.execute("grid.yaml", "aggregate")
    written = section(40, 150, evaluation={"episodes": 3})
    jobs = Plan(studies.write_config(written, path="reordered.yaml")).schedule.jobs.values()
    assert [
        (job.rule, job.experiment) for job in jobs if not re.match("export|full", job.rule)
    ] == [
        ("publish", "study"),
        ("aggregate", "study"),
    ]


def test_growth_by_cells_and_cleaning_up():
    cells, root = 2 * 4, Path("results/study")
    assert learned(plain(40)) == cells
    assert learned(section(40, 60)) == cells
    assert not (root / "manifest.json").exists() and not (root / "performance/ace.npy").exists()
    assert learned(section(80, 60, 40.0)) == cells
    assert learned(section(60)) == 0 and list(pipeline.load(root)) == [f"{KEY}=60"]

    (note := root / f"{KEY}=80/notes.txt").write_text("mine")
    clean.main(Namespace(config="grid.yaml", dry_run=False, yes=False))
    assert note.exists() and not (root / f"{KEY}=40").exists()
    assert all(f"{KEY}=60" in path.parts for path in root.rglob("*.npy"))
    assert learned(section(60)) == 0 == learned(plain(60))
    assert pipeline.load(root).config["environment"]["time_limit"] == 60
    assert not (root / "conditions.json").exists()


def test_a_condition_from_an_earlier_config_is_not_shown():
    learned(section(40, 60))
    studies.write_config(section(40, 60, runs=2))
    studies.execute("grid.yaml", Path(f"results/study/{KEY}=40/performance/ace.npy"))
    study = pipeline.load("results/study")
    assert study.under(time_limit=40).runs == 2
    with pytest.raises(UserError, match="time_limit=60 is not computed yet"):
        study.summary()


def test_a_file_of_the_users_is_never_replaced():
    (path := Path("results/study/conditions.json")).parent.mkdir(parents=True)
    path.write_text(json.dumps({"conditions": "mine"}))
    with pytest.raises(UserError, match="conditions.json is in the way"):
        learned(section(40))


def test_in_memory(varied):
    keys = {k: v for k, v in section(150, 40).items() if k not in ("environment", "learners")}
    done = studies.train("mountain_car", studies.ACE, experience="uniform", seed=1, **keys)
    assert list(done) == list(varied) and not done.under(time_limit=40).interrupted
    stored = varied.under(time_limit=40)["ace"]
    np.testing.assert_array_equal(done.under(time_limit=40).weights(1, 2), stored.weights(1, 2))


@pytest.mark.slow
def test_snakemake_makes_the_summary_for_a_rule_of_the_users():
    studies.write_config(section(40, runs=2))
    Path("Snakefile").write_text(
        f"include: {str(studies.ROOT / 'Snakefile')!r}\n"
        "rule copy:\n  input: 'results/study/report/summary.csv'\n  output: 'copy.csv'\n"
        "  shell: 'cp {input} {output}'\n"
    )
    studies.snakemake("copy.csv", "--configfile", "grid.yaml")
    assert pd.read_csv("copy.csv")[KEY].tolist() == [40]
    studies.write_config(section(40, 60, runs=2))
    assert "copy" in studies.snakemake("copy.csv", "-n", "--configfile", "grid.yaml")
