"""The tutorial and the guides to plugins work when followed word for word in a new folder."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import pipeline
from pipeline import plugin
from pipeline.cli.catalogue import kinds
from pipeline.config.reading import read_config
from tests import studies
from tests.studies import ROOT
from tests.test_documentation import blocks, shrink

TUTORIAL, GUIDE, EXAMPLES = (
    ROOT / f"docs/{name}.md" for name in ("tutorial", "own_algorithm", "plugin_examples")
)
INSTRUCTION = r"^```(\w+)\n(.*?)^```|change `([^`]+)` to `([^`]+)`"


def commands(page):
    """Saves and edits files as the page says, and yields its shell commands in between."""
    saved = []
    for language, block, old, new in re.findall(INSTRUCTION, page.read_text(), re.M | re.S):
        if old:
            [path] = [path for path in saved if old in path.read_text()]
            path.write_text(path.read_text().replace(old, new))
        elif language == "sh":
            yield from block.splitlines()
        elif language != "text":
            saved.append(Path(re.match(r"# (\S+)\n", block)[1]))
            saved[-1].write_text(block)


def python(*arguments):
    return studies.finished(
        subprocess.Popen(
            [sys.executable, *arguments],
            env=studies.ENVIRONMENT,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
    )


def test_the_tutorial_leads_to_a_figure_at_a_small_size():
    for command in commands(TUTORIAL):
        match shlex.split(command):
            case ["snakemake", *_, config]:
                studies.execute(shrink(config))
            case ["python", script]:
                python(script)
    assert Path("first.pdf").read_bytes().startswith(b"%PDF")


def test_the_guides_rule_passes_its_check_and_its_config_is_valid(forget_plugins):
    steps = commands(GUIDE)
    assert "The weights agree." in python(*shlex.split(next(steps))[1:])
    assert len(read_config(shlex.split(next(steps))[-1]).experiments["cliff"].grids) == 3


def test_each_kind_of_component_is_exported_and_has_an_example():
    exported = [getattr(plugin, name) for name in plugin.__all__]
    pages = GUIDE, EXAMPLES, ROOT / "docs/prediction.md"
    bases = set(
        re.findall(r"^class \w+\((\w+)\)", "".join(page.read_text() for page in pages), re.M)
    )
    shown = [one for one in exported if getattr(one, "__name__", None) in bases]
    missing = [key for key, kind in kinds().items() if not any(issubclass(c, kind) for c in shown)]
    assert missing == ["experience"]  # one's own transitions come in as a log


def test_the_plugin_examples_also_run_compiled():
    pytest.importorskip("equinox")
    code = "\n".join(blocks(EXAMPLES, "python")).replace("debug=True", "progress=False")
    code += 'pipeline.run("slope", {"name": "a2c", "net": "shallow", "width": 16}, steps=200)'
    Path("examples.py").write_text(code)
    python("examples.py")


@pytest.mark.slow
def test_the_tutorial_and_the_guide_do_what_they_say_from_a_wheel():
    python("-m", "pip", "wheel", "--quiet", "--no-deps", ROOT)
    [wheel] = Path.cwd().glob("*.whl")
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}

    def perform(command):
        match shlex.split(command):
            case ["cd", folder]:
                os.chdir(folder)
            case [".", script]:
                environment["PATH"] = f"{Path(script).absolute().parent}:{environment['PATH']}"
            case _:
                command = command.replace("path/to/offtrace", shlex.quote(str(wheel)))
                done = subprocess.run(
                    command, shell=True, env=environment, capture_output=True, text=True
                )
                output = done.stdout + done.stderr
                assert (done.returncode != 0) == command.endswith("# fails"), output
                assert not done.returncode or blocks(GUIDE, "text")[0].strip() in output

    def decided(name):
        pairs = pipeline.load(f"results/{name}").comparisons().query("decided")
        return set(zip(pairs["objective"], pairs["first"], pairs["second"], strict=True))

    findings = []
    for command in commands(TUTORIAL):
        perform(command)
        if command.startswith("snakemake") and "first" in command:
            findings.append((len(pipeline.load("results/first").warnings()), decided("first")))
    assert findings == [(1, {("episodic", "offpac", "ace")}), (0, set())]
    assert Path("first.pdf").exists()
    assert pipeline.load("results/classic").summary().sensitivity.between(0.1, 0.3).all()

    for command in commands(GUIDE):
        perform(command)
        if command == "python compare.py":
            for sarsa in ("sarsa", "expected-sarsa"):
                assert ("online_reward", sarsa, "q-learning") in decided("cliff")
                assert ("episodic", "q-learning", sarsa) in decided("cliff")
