"""A notebook's result keeps to the code, values and files of the call that made it."""

import os
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import pipeline
from pipeline.config.reading import read_config
from pipeline.core import fingerprint
from pipeline.errors import UserError
from tests import studies

pytestmark = pytest.mark.usefixtures("forget_plugins")

Q = {"name": "q_learning", "alpha": 0.5, "gamma": 0.9}
SMALL = {"steps": 4, "evaluation": {"episodes": 1, "max_steps": 2}, "debug": True}
STALL = {"environment": "stall", "runs": 1, "steps": 1, "learners": {"q": Q}}
PLUGIN = """
import os, numpy as np
from pipeline.plugin import *
from pipeline.spaces import Space

PAY, TABLE, SETTINGS, SIGN, CALLS = 1.0, np.ones(1), {{"pay": 1.0}}, 1.0, []

class Stall(Environment):
    name, actions, space, rate = "stall", 2, Space((0,), (0,), discrete=True), 1.0

    def setup(self):
        CALLS.append(1)
        self.n = float({prepared})

    def start(self, rng):
        return (0.0,)

    def step(self, state, action, noise):
        return state, self.n * {paid}, True

class Signed(Features):
    name, binary = "signed", False

    def setup(self, space):
        self.size, self.active, self.n = 1, 1, float({scale})

    def encode(self, observation, x):
        x.put(0, 0, SIGN * self.n)
"""


def load(prepared="1", paid="1.0", scale="1"):
    Path("stall.py").write_text(PLUGIN.format(prepared=prepared, paid=paid, scale=scale))
    pipeline.load_plugins("stall.py")
    return sys.modules["offtrace_plugin_stall"]


def paid(runs):
    """The reward as each way of looking at the result shows it."""
    seen = runs.returns()[0, 0, -1], runs.play(episodes=1)["reward"], runs.metrics()["reward"]
    return set(np.concatenate(seen))


def test_each_result_of_a_loop_keeps_its_own_value_of_the_loops_variable():
    runs = {}
    for scale in (1.0, 10.0):
        car = gymnasium.make("MountainCar-v0")
        env = gymnasium.wrappers.TransformReward(car, lambda reward: reward * scale)  # noqa: B023
        runs[scale] = studies.train(env, Q, features="identity", **SMALL)
    assert [one.returns()[0, 0, -1, 0] for one in runs.values()] == [-2, -20]
    assert runs[1].metrics()["reward"].tolist() == [-1] * 4
    assert scale == 10


@pytest.mark.parametrize(
    ("written", "edit"),
    [
        ({"paid": "PAY"}, lambda plugin: setattr(plugin, "PAY", 5.0)),
        ({"paid": "TABLE[0]"}, lambda plugin: plugin.TABLE.fill(5)),
        ({"paid": "self.rate"}, lambda plugin: setattr(plugin.Stall, "rate", 5.0)),
        ({"prepared": "SETTINGS['pay']"}, lambda plugin: plugin.SETTINGS.update(pay=5.0)),
        ({"prepared": "os.environ['PAY']"}, lambda _: os.environ.update(PAY="5")),
        ({"prepared": "np.loadtxt('pay.txt')"}, lambda _: Path("pay.txt").write_text("5")),
        ({}, lambda _: load(paid="5.0")),
    ],
)
def test_an_edit_reaches_the_next_result_and_not_the_last(written, edit, monkeypatch):
    monkeypatch.setenv("PAY", "1")
    Path("pay.txt").write_text("1")
    plugin = load(**written)
    before = studies.train("stall", Q, **SMALL)
    edit(plugin)
    assert paid(before) == {1}
    after = studies.train("stall", Q, **SMALL)
    assert (paid(before), paid(after)) == ({1}, {5})


def test_compiled_code_is_also_that_of_the_call():
    plugin = load(paid="PAY")
    before = studies.train("stall", Q, features="signed", **SMALL | {"debug": False})
    policy, best = before.policy(greedy=True), before.weights()[-1, :, 0].argmax()
    plugin.PAY, plugin.SIGN = 5.0, -1.0
    studies.train("stall", Q, features="signed", **SMALL)
    assert before.returns()[0, 0, -1, 0] == 1
    assert [policy(0), policy(0), before.policy(greedy=True)(0)] == [best] * 3
    assert (plugin.PAY, plugin.SIGN) == (5, -1)


def test_features_from_a_file_that_has_changed_still_score_and_act_as_they_did():
    Path("scale.txt").write_text("1")
    load(scale="np.loadtxt('scale.txt')")
    before = studies.train("stall", Q, features="signed", **SMALL)
    expected = before.policy().probabilities([[0]])
    Path("scale.txt").write_text("-1")
    assert before.returns()[0, 0, -1, 0] == 1
    np.testing.assert_array_equal(before.policy().probabilities([[0]]), expected)
    with pytest.raises(UserError, match="scale.txt has changed since pipeline.run was called"):
        before.metrics()


def test_what_the_code_does_to_its_own_values_stays():
    plugin = load()
    runs, counts = studies.train("stall", Q, **SMALL), []
    for _ in range(3):
        runs.returns()
        counts.append(len(plugin.CALLS))
    assert counts[0] < counts[1] < counts[2]


def test_a_log_that_was_edited_is_not_passed_off_as_the_one_that_was_learned_from():
    rows = studies.train("aliased_states", Q, experience="uniform", steps=300).experience().copy()
    log = studies.write_log(rows, "log.csv")
    runs = studies.train("aliased_states", Q, experience=log, evaluation={"objectives": "fqe"})
    rows["reward"] *= 7
    studies.write_log(rows, "log.csv")
    assert runs.experience()["reward"].max() < 7
    with pytest.raises(UserError, match="the log of run 0 has changed since"):
        runs.returns()


def test_compiled_code_follows_a_global_that_setup_sets(monkeypatch):
    load(prepared="TABLE.fill(float(os.environ['PAY'])) or 1", paid="TABLE[0]")
    for amount in (1, 5):
        monkeypatch.setenv("PAY", str(amount))
        source = read_config(studies.write_config(STALL)).experiments["study"].new_source()
        assert next(source.rows(0, 0, 1))["reward"] == amount
        fingerprint.refresh()


def test_a_logs_warnings_are_those_of_the_stored_study(capsys):
    rows = studies.train("mountain_car", Q, experience="uniform", features="identity", **SMALL)
    rows = np.tile(rows.experience(), 2)
    rows["observation"] *= 100
    rows["next_observation"] *= 100
    log = studies.write_log(rows, "a.csv") | {"files": ["a.csv", "b.csv"]}
    studies.write_log(rows, "b.csv")
    keys = {"experience": log, "features": "identity", "evaluation": {"objectives": []}}
    section = {"environment": "mountain_car", "learners": {"q": Q}} | keys
    stored = studies.run(section, "generate").warnings()
    with pytest.warns(UserWarning) as shown:
        runs = pipeline.run("mountain_car", Q, debug=True, **keys)
    assert [str(one.message) for one in shown] == runs.warnings() == stored
    assert len(stored) >= 2 and {one.filename for one in shown} == {__file__}
    assert "How the logs are read:\n  a.csv" in capsys.readouterr().err
