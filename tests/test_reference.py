"""The weights that the ACE authors' code learns from two logs."""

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
