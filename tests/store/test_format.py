import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import pipeline
from pipeline.errors import UserError
from tests import studies
from tests.studies import ACE, small


def test_every_file_opens_with_plain_numpy_and_names_its_parameters():
    learners = {"ace": ACE | {"critic": ["tdrc", "etd"], "alpha_actor": [1.0e-7, 1.4e-7]}}
    study = studies.run(small(learners=learners))
    for path in Path("results").rglob("*.npy"):
        rows = np.load(path, mmap_mode="r")
        assert rows.dtype.names and rows.dtype.itemsize % 8 == 0
        if path.parent.name in ("ace", "performance"):
            assert set(rows["alpha_actor"]) == {1.0e-7, 1.4e-7} and set(rows["critic"]) <= {
                "tdrc",
                "etd",
            }
            assert rows["tiles"][0].tolist() == [4, 4] and rows["steps"][0].tolist() == [
                0,
                250,
                500,
                600,
            ]
    performance = np.load("results/study/performance/ace.npy")
    np.testing.assert_array_equal(performance["episodic"], study["ace"].returns("episodic"))
    with pytest.raises(ValueError, match="read-only"):
        study["ace"].weights(0, 0)[0] = 1


def test_a_thousand_checkpoints_of_five_hundred_settings():
    learner = {"name": "q_learning", "gamma": 1, "alpha": [n / 500 for n in range(500)]}
    sizes = {"runs": 1, "steps": 1000, "checkpoint_every": 1, "evaluation": {"episodes": 1}}
    study = studies.run({"environment": "aliased_states", "learners": {"q": learner}} | sizes)
    assert study["q"].returns("episodic").shape == (500, 1, 1001, 1)
    assert all(len(np.load(path, mmap_mode="r")) for path in Path("results").rglob("*.npy"))


def test_reading_imports_no_numba_and_no_learners():
    studies.run(small())
    script = (
        "import pipeline, sys; study = pipeline.load('results/study'); "
        "assert not {'pydantic', 'pipeline.learners'} & set(sys.modules); study.summary(); "
        "study['ace'].weights(0, 0); study.experience(0); assert 'numba' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], env=studies.ENVIRONMENT, check=True)


def test_mistakes_in_a_notebook_say_what_exists():
    study = studies.run(small())
    with pytest.raises(KeyError, match="Did you mean 'ace'"):
        study["aec"]
    with pytest.raises(KeyError, match="Choose from: episodic"):
        study["ace"].returns("excursions")
    with pytest.raises(UserError, match="open one of results/study"):
        pipeline.load("results")
    manifest = Path("results/study/manifest.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 99}))
    with pytest.raises(UserError, match="format 99.*upgrade"):
        pipeline.load("results/study")


@pytest.mark.parametrize("name", ["replay", "race"])
def test_results_of_format_1_open_whole(name):
    """`expected.npz` holds what the reader gave when these results were made."""
    shutil.unpack_archive(Path(__file__).with_name("format_1.tar.xz"), filter="data")
    study, expected = pipeline.load(name), np.load(f"{name}/expected.npz")
    (learner,) = study.values()
    chosen = study.analysis(learner.label, "episodic").chosen
    assert learner.settings.tobytes() == expected["settings"].tobytes()
    np.testing.assert_array_equal(learner.ran, expected["ran"])
    np.testing.assert_array_equal(learner.diverged_at, expected["diverged_at"])
    np.testing.assert_array_equal(learner.returns("episodic"), expected["returns"])
    np.testing.assert_array_equal(learner.weights(chosen, 3), expected["weights"])
    # The stored config says `interval: t`. Scores have since come to leave out step 0.
    reported = expected["returns"][chosen, study.config["selection_runs"] :].mean(axis=2)
    assert reported.mean() == pytest.approx(expected["summary"][0, 0])
    scores = reported[:, 1:].mean(axis=1)
    half = stats.t.ppf(0.975, len(scores) - 1) * stats.sem(scores)
    summary = study.summary()[["estimate", "low", "high"]]
    np.testing.assert_allclose(summary, [scores.mean() + np.array([0, -half, half])])
    if name == "replay":
        np.testing.assert_array_equal(study.experience(3), expected["experience"])
    else:
        np.testing.assert_array_equal(
            learner.series(chosen, 3)["episode_reward"], expected["episodes"]
        )
