"""What a report draws, what it keeps from the last one, and what it survives."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import matplotlib
import pytest

import pipeline
from pipeline import plots
from pipeline.report import drawing
from pipeline.report.figures import curves
from pipeline.report.figures.saving import Picture
from pipeline.results.components import Components
from pipeline.workflow.graph import FIGURES
from tests import studies
from tests.report.cases import PUDDLES, Page, drawn, legend

REPORT = Path("results/study/report")
REASON = drawing._reason
"""As it is before conftest.py replaces it."""
ONE = PUDDLES | {"learners": {"ace": studies.ACE}, "runs": 4}
PLUGIN = """
import os
from pipeline.environments.mountain_car import MountainCar
from pipeline.objectives.episodic import Episodic

class Mine(Episodic):
    name = "mine"

def draw(self, axes, state=None):
    if state is not None and "NO_SCREEN" in os.environ:
        os.abort()

MountainCar.draw = draw
"""


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.fixture
def saved(monkeypatch):
    """The stems of the figures that were drawn. Each file holds the figure's data, not its pixels."""
    stems = []

    def save(folder, stem, caption, draw, *given, formats):
        axes = drawn(draw, *given)
        shown = [(line.get_xydata().tolist(), line.get_color()) for line in axes.lines]
        shown += [one.get_array() for one in (*axes.images, *axes.collections)]
        for suffix in formats:
            (folder / f"{stem}.{suffix}").write_text(repr([shown, axes.texts]))
        stems.append(stem)
        return Picture(caption, [f"{stem}.{suffix}" for suffix in formats])

    monkeypatch.setattr(drawing, "save", save)
    return stems


def test_only_figures_whose_inputs_changed_are_drawn_and_none_is_stale(saved):
    scored = {"learning_curves-episodic", "cut_off-episodic", "sensitivity-episodic-alpha_actor"}
    both = ONE["evaluation"] | {"objectives": ["episodic", "excursions"]}
    section = ONE
    for change, expected in (
        ({}, {"coverage", *scored}),
        ({"runs": 6}, scored),
        ({"interval": "t"}, scored),
        ({"learners": {"renamed": studies.ACE}}, scored),
        ({"evaluation": both}, {stem.replace("episodic", "excursions") for stem in scored}),
        ({"evaluation": ONE["evaluation"]}, set()),
        ({"steps": 1000}, {"coverage", *scored}),
    ):
        times = {path.stem: path.stat().st_mtime_ns for path in REPORT.glob("*.png")}
        saved.clear()
        studies.run(section := section | change, "aggregate")
        assert set(saved) == expected, change
        kept = [path for path in REPORT.glob("*.png") if path.stem not in expected]
        assert all(path.stat().st_mtime_ns == times[path.stem] for path in kept)
        if "steps" in change or "evaluation" in change:
            shutil.rmtree("fresh", ignore_errors=True)
            studies.run(section, "aggregate", results="fresh")
            assert contents(REPORT) == contents("fresh/study/report")

    saved.clear()
    (REPORT / "coverage.png").unlink()
    studies.run(section, "aggregate")
    assert saved == ["coverage"]
    (REPORT / "summary.csv").unlink()
    with matplotlib.rc_context({"font.size": 5}):
        studies.run(section, "aggregate")
    assert set(saved[1:]) == {"coverage", *scored}


def test_a_failure_is_named_and_the_page_was_there_before_it(saved, monkeypatch, capfd):
    def broken(*_, **__):
        assert "still being drawn" in Page(REPORT / "index.html").text
        raise KeyError("no such thing")

    monkeypatch.setattr(drawing, "_reason", REASON)
    monkeypatch.setattr(curves, "cut_off", broken)
    monkeypatch.setattr(Components, "references", broken)
    studies.run(ONE, "aggregate")
    text, console = Page(REPORT / "index.html").text, capfd.readouterr().err
    for failure in ("“Episodes cut off” was not drawn", "There are no reference lines"):
        assert f"{failure}: KeyError: 'no such thing'" in text and failure in console
    assert "learning_curves-episodic" in saved and "still being drawn" not in text
    assert "snakemake full_report" in text and "snakemake full_report" in console


def test_the_report_of_finished_results_imports_no_compiler(puddles):
    shutil.copytree(puddles.path, "results/puddles")
    Path("results/puddles/report/sensitivity-episodic-alpha_actor.png").unlink()
    script = (
        "import sys; from tests import studies; from tests.report.cases import PUDDLES;"
        "studies.run(PUDDLES, 'aggregate', 'puddles'); assert 'numba' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], env=studies.ENVIRONMENT, check=True)
    assert contents("results/puddles/report").keys() >= {"sensitivity-episodic-alpha_actor.png"}


@pytest.mark.slow
def test_a_crash_costs_one_film_which_can_be_asked_for_again(monkeypatch):
    Path("plugin.py").write_text(PLUGIN)
    learners = {"ace": studies.ACE | {"alpha_actor": 0.1}}
    section = studies.small(runs=1, learners=learners)
    section["evaluation"]["objectives"] = ["mine"]
    config = "--configfile", studies.write_config(section, plugins=["plugin.py"])
    with monkeypatch.context() as patch:
        patch.setitem(studies.ENVIRONMENT, "NO_SCREEN", "1")
        output = studies.snakemake("full_report", *config)
    failure = "“A film of an episode” was not drawn: its process ended with SIGABRT"
    assert failure in output and failure in Page(REPORT / "index.html").text
    before = contents(REPORT)
    assert {"policy_map.pdf", "metric-rho.png"} <= before.keys() and "episode.gif" not in before

    studies.snakemake(REPORT / "episode.gif", *config)
    assert contents(REPORT).keys() - before.keys() == {"episode.gif"}
    assert "no figure expert.gif" in studies.snakemake(REPORT / "expert.gif", *config, status=1)

    # This process has not loaded the plugin.
    study = pipeline.load("results/study")
    assert legend(drawn(plots.learning_curves, study)) == ["ace", "behaviour (random), 1 run"]
    shutil.rmtree(REPORT)
    caption = plots.learning_curves(drawn(lambda axes: 0), pipeline.load("results/study"))
    assert "Reference lines need the study's plugins" in caption


@pytest.mark.slow
def test_snakemake_knows_the_name_of_every_figure(puddles, cliff):
    names = {name for study in (puddles, cliff) for name in study.manifest["report"]["files"]}
    others = {name for name in names if not re.fullmatch(FIGURES, name)}
    assert others == {
        "index.html",
        "findings.json",
        "summary.csv",
        "summary.tex",
        "comparisons.csv",
    }


@pytest.mark.slow
def test_mujoco_without_opengl_has_its_report(monkeypatch):
    pytest.importorskip("mujoco")
    if sys.platform != "linux":
        pytest.skip("only Linux can be without a screen")
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delitem(studies.ENVIRONMENT, name, raising=False)
    monkeypatch.setitem(studies.ENVIRONMENT, "MUJOCO_GL", "glfw")  # which needs a screen
    section = studies.small(
        environment={"name": "gymnasium", "id": "InvertedPendulum-v5"},
        features={"name": "identity"},
        runs=1,
        learners={"ace": studies.ACE | {"actor": "gaussian", "alpha_actor": 0.001}},
    )
    studies.snakemake("full_report", "--configfile", studies.write_config(section))
    text = Page(REPORT / "index.html").text
    assert "“A film of an episode” was not drawn" in text and not (REPORT / "episode.gif").exists()
    assert (REPORT / "policy_map.png").exists()
