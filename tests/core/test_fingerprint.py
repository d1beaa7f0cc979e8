"""Results and compiled code follow what code means, and the values that it freezes."""

import json
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pipeline
from pipeline.config.reading import read_config
from pipeline.core import fingerprint
from pipeline.core.fingerprint import Snapshot
from pipeline.core.values import Reader
from pipeline.environments import mountain_car
from pipeline.environments.base import Environment
from pipeline.environments.mountain_car import MountainCar, Valley
from pipeline.grid.plan import Plan
from pipeline.kernels.compiled import compiled
from pipeline.spaces import Space
from tests import studies
from tests.studies import cells_computed, execute, small, write_config

pytestmark = pytest.mark.usefixtures("forget_plugins")

Q = {"name": "q_learning", "alpha": 0.1, "gamma": 0.9}
SHOP = """
import json, os, types
import numpy as np
import prices
from pipeline.environments import mountain_car
from pipeline.environments.base import Environment
from pipeline.environments.mountain_car import MountainCar, Valley
from pipeline.kernels.compiled import compiled
from pipeline.spaces import Space

HERE = os.path.dirname(__file__)
PRICE = json.load(open(os.path.join(HERE, "price.json")))
TABLE = np.array([0.0, PRICE])
SETTINGS = types.SimpleNamespace(price=PRICE)

def pays(amount):
    return compiled(lambda: amount)

closed = pays(PRICE)

@compiled
def with_default(amount=PRICE):
    return amount

class Shop(Environment):
    name, actions, space = "shop", 2, Space((0,), (0,), discrete=True)

    def setup(self):
        self.amount = {prepared}

    def start(self, rng):
        return (0.0,)

    def step(self, state, action, noise):
        return state, self.amount + {paid}, True
"""


def shop(price, paid="PRICE", prepared="0.0", folder="."):
    Path(folder).mkdir(exist_ok=True)
    Path(folder, "price.json").write_text(json.dumps(price))
    Path(folder, "prices.py").write_text(f"PRICE = {price}")
    Path(folder, "shop.py").write_text(SHOP.format(paid=paid, prepared=prepared))
    section = small(environment="shop", features=None, runs=1, steps=5, learners={"q": Q})
    return write_config(section, plugins=[f"{folder}/shop.py"])


def key(path):
    return read_config(path).experiments["study"].experience_key(0)


@pytest.mark.parametrize(
    "paid", ["PRICE", "TABLE[1]", "prices.PRICE", "closed()", "with_default()"]
)
def test_rewards_follow_a_frozen_value(paid):
    for price in (1.0, 5.0):
        execute(shop(price, paid), "generate")
        assert pipeline.load("results/study").experience(0)["reward"].tolist() == [price] * 5


@pytest.mark.parametrize(
    "prepared",
    ["SETTINGS.price", "getattr(prices, 'PRI' + 'CE')", "globals()['PRICE']", "eval('PRICE')"],
)
def test_keys_follow_values_that_setup_reads(prepared):
    one, five, again = (key(shop(price, "0.0", prepared)) for price in (1.0, 5.0, 1.0))
    assert one == again != five


def test_the_plan_names_the_value_that_changed():
    execute(shop(1.0), "generate")
    assert Plan("grid.yaml").works[0].why_again() is None
    why = Plan(shop(5.0)).works[0].why_again()
    assert why == "study: computing again, as the code of Shop has changed (PRICE in shop.py)"
    assert why in studies.offtrace("plan", "grid.yaml")
    assert why in studies.snakemake("generate", "--configfile", "grid.yaml")


def test_the_plan_names_the_key_or_the_log_that_changed():
    rows = studies.run(small(), "generate").experience(0).copy()
    assert "`steps` has changed" in Plan(write_config(small(steps=50))).works[0].why_again()
    assert Plan(write_config(small(runs=5))).works[0].why_again() is None
    section = small(experience=studies.write_log(rows, "a.csv"), runs=1)
    studies.run(section, "generate")
    rows["reward"] = 3
    studies.write_log(rows, "a.csv")
    assert "the log has changed for run 0" in Plan("grid.yaml").works[0].why_again()


def test_comments_layout_location_and_unused_code_recompute_and_recompile_nothing(monkeypatch):
    monkeypatch.setenv("OFFTRACE_CACHE", "cache")
    execute(shop(7.0, prepared="len(HERE) * 0.0"), "generate")
    kernels = set(Path("cache").rglob("*.kernel"))
    path, plugin = shop(7.0, prepared="len( HERE )*0.00", folder="moved"), Path("moved/shop.py")
    edited = plugin.read_text().replace(
        "noise):", 'noise: tuple) -> tuple:\n\n        "Pays."  # well'
    )
    plugin.write_text(f"# A shop.\n{edited}\nUNUSED = 3\n\ndef unused():\n    return UNUSED\n")
    assert cells_computed(execute(path, "generate"), "generate") == 0
    studies.train("shop", Q, experience="uniform", steps=5).experience()
    assert kernels == set(Path("cache").rglob("_behave*.kernel")) != set()


PAY = 1.0


@compiled
def pay():
    return PAY


def test_a_notebook_cell_can_change_a_constant_without_defining_the_class_again(monkeypatch):
    class Stall(Environment):
        name, actions, space = "stall", 2, Space((0,), (0,), discrete=True)

        def start(self, rng):
            return (0.0,)

        def step(self, state, action, noise):
            return state, pay(), True

    for amount in (1.0, 5.0, 1.0):
        monkeypatch.setitem(globals(), "PAY", amount)
        assert (
            studies.train("stall", Q, experience="uniform", steps=3).experience()[0]["reward"]
            == amount
        )


def test_a_file_edited_after_its_import_does_not_pass_for_the_code_that_runs():
    def read(imported, edited):
        Path("late.py").write_text(f"def f():\n    return {imported}\n")
        namespace = {}
        exec(
            compile(Path("late.py").read_text(), str(Path("late.py").absolute()), "exec"), namespace
        )
        Path("late.py").write_text(f"def f():\n    return {edited}\n")
        return fingerprint.Snapshot().fingerprint(namespace["f"])

    assert read(11, 12) != read(12, 12)


def test_what_a_plugin_does_to_its_own_values_is_no_edit():
    path = shop(1.0, prepared="CALLS.append(1) or 0.0")
    Path("shop.py").write_text(Path("shop.py").read_text() + "\nCALLS = []\n")
    assert cells_computed(execute(path, "generate"), "generate") == 1
    assert execute(path, "generate") == []


INSTALLED = """
import gymnasium, numpy, bystander

class Lamp(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Discrete(2)
    def reset(self, *, seed=None, options=None):
        return 0, {}
    def step(self, action):
        return 0, bystander.pay(), True, False, {}
"""


def test_an_installed_environment_is_keyed_to_its_own_package_alone(monkeypatch):
    from pipeline.core import libraries

    site = Path("site-packages").absolute()
    (site / "lamp").mkdir(parents=True)
    monkeypatch.syspath_prepend(site)
    monkeypatch.setitem(
        gymnasium.registry, "Lamp-v0", gymnasium.envs.registration.EnvSpec("Lamp-v0", "lamp:Lamp")
    )
    path = write_config(small(environment={"name": "gymnasium", "id": "Lamp-v0"}, features=None))

    def after(name, text):
        (site / name).write_text(text)
        libraries.package_digest.cache_clear()
        return key(path)

    (site / "bystander.py").write_text("def pay(): return 1")
    first = after("lamp/__init__.py", INSTALLED)
    assert after("bystander.py", "def pay(): return 1\nMORE = 2") == first
    assert after("lamp/__init__.py", f"# A lamp.{INSTALLED}") == first
    assert after("lamp/levels.txt", "#..#") != first
    del sys.modules["lamp"], sys.modules["bystander"]


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.tuples(inner, inner)
        | st.dictionaries(st.text(max_size=2), inner, max_size=3)
        | st.lists(st.floats(allow_nan=False, width=16), max_size=3).map(np.array)
    ),
)


@given(VALUES, VALUES)
def test_values_have_equal_digests_exactly_when_they_are_the_same(one, other):
    import copy

    def digest(value):
        return Reader("").digest(value)

    assert digest(one) == digest(copy.deepcopy(one))
    with np.printoptions(floatmode="unique"):
        assert (digest(one) == digest(other)) == (repr(one) == repr(other))


def test_the_code_of_a_recursive_function_counts():
    def fingerprint_with(base):
        namespace = {"__name__": "__main__"}
        exec(f"def power(n):\n    return {base} * power(n - 1) if n else 1", namespace)
        return Snapshot().fingerprint(namespace["power"])

    assert fingerprint_with(2) == fingerprint_with(2) != fingerprint_with(3)


def test_a_reused_digest_follows_a_replaced_constant_of_the_package(monkeypatch):
    snapshots = [Snapshot()]

    def next_digests():
        snapshots.append(Snapshot(snapshots[-1]))
        return [snapshots[-1].fingerprint(one) for one in (MountainCar, Valley, Environment)]

    before = next_digests()
    assert next_digests() == before
    with monkeypatch.context() as patch:
        patch.setattr(mountain_car, "GRAVITY", 0.003)
        for _ in range(2):
            changed = [new != old for new, old in zip(next_digests(), before, strict=True)]
            assert changed == [True, True, False]
    assert next_digests() == before
