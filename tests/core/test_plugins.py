import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import pipeline
from pipeline.config.reading import read_config
from pipeline.core.fingerprint import fingerprint
from pipeline.core.tracebacks import explain
from pipeline.environments.base import Environment
from pipeline.errors import UserError
from tests import studies
from tests.studies import ACE, cells_computed, execute, small, write_config

pytestmark = pytest.mark.usefixtures("forget_plugins")

EXAMPLES = studies.ROOT / "examples"
Q = {"name": "q_learning", "alpha": 0.5, "gamma": 0.9}
RIVER = {"name": "tile_coding", "tiles": [4], "tilings": 2}


@pytest.mark.slow
def test_the_examples_run_through_snakemake_and_are_swept():
    learner = ACE | {"critic": "retrace", "alpha_actor": 0.002, "ceiling": [1, 2], "lambda": 0.5}
    section = small(environment="river", features=RIVER, steps=100_000, learners={"mine": learner})
    plugins = [str(EXAMPLES / "river.py"), str(EXAMPLES / "retrace.py")]
    studies.snakemake(
        "--configfile", write_config(section | {"checkpoint_every": 50_000}, plugins=plugins)
    )
    mine = pipeline.load("results/study")["mine"]
    assert mine.settings["ceiling"].tolist() == [1, 2]
    first, last = mine.returns("episodic")[:, :, [0, -1]].mean(axis=(0, 1, 3))
    assert first < -60 and last > -30
    assert len((EXAMPLES / "retrace.py").read_text().splitlines()) < 40


def test_the_example_critic_reduces_to_td_and_an_edit_redoes_only_its_settings():
    shutil.copy(EXAMPLES / "retrace.py", ".")
    learner = ACE | {
        "critic": ["tdc", "retrace"],
        "alpha_correction": 0,
        "ceiling": 99,
        "lambda": 0.5,
    }
    section = small(learners={"ace": learner})
    ace = studies.run(section, plugins=["retrace.py"])["ace"]
    assert ace.settings["critic"].tolist() == ["tdc", "retrace"] * 2
    np.testing.assert_allclose(ace.weights(2, 0), ace.weights(3, 0), rtol=1e-9, atol=1e-15)
    Path("retrace.py").write_text(
        Path("retrace.py").read_text().replace("return delta", "return -delta")
    )
    assert cells_computed(execute("grid.yaml"), "learn") == 8
    assert (pipeline.load("results/study")["ace"].weights(3, 0) * ace.weights(3, 0)).sum() < 0


EVERY_KIND = """
import numpy as np
from shared_constants import SCALE

from pipeline.component import Unit
from pipeline.environments.base import Environment
from pipeline.experience.behaviours.base import Behaviour
from pipeline.features.base import Features
from pipeline.learners.ace.parts import Emphasis
from pipeline.learners.stepwise import StepLearner
from pipeline.objectives.base import Objective, Scores
from pipeline.spaces import Space

class Flip(Environment):
    name, actions, space = "flip", 2, Space((0,), (1,), discrete=True)
    def start(self, rng):
        return (0,)
    def step(self, state, action, noise):
        if state[0] == 0:
            return (1,), 0, False
        return (0,), action, False

class Opposite(Behaviour):
    name = "opposite"
    def fill(self, observation, probabilities):
        probabilities[0] = 0.9 if observation[0] == 0 else 0.1
        probabilities[1] = 1 - probabilities[0]

class Scaled(Features):
    name, binary = "scaled", False
    def setup(self, space):
        self.size, self.active = 2, 1
    def encode(self, observation, x):
        x.indices[0], x.values[0] = observation[0], SCALE

class Flat(Emphasis):
    name = "flat"
    def update(self, step):
        return step.interest

class Tally(StepLearner):
    name = "tally"
    share: Unit
    def setup(self, block):
        self.weights, self.x = block.weights(self.features, block.actions), self.features.vector()
    def update(self, transition):
        self.features.encode(transition.observation, self.x)
        self.weights.add(self.share, self.x, transition.action)

class Total(Objective):
    name = "total"
    def evaluate(self, weights, step, samples):
        return Scores(weights.sum(axis=(1, 2))[:, None], {})
"""
USES_EVERY_KIND = {
    "environment": "flip",
    "features": "scaled",
    "experience": {"name": "behaviour", "policy": "opposite"},
    "runs": 1,
    "steps": 20_000,
    "evaluation": {"objectives": ["total", "episodic"], "max_steps": 10},
    "learners": {
        "tally": {"name": "tally", "share": [0.5, 1]},
        "flat": ACE | {"emphasis": "flat"},
        "offpac": ACE | {"eta": 0},
    },
}


@pytest.mark.slow
def test_one_file_adds_every_kind_of_component():
    Path("mine.py").write_text(EVERY_KIND)
    Path("shared_constants.py").write_text("SCALE = 2.0")
    study = studies.run(USES_EVERY_KIND, plugins=["mine.py"])
    rows = study.experience(0)
    for state, chance in ((0, 0.9), (1, 0.1)):
        here = rows[rows["observation"][:, 0] == state]
        assert np.mean(here["action"] == 0) == pytest.approx(chance, abs=0.01)
        np.testing.assert_allclose(
            here["behaviour_probability"], np.where(here["action"], 1 - chance, chance)
        )
    np.testing.assert_array_equal(
        study["tally"].returns("total")[:, 0, :, 0], np.outer([1, 2], study.steps)
    )
    np.testing.assert_array_equal(study["flat"].weights(1, 0), study["offpac"].weights(1, 0))
    assert study["flat"].returns("episodic")[1, 0, -1].mean() > 4.5

    Path("shared_constants.py").write_text("SCALE = 3.0")
    studies.snakemake("evaluate", "--configfile", "grid.yaml")
    assert pipeline.load("results/study")["tally"].returns("total")[1, 0, -1] == 60_000


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("return delta", "return delta +", "invalid syntax"),
        ("Unit, minimum", "Unit, minimun", "ImportError"),
        ("block.trace(", "block.traces(", "AttributeError"),
        ("step.next_x", "step.nxt", "Unknown attribute 'nxt'"),
        ("minimum(step.rho, self.ceiling)", "step.rho if step.rho < 1 else 1.0", "lanes"),
        ("minimum(step.rho, self.ceiling)", "min(step.rho, 1.0)", ">>> min(Lanes"),
        ("self.z.add(ratio, step.x)", "self.z.add(ratio, undefined)", "undefined"),
    ],
)
def test_a_mistake_points_at_the_users_line(old, new, message):
    source = (EXAMPLES / "retrace.py").read_text()
    Path("retrace.py").write_text(source.replace(old, new))
    line = source[: source.index(old)].count("\n") + 1
    with pytest.raises(Exception) as caught:  # noqa: B017, PT011
        studies.run(small(learners={"ace": ACE | {"critic": "retrace"}}), plugins=["retrace.py"])
    told = explain(caught.value)
    assert told and f"retrace.py, line {line}: " in told and message in told
    assert len(told) < 600


def test_a_behaviour_must_give_a_distribution():
    Path("mine.py").write_text(EVERY_KIND.replace("1 - probabilities[0]", "0.5"))
    Path("shared_constants.py").write_text("SCALE = 2.0")
    with pytest.raises(UserError, match=r"opposite gave \[0.9, 0.5\]"):
        studies.run(USES_EVERY_KIND, plugins=["mine.py"])


@pytest.mark.parametrize(
    ("old", "new", "place", "message"),
    [
        ("(rng.uniform(0.0, 0.1),)", "rng.uniform(0.0, 0.1)", "def start", "a tuple of floats"),
        ("(position,),", "(position, 0.0),", "def step", "a tuple of 1 as in `start`"),
        (">= 1.0\n", ">= 1.0, False\n", "def step", "(state, reward, terminated)"),
        ("action, noise):", "action):", "def step", "takes 3 positional arguments"),
        ("noise[0]", "__import__('random').random()", "def step", "a global generator"),
        ("def step", "def move", "class River", "needs the method `step`"),
        ("actions = 2", "", "class River", "`actions` gives None"),
        (
            '(0.0,), high=(1.0,), names=("position",)',
            "[0, 0], high=[1, 1]",
            "class",
            "dimensions, 2",
        ),
        ("def noise(self, rng)", "def __init__(self, rng)", "class River", "`setup`"),
        ("position = clip", "position = self.current = clip", "position =", "cannot assign"),
        (">= 1.0\n", '>= 1.0\nclass Twin(River):\n    name = "river"', "class Twin", "is taken"),
    ],
)
def test_a_mistake_in_an_environment_points_at_the_users_line(old, new, place, message):
    source = (EXAMPLES / "river.py").read_text().replace(old, new)
    Path("river.py").write_text(source)
    with pytest.raises(UserError) as caught:
        pipeline.load_plugins("river.py")
        studies.train("river", Q, features=RIVER, steps=10)
    line = source[: source.index(place)].count("\n") + 1
    assert f"river.py, line {line}: " in str(caught.value) and message in str(caught.value)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "observation[0], SCALE",
            "observation[0] * 2, SCALE",
            "index 2 is out of range for size 2",
        ),
        (
            "observation[0], SCALE",
            "observation[0] - 1, SCALE",
            "index -1 is out of range for size 2",
        ),
        ("return step.interest", "step.interest", "`update` of Flat has no `return`"),
        ("def update(self, step)", "def learn(self, step)", "Flat needs the method `update`"),
        ("(self.features, block.actions)", "(self.features)", "Tally: it needs `self.weights ="),
    ],
)
def test_what_would_overrun_an_array_or_not_compile_is_refused_at_planning(old, new, message):
    Path("mine.py").write_text(EVERY_KIND.replace(old, new))
    Path("shared_constants.py").write_text("SCALE = 2.0")
    with pytest.raises(UserError, match=rf"mine.py, line \d+: .*{re.escape(message)}"):
        read_config(write_config(USES_EVERY_KIND, plugins=["mine.py"]))


def test_an_objective_must_give_a_row_for_each_policy():
    Path("mine.py").write_text(EVERY_KIND.replace("[:, None]", ""))
    Path("shared_constants.py").write_text("SCALE = 2.0")
    pipeline.load_plugins("mine.py")
    runs = studies.train("gridworld", Q, steps=10, evaluation={"objectives": "total"})
    with pytest.raises(UserError, match=r"`evaluate` gives .*returns of shape \(1, 1\)"):
        runs.returns()


def river(folder, name, current):
    """A plugin that takes its current from a package beside it."""
    files = {
        "world.py": (EXAMPLES / "river.py").read_text().replace('"river"', repr(name))
        + "\nfrom water import flow\nRiver.current = flow.CURRENT\n",
        "water/__init__.py": "",
        "water/flow.py": "from water.gauge import CURRENT",
        "water/gauge.py": f"CURRENT = {current}",
    }
    Path(folder, "water").mkdir(parents=True, exist_ok=True)
    for file, text in files.items():
        Path(folder, file).write_text(text)
    return f"{folder}/world.py"


def test_each_plugin_runs_on_the_modules_beside_it_as_they_are_now():
    pipeline.load_plugins([river("a", "slow", 0.1), river("b", "fast", 0.2)])
    slow, fast = map(Environment.named, ("slow", "fast"))
    assert (slow.current, fast.current) == (0.1, 0.2)
    pipeline.load_plugins(river("a", "slow", 0.3))
    assert Environment.named("slow").current == 0.3
    assert fingerprint(Environment.named("slow")) != fingerprint(slow)
    with pytest.raises(UserError, match="'slow' is taken by River in .*a/world.py"):
        pipeline.load_plugins(["a/world.py", river("b", "slow", 0.2)])


def test_a_plugin_that_fails_does_not_count_as_loaded():
    Path("broken.py").write_text("1 / 0")
    with pytest.raises(UserError, match="broken.py, line 1"):
        pipeline.load_plugins("broken.py")
    assert str(Path("broken.py").absolute()) not in pipeline.core.plugins.files()


def test_editing_a_drawing_changes_the_report_and_no_result():
    def work(drawn, wins):
        draw = f"\n    def draw(\n        self, axes, state=None\n    ):\n        pass\n\n        {drawn}\n"
        added = (
            draw * bool(drawn) + f"\n    def wins(self, state, reward):\n        return {wins}\n"
        )
        Path("river.py").write_text((EXAMPLES / "river.py").read_text() + added)
        path = write_config(small(environment="river", features=RIVER), plugins=["river.py"])
        computed = cells_computed(execute(path, "generate"), "generate")
        return computed, pipeline.load("results/study").manifest["state"]

    edits = [("", True), ("axes.plot(1)", True), ("axes.plot(2)", True), ("axes.plot(2)", False)]
    computed, states = zip(*(work(*edit) for edit in edits), strict=True)
    assert computed[0] == computed[3] > 0 == computed[1] == computed[2] and len(set(states)) == 4


@pytest.mark.filterwarnings("ignore:.*Overriding environment")
def test_results_depend_on_the_plugin_that_registers_an_id():
    def key(id, limit):
        lake = "gymnasium.envs.toy_text:FrozenLakeEnv"
        Path("lake.py").write_text(
            f"import gymnasium\ngymnasium.register('Mine-v0', {lake!r}, max_episode_steps={limit})"
        )
        section = small(environment={"name": "gymnasium", "id": id}, features=None)
        config = read_config(write_config(section, plugins=["lake.py"]))
        return config.experiments["study"].experience_key(0)

    assert key("Mine-v0", 5) == key("Mine-v0", 5) != key("Mine-v0", 6)
    assert key("FrozenLake-v1", 5) == key("FrozenLake-v1", 6)
