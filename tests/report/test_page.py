import json
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pytest

from pipeline import plots
from pipeline.config.reading import read_config
from pipeline.experiments.design import Design
from pipeline.report import attachments, gallery, overview, tables
from pipeline.report.attachments import Attachments
from pipeline.report.conclusion import conclusion
from pipeline.report.drawing import Figures
from pipeline.report.figures import maps, sensitivity, training
from pipeline.report.figures.style import amount
from pipeline.report.reproduce import recipe
from pipeline.results.warnings import edges
from pipeline.results.warnings import logs as log_warnings
from pipeline.stats import pooled
from tests import studies
from tests.report.cases import CLIFF, HOSTILE, PUDDLES, Page, drawn
from tests.stats.tables import Resampled, table_of


def test_the_page_stands_alone_and_keeps_labels_as_text(puddles):
    folder = puddles.path / "report"
    page = Page(folder / "index.html")
    assert all(source.startswith("data:image/") for source in page.values("src"))
    assert HOSTILE in page.texts["td"]
    ids = {f"#{name}" for name in page.values("id")}
    assert all(link in ids or link.startswith("data:") for link in page.values("href"))
    offered = {*page.values("download"), *(Path(link).name for link in page.values("data-beside"))}
    assert {path.name for path in folder.iterdir()} - offered == {"findings.json"}
    assert page.texts["h2"][:4] == ["Conclusion", "Warnings", "Contents", "Summary"]
    best = puddles.summary().sort_values("estimate").iloc[-1]
    opening = f"{best['learner']} has the best median score, {amount(best['estimate'])}"
    assert 0 < page.text.index(opening) < page.text.index("Summary")
    assert "start as the environment's own do" in page.text.partition("Warnings")[0]
    assert set(pd.read_csv(folder / "summary.csv")["experiment"]) == {"puddles"}


def test_the_conclusion_and_the_latex_table_name_the_chosen_values():
    scores = np.arange(12.0) - np.array([[50], [60], [70], [80]])
    study = Resampled({"q": table_of(np.stack([scores] * 2, axis=-1))})
    assert "Its chosen setting is alpha 2⁻⁴." in conclusion(study, "episodic")
    tables.write_latex(study, Path("summary.tex"))
    assert "alpha = $2^{-4}$" in Path("summary.tex").read_text()


def test_files_that_do_not_fit_are_left_out():
    files = Attachments(used=attachments.MOST_BYTES - 1000)
    for name, size in (("a.csv", 500), ("b.csv", 500), ("c.csv", 100)):
        files.add(name, bytes(size))
    assert list(files) == ["a.csv", "c.csv"] and sum(map(len, files.values())) <= 1000


def test_the_pages_config_is_the_experiment(puddles):
    Path("again.yaml").write_text(
        Page(puddles.path / "report/index.html").attached("grid.yaml").decode()
    )
    again = read_config("again.yaml").experiments["puddles"]
    assert again.inputs == puddles.experiment.inputs
    assert json.dumps(again.config) == json.dumps(puddles.config)


def test_the_comparison_uses_all_runs(puddles):
    (row,) = pd.read_csv(puddles.path / "report/comparisons.csv").to_dict("records")
    assert row["runs"] == 6 and row["tuned"]
    assert ("swept beats" in conclusion(puddles, "episodic")) == row["decided"]


@pytest.mark.parametrize(
    ("written", "advice"),
    [
        ({"powers_of_two": [-16, -14]}, "Widen it to {powers_of_two: [-16, -12]}."),
        ([1e-5, 2e-5, 4e-5], "Add 8e-05 and 0.00016."),
    ],
)
def test_a_trend_into_the_edge_gets_advice_in_the_configs_notation(written, advice):
    learners = {"ace": studies.ACE | {"alpha_actor": written}}
    study = studies.run(
        PUDDLES | {"runs": 20, "steps": 20_000, "checkpoint_every": 10_000, "learners": learners}
    )
    (warning,) = (text for text in study.warnings() if "alpha_actor" in text)
    assert "largest alpha_actor" in warning and warning.endswith(advice)
    Path("again.yaml").write_text(recipe([study]).config)
    assert read_config("again.yaml").experiments["study"].config == study.config


@pytest.mark.parametrize(
    ("values", "upwards", "more"),
    [
        ([2**-15, 2**-14, 2**-13], False, [2**-16, 2**-17]),
        ([0.001, 0.01, 0.1], True, [1, 10]),
        ([0.1, 0.2, 0.3], True, [0.4, 0.5]),
        ([0.0, 0.5, 0.75, 0.875], True, [0.9375, 0.96875]),
        ([0.5, 0.75], False, [0.25, 0]),
        ([0.0, 0.5], True, [1, 1.5]),
        ([16, 32], True, [64, 128]),
    ],
)
def test_further_values_follow_the_grids_pattern(values, upwards, more):
    assert edges.beyond(values, upwards) == more


@pytest.mark.parametrize(
    ("means", "answer"),
    [
        ([-90, -50, -90], "Yes, as far as"),
        (
            [-50.2, -50.1, -50],
            "Perhaps not. 1 of 1 chosen setting lies on its edge: q at the largest",
        ),
        ([-90, -70, -50], "No; the warnings say what to add. 1 of 1"),
    ],
)
def test_whether_the_grid_is_wide_enough_is_answered_either_way(means, answer):
    scores = np.array(means)[:, None] + np.arange(12.0)
    study = Resampled({"q": table_of(np.stack([scores] * 2, axis=-1))})
    assert edges.breadth(study.analyses()).startswith(answer)


def test_no_value_is_suggested_past_a_parameters_bound():
    sweep = {"name": ["q_learning"]}
    assert edges._allowed(Design(sweep), "lambda", [-0.5, -1], [0, 0.5]) == []
    assert edges._allowed(Design(sweep), "lambda", [1.2, 1.6], [0.4, 0.8]) == [1]


@pytest.mark.slow
def test_latex_escapes_labels(puddles):
    tables.write_latex(puddles, Path("summary.tex"))
    assert (
        r"\_\$\textasciicircum{}\$ $<$img src=x$>$ \& 50\% \#?" in Path("summary.tex").read_text()
    )
    if not shutil.which("pdflatex"):
        pytest.skip("compiling the table needs pdflatex")
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    Path("paper.tex").write_text(start + r"\input{summary}\end{document}")
    subprocess.run(["pdflatex", "-halt-on-error", "paper"], check=True, capture_output=True)


def test_an_online_report_has_episode_curves_as_svg(cliff):
    found = {path.stem for path in cliff.path.glob("report/*.svg")}
    assert found == {f"training-episode_{name}" for name in ("reward", "length", "mean_reward")}


def test_a_task_without_episodes_has_no_figures_of_them():
    study = studies.run(CLIFF | {"steps": 10, "checkpoint_every": 5})  # the goal is 13 steps away
    assert "episode_length" in training.series_names(study)
    assert not list(gallery._training(study))


def test_the_index_lists_current_reports_only():
    def index():
        return Page(Path("results/index.html"))

    studies.run(CLIFF, "aggregate", "a #1")
    studies.run(CLIFF, "aggregate", "b")
    assert [unquote(link) for link in index().values("href") if link.endswith(".html")] == [
        "./a #1/report/index.html", "./b/report/index.html"
    ]  # fmt: skip
    assert "episodic, across a #1, b" in index().texts["h2"] and len(index().values("src")) == 2
    studies.run(CLIFF | {"runs": 2}, "evaluate", "a #1")
    Path("results/b/report/summary.csv").unlink()
    studies.run(CLIFF, "aggregate", "b")
    assert index().texts["a"][0] == "b" and "No current report: a #1." in index().text


def test_the_index_says_which_experiments_a_pool_lacks():
    def report(gains, objective="episodic"):
        scores = {objective: {"q": [1.0], "sarsa": [1.0]}}
        return {"conclusions": scores, "scores": scores, "gains": {objective: gains}}

    both = {"q": [1.0], "sarsa": [1.0]}
    reports = {
        "a": report(both), "b": report(both), "late": report({}), "log": report({"q": [1.0]}),
        "own": report({}, "exact"), "varied": {"conclusions": {"episodic": []}},
    }  # fmt: skip
    pools = pooled.pools({name: one.get("gains", {}) for name, one in reports.items()})
    (note,) = overview._left_out(reports, pools, [])
    for part in (
        "late (no untrained",
        "log (the score of sarsa",
        "own (other",
        "varied (conditions",
    ):
        assert part in note
    assert note.startswith("Not pooled under episodic: late (")
    pair = {"x": report({}, "training_return"), "y": report({}, "training_return")}
    assert "training_return: x and y (no untrained" in overview._left_out(pair, [], [])[0]
    assert not overview._left_out(pair, [], [{"x", "y"}])


def test_a_race_is_reported_from_what_ran():
    learners = {"ace": studies.ACE | {"alpha_actor": [0.001, 0.01, 0.1], "lambda": [0, 0.5, 0.9]}}
    study = studies.run(PUDDLES | {"search": "race", "learners": learners}, "aggregate")
    ace, chances = study["ace"], study.chances("ace")
    assert not ace.ran.all() and chances.sum() == pytest.approx(1)
    assert not chances[~ace.ran[:, 2]].any()
    assert len(ace.to_dataframe()) == ace.ran.sum() * len(study.steps)
    best = [one for one in gallery._objective(study, "episodic") if "The best at" in str(one)]
    figures = Figures(study, {"": [one._replace(full_formats=["png"]) for one in best]}, full=True)
    figures.draw(Path())
    assert len(list(Path().glob("best-*.png"))) == 2


def test_one_run_that_diverges_is_reported():
    learners = {"ace": studies.ACE | {"alpha_actor": 0.1, "alpha_critic": 1e6}}
    study = studies.run(PUDDLES | {"runs": 1, "learners": learners}, "aggregate")
    text = Page(study.path / "report/index.html").text
    assert (study.path / "report/divergence.png").exists()
    assert "ace in 1 of 1 runs" in text and "no interval" in text
    assert "at step 0, before it diverged" in plots.winner_film(study).note


def test_logs_without_an_environment_are_reported(puddles):
    rows = puddles.experience(0)
    log = studies.write_log(rows, "train.csv")
    log["test_files"] = studies.write_log(puddles.experience(1), "test.csv")["files"]
    evaluation = {"objectives": ["weighted_is"], "max_steps": 5, "discount": 0.5}
    section = {"experience": log, "features": studies.TILES, "evaluation": evaluation}
    study = studies.run(section | {"learners": {"ace": studies.ACE}}, "full_report")
    starts = np.r_[0, np.flatnonzero(rows["terminated"]) + 1]
    returns = [rows["reward"][s : s + 5] @ 0.5 ** np.arange(5) for s in starts[starts <= 1995]]
    assert study.references() == [("logged episodes", pytest.approx(np.mean(returns)), 1)]
    assert any("coverage is too poor" in warning for warning in study.warnings())
    text = Page(study.path / "report/index.html").text
    assert text.index("cannot support a score for ace") < text.index("Summary")
    sizes = study["ace"].diagnostic("weighted_is", "effective_sample_size")[0]
    assert study.summary()["effective_sample_size"].item() == np.median(sizes)
    assert amount(np.median(sizes)) in text
    assert not any("log of run" in warning for warning in study.warnings())
    assert (study.path / "report/policy_map.png").exists()
    assert not list(study.path.glob("report/*.gif"))


def test_a_log_that_is_repeated_out_of_order_or_out_of_range_is_pointed_out(puddles):
    rows = np.delete(puddles.experience(0)[:21], 7)
    for name in ("observation", "next_observation"):
        rows[name][:, 1] += 5
    log = studies.write_log(rows, "a.csv") | {"files": ["a.csv"] * 2}
    study = studies.run(PUDDLES | {"experience": log, "runs": 2, "steps": 20}, "generate")
    repeated, broken, outside = log_warnings.warnings(study.store, study.environment.space)
    assert repeated.startswith("Runs 0 and 1 ") and "row 6 does not" in broken
    assert "1 of the first 20" in broken and "observation_1" in outside and "100%" in outside


def test_parameters_that_only_some_settings_have():
    label = "long " * 20 + "label"
    mixed = {
        "name": ["q_learning", "ace"],
        "alpha": 0,
        "alpha_actor": 0,
        "normalize": [True, False],
    }
    learners = dict.fromkeys([label, "b"], studies.ACE | mixed)
    study = studies.run(PUDDLES | {"runs": 2, "steps": 10, "learners": learners})
    analysis = study.analysis(label)
    assert analysis.parameters(1)["normalize"] is True and not maps.widest_pair(analysis)
    axes = drawn(sensitivity.sensitivity, study, "normalize")
    assert [tick.get_text() for tick in axes.get_xticklabels()] == ["False", "True"]
    assert conclusion(study, "episodic").startswith(f"{label} and b share the best")
    Path("again.yaml").write_text(recipe([study]).config)
    assert list(read_config("again.yaml").experiments["study"].grids) == [label, "b"]


def test_components_do_not_import_the_report():
    script = (
        "import sys, pipeline; from pipeline.config.reading import read_config;"
        f"read_config({str(studies.ROOT / 'config/grid.yaml')!r});"
        "print([name for name in sys.modules if name.startswith('pipeline.report')])"
    )
    assert python(script) == "[]"


def test_loading_and_tables_need_neither_numba_nor_matplotlib(puddles):
    script = (
        f"import sys, pipeline; s = pipeline.load({str(puddles.path)!r});"
        "s._repr_html_(), s.comparisons(), s.to_xarray(), s.to_dataframe();"
        "print({'numba', 'matplotlib'} & set(sys.modules))"
    )
    assert python(script) == "set()"


def python(script):
    command = [sys.executable, "-c", script]
    return subprocess.check_output(command, env=studies.ENVIRONMENT, text=True).strip()


def test_the_conditions_table_and_sentence_agree_with_the_comparisons():
    learners = {
        "ace": studies.ACE | {"alpha_actor": 0.01},
        "still": studies.ACE | {"alpha_actor": 0},
    }
    section = PUDDLES | {"learners": learners, "runs": 8, "vary": {"steps": [2, 2000]}}
    study = studies.run(section, "aggregate")
    assert study.comparisons()["decided"].tolist() == [False, True]
    page = Page(study.path / "report/index.html")
    verdicts = [text for text in page.texts["td"] if text in ("yes", "no")]
    assert verdicts[-1] == "yes" and set(verdicts[:-1]) == {"no"}
    assert "beats every other learner under 1." in page.text
    assert f"ace's {amount(study.summary()['estimate'].max())} under steps 2000" in page.text
