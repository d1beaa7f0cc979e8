"""Which edits to the package itself make results stale."""

import ast
import json
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.studies import ROOT

NUMERIC = (
    "environments",
    "experience",
    "features",
    "kernels",
    "learners",
    "objectives",
    "policies",
    "swarm",
)
NOT_NUMERIC = {
    "kernels/bounds.py", "kernels/compiled.py", "kernels/processor.py", "environments/frames.py",
    "experience/formats/minari_export.py", "policies/acting.py", "learners/observer.py",
    "learners/widths.py", "experience/formats/in_memory.py",
    "learners/neural/programs/__init__.py", "kernels/backend/__init__.py",
    "kernels/backend/cache.py", "kernels/backend/functions.py", "learners/precision.py",
    "kernels/backend/checks.py", "kernels/backend/failures.py",
    "kernels/backend/metric_calls.py", "environments/adapter/prototypes.py",
    "swarm/__init__.py", "environments/own_statistics.py",
}  # fmt: skip
"""They check, compile, draw or export."""
NO_PART_IN_RESULTS = {
    "draw", "pictured", "slowness", "seconds", "probability_seconds", "profile", "Profile", "check",
    "expand", "dependencies", "uses_workers", "why_no_probability", "why_no_held_out",
    "why_no_states", "package", "__incidental__", "__all__", "__repr__", "JAX_BYTES", "MOST_HELD",
    "check_held", "PLACES", "FLOOR", "gymnasium_space", "fit_seconds", "draw_states", "metric",
    "Unweighted", "Checkpoint", "swept", "Absent", "MOST_HELD_OUT", "SECONDS_PER_STEP",
    # What these return is in a result's key, as a config's value or as the digests of files.
    "covering_gaussian", "input_files", "_named_scripts",
}  # fmt: skip


@pytest.fixture
def package():
    ignored = shutil.ignore_patterns("__pycache__")
    return Path(shutil.copytree(ROOT / "pipeline", "copy/pipeline", ignore=ignored)).absolute()


def fingerprints(edits, *modules):
    """Of all components, and of some modules whole: first unedited, and then after each edit."""
    Path("edits.json").write_text(json.dumps([{}, *edits]))
    script = Path(__file__).with_name("fingerprints.py")
    return json.loads(
        subprocess.check_output([sys.executable, "-P", script, "copy", "edits.json", *modules])
    )


def reworded(path):
    """Without its comments, laid out anew, and with other docstrings."""
    tree = ast.parse(path.read_text())
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value.value = "Other words."
    return f"# A new comment.\n\n{ast.unparse(tree)}\n"


def replaced(path, old, new):
    assert old in path.read_text()
    return {str(path): path.read_text().replace(old, new)}


def test_words_messages_limits_and_costs_recompute_nothing(package):
    everything = {str(path): reworded(path) for path in package.rglob("*.py")}
    others = replaced(next(package.rglob("errors.py")), "Did you mean", "Perhaps")
    others |= replaced(next(package.rglob("limits.py")), "10_000,", "20_000,")
    others |= replaced(package / "features/base.py", "one number for each", "one each")
    others |= replaced(package / "environments/acrobot.py", "slowness = 5.0", "slowness = 6.0")
    others |= replaced(package / "environments/mountain_car.py", "markersize=16", "markersize=9")
    first, after_rewording, after_others = fingerprints(
        [everything, others], "pipeline.stages.aggregate.report"
    )
    assert after_rewording == first
    assert after_others[0] == first[0] and after_others[1] != first[1]


@pytest.mark.slow
def test_editing_a_template_redraws_reports_and_recomputes_nothing(package):
    edit = replaced(package / "report/templates/page.css", "76rem", "60rem")
    first, edited = fingerprints([edit], "pipeline.stages.aggregate.report")
    assert edited[0] == first[0] and edited[1] != first[1]


def candidates(node):
    """Numbers and arithmetic operators, outside annotations, errors, metrics and estimates of cost."""
    targets = getattr(node, "targets", [getattr(node, "target", node)])
    names = {getattr(target, "id", None) or getattr(target, "name", None) for target in targets}
    if (
        isinstance(node, ast.FunctionDef)
        and not node.col_offset
        and node.name in ("encode", "episodes")
    ):
        return  # these two serve notebooks alone
    if isinstance(node, ast.Call) and getattr(node.func, "id", None) == "metric":
        return
    if isinstance(node, ast.Raise) or names & NO_PART_IN_RESULTS:
        return
    if type(getattr(node, "value", None)) in (int, float) and isinstance(node, ast.Constant):
        yield node
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub | ast.Mult | ast.Div):
        yield node
    for field, value in ast.iter_fields(node):
        for child in value if isinstance(value, list) else [value]:
            if isinstance(child, ast.AST) and field not in ("annotation", "returns"):
                yield from candidates(child)


def mutated(path, rng):
    tree = ast.parse(path.read_text())
    if not (found := list(candidates(tree))):
        return None
    node = rng.choice(found)
    if isinstance(node, ast.Constant):
        node.value = node.value * 2 + 1
    else:
        node.op = ast.Sub() if isinstance(node.op, ast.Add) else ast.Add()
    return f"{path}:{node.lineno}", {str(path): ast.unparse(tree)}


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 6))]
)
def test_another_constant_or_operator_in_any_numeric_file_recomputes(package, seed):
    paths = [path for name in NUMERIC for path in sorted((package / name).rglob("*.py"))]
    paths = [path for path in paths if path.relative_to(package).as_posix() not in NOT_NUMERIC]
    paths = [*paths, next(package.rglob("streams.py"))][:: 1 if seed else 7]
    rng = random.Random(seed)
    places, edits = zip(*filter(None, (mutated(path, rng) for path in paths)), strict=True)
    first, *rest = fingerprints(edits)
    assert len(places) > 20
    assert [place for place, found in zip(places, rest, strict=True) if found[0] == first[0]] == []
