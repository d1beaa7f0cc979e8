"""The weights that the algorithms' authors' own code learns from logs."""

import json

import numpy as np
import pytest

from tests import studies

REFERENCE = studies.ROOT.parent / "shared" / "reference"


@pytest.mark.skipif(not REFERENCE.is_dir(), reason="../shared/reference is absent")
@pytest.mark.parametrize("environment", ["mountain_car", "puddle_world"])
def test_all_cases_agree(environment):
    cases = json.loads((REFERENCE / "cases.json").read_text())
    cases = [case for case in cases if case["environment"] == environment]
    section = {
        "environment": environment,
        "experience": {"name": "log", "files": [str(REFERENCE / f"{environment}.csv")]},
        "checkpoint_every": 750,
        "learners": {
            case["id"]: case["learner"] | {"features": case["features"]} for case in cases
        },
    }
    study, expected = studies.run(section, "learn"), np.load(REFERENCE / "weights.npz")
    assert len(study) == 38
    for label, learner in study.items():
        error = np.abs(learner.weights(0, 0)[1:] - expected[label]).max()
        assert error <= 1e-8 * np.abs(expected[label]).max(), label


@pytest.mark.skipif(not REFERENCE.is_dir(), reason="../shared/reference is absent")
@pytest.mark.parametrize("gamma", [0.9, 0.95])
def test_all_prediction_cases_agree_in_lanes(gamma):
    folder = REFERENCE / "prediction"
    cases = json.loads((folder / "cases.json").read_text())
    cases = {case["id"]: case for case in cases if case["predict"]["gamma"] == gamma}
    section = {
        "environment": "collision",
        "predict": next(iter(cases.values()))["predict"],
        "experience": {"name": "log", "files": [str(folder / "collision.csv")]},
        "checkpoint_every": 750,
        "learners": {},
    }
    for label, case in cases.items():
        sizes = [case["learner"]["alpha_critic"], *np.linspace(0.001, 0.02, 15).tolist()]
        changes = {"features": case["features"], "alpha_critic": sizes}
        section["learners"][label] = case["learner"] | changes
    study, expected = studies.run(section, "learn"), np.load(folder / "weights.npz")
    assert len(study) == (22 if gamma == 0.9 else 11)
    for label, learner in study.items():
        error = np.abs(learner.weights(0, 0)[1:] - expected[label]).max()
        assert error <= 1e-8 * np.abs(expected[label]).max(), label
