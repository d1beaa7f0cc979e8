"""Every shipped config and every example in the docs runs, at a small size."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import pipeline
from pipeline.config.checking import component
from pipeline.config.reading import read_config
from pipeline.config.yaml_file import Document
from pipeline.environments.base import Environment
from pipeline.errors import UserError
from pipeline.experiments.design import Design
from pipeline.kernels.compiled import interpreted
from tests import logs, studies
from tests.studies import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
GUIDES = ("tutorial", "own_algorithm")
"""These have the reader save files and run commands, which test_guides.py does."""
CONFIGS = sorted(ROOT.glob("config/*.yaml"))


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def few_settings(config, label, most):
    design = Design.of(config, label)
    zipped = {axis for group in design.together for axis in group}
    design.sweep = {
        axis: values[:most] if isinstance(values[0], float) and axis not in zipped else values
        for axis, values in design.sweep.items()
    }
    return design.section({axis: config["shorthand"][label][axis] for axis in design.sampled})


def shrink(path, steps=200, runs=4, settings=2):
    """Checks a config at its own size, then rewrites it with few runs, steps and settings."""
    shutil.copytree(ROOT / "examples", "examples", dirs_exist_ok=True)
    try:
        resolved = read_config(str(path)).experiments
    except UserError as error:
        if "pip install" in str(error):
            pytest.skip(str(error))
        raise
    data = Document(str(path)).data
    for name, section in data["experiments"].items():
        config = next(e for key, e in resolved.items() if key.split("/")[0] == name).config
        length = min(config["steps"], steps)
        section |= {
            "runs": min(config["runs"], runs),
            "steps": length,
            "checkpoint_every": length // 2,
        }
        section.pop("selection_runs", None)
        small = {"episodes": 2, "max_steps": 20}
        objectives = config["evaluation"]["objectives"]
        section["evaluation"] = {
            "objectives": [o | {k: v for k, v in small.items() if k in o} for o in objectives]
        }
        section["learners"] = {
            label: few_settings(config, label, settings) for label in config["learners"]
        }
        if config["experience"]["name"] == "swarm":
            section["experience"] = config["experience"] | {"walkers": 8, "max_epochs": 8}
    Path("small.yaml").write_text(json.dumps(data))
    return "small.yaml"


def assert_runs(path, stage, **size):
    studies.execute(shrink(path, **size), stage)
    for name in Document("small.yaml").data["experiments"]:
        assert Path(f"results/{name}/report/index.html").exists() == (stage == "aggregate")
        assert np.isfinite(pipeline.load(f"results/{name}").summary()["mean"]).all()


@pytest.mark.parametrize("path", CONFIGS, ids=lambda path: path.name)
def test_a_shipped_config_runs_as_plain_python(path):
    with interpreted():
        assert_runs(path, "evaluate", steps=6, runs=2, settings=1)


@pytest.mark.slow_except("grid.yaml", "counterexample.yaml")
@pytest.mark.parametrize("path", CONFIGS, ids=lambda path: path.name)
def test_a_shipped_config_runs(path):
    # The paper's report alone has a hundred figures.
    assert_runs(path, "evaluate" if path.stem == "paper" else "aggregate")


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if blocks(page, "(?:python|yaml)") and page.stem not in GUIDES],
    ids=lambda path: path.name,
)
@pytest.mark.slow_except(
    "README.md",
    "agents.md",
    "algorithms.md",
    "config.md",
    "curves.md",
    "estimates.md",
    "figures.md",
    "metrics.md",
    "suites.md",
    "notebooks.md",
    "plugin_examples.md",
    "plugins.md",
    "precision.md",
    "prediction.md",
    "results.md",
    "statistics.md",
    "training.md",
)
def test_a_pages_examples_run(page):
    if "to_minari" in page.read_text():
        pytest.importorskip("minari")
    if code := blocks(page, "python"):
        if "results/" in "".join(code):
            studies.execute(shrink(ROOT / "config/grid.yaml", steps=3000))
        script = f"exec({chr(10).join(code)!r})"
        environment = studies.ENVIRONMENT | {
            "MPLBACKEND": "agg",
            "MINARI_DATASETS_PATH": str(Path.cwd()),
        }
        done = subprocess.run(
            [sys.executable, "-c", script], env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr[-3000:]
    for block in blocks(page, "yaml"):
        Path("page.yaml").write_text(block)
        data = Document("page.yaml").data
        if "experiments" in data:
            for number, name in enumerate(re.findall(r"\w+\.(?:csv|parquet|npz)", block)):
                logs.write(name, logs.random_rows(400, number), ["behaviour_probability"])
            assert_runs("page.yaml", "evaluate")
        elif "environment" in data:
            Environment.create(component(Environment, data["environment"], ()))
