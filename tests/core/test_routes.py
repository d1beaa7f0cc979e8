"""A number reaches a plugin by many routes. An edit of it always changes the key, or is refused."""

import os
import sqlite3
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import pipeline
from pipeline.config.reading import read_config
from pipeline.core.tracebacks import explain
from pipeline.errors import UserError
from pipeline.grid.plan import Plan
from pipeline.kernels.compiled import interpreted
from tests import studies
from tests.studies import cells_computed, execute, write_config

pytestmark = pytest.mark.usefixtures("forget_plugins", "own_modules")

HEAD = """
import collections, contextlib, copy, dataclasses, functools, importlib, json, os, pathlib, random
import re, sqlite3, time, types, weakref
import gymnasium, numpy as np
from pipeline.plugin import *
from pipeline.spaces import Space
"""
ROUTES = {
    "constant": ("N = NUMBER", "N"),
    "private constant": ("__R = NUMBER\ndef get(): return __R", "get()"),
    "default": ("def get(n=NUMBER): return n", "get()"),
    "closure": ("get = (lambda n: lambda: n)(NUMBER)", "get()"),
    "class": ("class Prices:\n    n = NUMBER", "Prices.n"),
    "dataclass": ("@dataclasses.dataclass\nclass P:\n    n: float = NUMBER", "P().n"),
    "array": ("TABLE = np.array([0, NUMBER])[::-1]", "TABLE[0]"),
    "items": ("ITEMS = {'n': NUMBER}.items()", "dict(ITEMS)['n']"),
    "values": ("VALUES = {'n': NUMBER}.values()", "list(VALUES)[0]"),
    "deque": ("QUEUE = collections.deque([NUMBER])", "QUEUE[0]"),
    "bound method": ("get = {'n': NUMBER}.get", "get('n')"),
    "memoryview": ("VIEW = memoryview(np.array([NUMBER]))", "VIEW[0]"),
    "pattern": ("PATTERN = re.compile('NUMBER')", "float(PATTERN.pattern)"),
    "code": ("CODE = compile('NUMBER', '', 'eval')", "types.FunctionType(CODE, {})()"),
    "weak reference": ("weak = weakref.ref(KEPT := np.array(NUMBER))", "float(weak())"),
    "deep list": (
        "DEEP = functools.reduce(lambda inner, _: [inner], range(150), NUMBER)",
        "functools.reduce(lambda outer, _: outer[0], range(150), DEEP)",
    ),
    "partial": ("get = functools.wraps(abs)(functools.partial(abs, NUMBER))", "get()"),
    "singledispatch": (
        "get = functools.singledispatch(lambda x: 0.0)\nget.register(int)(lambda x: NUMBER)",
        "get(1)",
    ),
    "frompyfunc": ("get = np.frompyfunc(lambda x: NUMBER, 1, 1)", "get(0)"),
    "typed dict": ("import numba.typed\nD = numba.typed.Dict()\nD[0] = NUMBER", "D[0]"),
    "jitclass": (
        "from numba.experimental import jitclass\n@jitclass([])\nclass J:\n"
        "    def __init__(self): pass\n    def n(self): return NUMBER",
        "J.class_type.jit_methods['n'].py_func(None)",
    ),
    "module": ("import held", "held.N"),
    "import_module": ("", "importlib.import_module('held').N"),
    "import_module at the top": ("HELD = importlib.import_module('held')", "HELD.N"),
    "variable": ("", "float(os.environ['THE' + '_n'.upper()])"),
    "named variable": ("", "float(os.getenv('THE_N'))"),
    "text file": ("", "float(pathlib.Path('n.txt').read_text())"),
    "file at the top": ("N = np.loadtxt('n.txt')", "N"),
    "cached file": ("@functools.cache\ndef get(): return np.loadtxt('n.txt')", "get()"),
    "open file": ("FILE = open('n.txt')", "float(FILE.seek(0) * '' + FILE.read())"),
    "npz": ("DATA = np.load('n.npz')", "DATA['n']"),
    "hdf5 dataset": ("import h5py\nDATA = h5py.File('n.h5')['n']", "DATA[0]"),
    "hdf5 file": ("import h5py", "h5py.File('n.h5')['n'][0]"),
    "database": ("DB = sqlite3.connect('n.db')", "DB.execute('select * from t').fetchone()[0]"),
    "python generator": ("DRAWS = (NUMBER for _ in iter(int, 1))", "next(DRAWS)"),
    "shared generator": ("RNG = np.random.default_rng(int(NUMBER))", "RNG.random()"),
    "shared random": ("RNG = random.Random(NUMBER)", "RNG.random()"),
    "copied generator": ("RNG = np.random.default_rng(int(NUMBER))", "copy.deepcopy(RNG).random()"),
    "own generator": ("SEED = int(NUMBER)", "np.random.default_rng(SEED).random()"),
}  # fmt: skip
"""The lines at the top of a plugin, and an expression that then gives the number."""
LATE = ["import_module", "named variable", "npz", "open file", "hdf5 dataset", "hdf5 file"]
REFUSED = {"deep list", "database", "python generator", "shared generator", "shared random"}

GYM = """
class Mine(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Discrete(2)
    def __init__(self):
        self.started, self.steps, self.n = time.time(), 0, {built}
    def reset(self, *, seed=None, options=None):
        return 0, {{}}
    def step(self, action):
        self.steps += 1
        return 0, float({paid}), True, False, {{}}
gymnasium.registry["Mine-v0"] = gymnasium.envs.registration.EnvSpec("Mine-v0", Mine)
"""
Q = {"name": "q_learning", "alpha": 0.5, "gamma": 0.9}
GYM_ID = {"environment": {"name": "gymnasium", "id": "Mine-v0"}}
PLACES = {
    "environment": ("""
class Mine(FiniteMdp):
    name = "mine"
    def setup(self):
        self.scratch, self.started = np.empty(50), time.time()
        self.tabulate({0: {a: [(1.0, 0, float(READ), True)] for a in (0, 1)}}, start=[1.0])
""", {"environment": "mine"}),
    "a global that setup sets": ("""
PAY = np.zeros(1)
class Mine(Environment):
    name, actions, space = "mine", 2, Space((0,), (0,), discrete=True)
    def setup(self):
        PAY[0] = READ
    def start(self, rng):
        return (0.0,)
    def step(self, state, action, noise):
        return state, PAY[0], True
""", {"environment": "mine"}),
    "features": ("""
class Mine(Features):
    name, binary = "mine", False
    def setup(self, space):
        self.size, self.active, self.n = 1, 1, float(READ)
    def encode(self, observation, x):
        x.put(0, 0, self.n)
""", {"features": "mine"}),
    "critic": ("""
class Mine(Critic):
    name = "mine"
    alpha_critic: NonNegative
    def setup(self, block, features, policy):
        self.alpha, self.w = self.alpha_critic * float(READ), block.weights(features)
    def update(self, step, followon):
        return self.alpha
""", {"learners": {"q": {
        "name": "ace", "critic": "mine", "gamma": 0.9, "alpha_actor": 0.1, "alpha_critic": [0, 1]
    }}}),
    "objective": ("""
class Mine(Objective):
    name = "mine"
    def setup(self, trial):
        self.trial, self.n = trial, float(READ)
    def evaluate(self, weights, step, samples):
        return Scores(np.full((len(weights), 1), self.n), {})
""", {"evaluation": {"objectives": ["mine"]}}),
    "evaluate": ("""
class Mine(Objective):
    name = "mine"
    def evaluate(self, weights, step, samples):
        return Scores(np.full((len(weights), 1), READ), {})
""", {"evaluation": {"objectives": ["mine"]}}),
    "constructor": (GYM.format(built="READ", paid="self.n * (self.steps > 5000)"), GYM_ID),
    "step": (GYM.format(built="0", paid="READ"), GYM_ID),
}  # fmt: skip
"""A component that takes the number from READ, and the keys of the config that use it."""


@pytest.fixture
def own_modules(monkeypatch):
    import gymnasium

    monkeypatch.setenv("THE_N", "0")
    yield
    gymnasium.registry.pop("Mine-v0", None)
    for name in ("held", "fast"):
        sys.modules.pop(name, None)


def study(route, place, number, extra="", **changes):
    """Writes the number wherever a route may look for it, and a plugin that takes one route."""
    (top, read), (component, keys) = ROUTES.get(route, route), PLACES[place]
    for name in ("n.txt", "n.npz", "n.h5", "n.db"):
        Path(name).unlink(missing_ok=True)  # an earlier plugin may hold it open
    os.environ["THE_N"] = str(number)
    Path("n.txt").write_text(str(number))
    Path("held.py").write_text(f"N = {number}")
    np.savez("n.npz", n=number)
    if "h5py" in top:
        with pytest.importorskip("h5py").File("n.h5", "w") as file:
            file["n"] = [number]
    if "sqlite3" in top:
        sqlite3.connect("n.db").executescript(f"create table t(n); insert into t values({number})")
    top = top.replace("NUMBER", str(number))
    Path("mine.py").write_text(HEAD + extra + top + component.replace("READ", read))
    section = {"environment": "aliased_states", "runs": 1, "steps": 4, "learners": {"q": Q}}
    section["evaluation"] = {"episodes": 1, "max_steps": 1}
    return write_config(section | keys | changes, plugins=["mine.py"])


def key(path):
    """Of the returns, which holds those of the experience and the weights."""
    experiment = read_config(path).experiments["study"]
    objective = next(iter(experiment.objectives))
    return experiment.returns_key(experiment.variants[0], 0, objective, experiment.full)


def check_route(route, place, one, other):
    if route in REFUSED:
        with pytest.raises(UserError, match="would go unseen|differently each time"):
            key(study(route, place, one))
        return
    first, edited = (key(study(route, place, number)) for number in (one, other))
    harmless = "# A comment.\nUNUSED = 3\ndef unused():\n    return open('other.txt')\n"
    assert first == key(study(route, place, one, harmless)) != edited


@pytest.mark.parametrize("route", ROUTES)
def test_every_route_into_setup_changes_the_key_or_is_refused(route):
    check_route(route, "environment", 1.0, 2.0)


@given(
    st.sampled_from(sorted(ROUTES.keys() - {"typed dict", "jitclass"})),
    st.sampled_from(sorted(PLACES.keys() - {"evaluate"})),
    st.lists(st.integers(1, 10**6).map(float), min_size=2, max_size=2, unique=True),
)
@settings(max_examples=25, phases=[Phase.generate])
def test_any_route_into_any_component_changes_the_key_or_is_refused(route, place, numbers):
    check_route(route, place, *numbers)


@pytest.mark.slow
@pytest.mark.parametrize("place", sorted(PLACES.keys() - {"evaluate"}))
def test_every_route_into_every_component(place):
    for route in ROUTES:
        check_route(route, place, 1.0, 2.0)


@pytest.mark.parametrize(
    "route", [name for name, (top, _) in ROUTES.items() if "NUMBER" in top] + LATE
)
def test_a_fingerprint_alone_follows_what_the_code_holds(route):
    """No trial build calls `evaluate`, so nothing else could notice."""
    if "RNG" in ROUTES[route][0]:
        with pytest.raises(UserError, match="RNG in mine.py"):
            key(study(route, "evaluate", 1.0))
    else:
        check_route(route, "evaluate", 1.0, 2.0)


def returns(path):
    with interpreted():
        jobs = execute(path)
    study = pipeline.load("results/study")
    return float(study["q"].returns(study.objectives[0])[0, 0, -1, 0]), jobs


@pytest.mark.parametrize(
    ("route", "place", "reason"),
    [
        ("text file", "environment", "sets up has changed (the file n.txt, Mine.reward"),
        ("variable", "environment", "sets up has changed (Mine.reward"),
        ("npz", "objective", "has changed (DATA in mine.py)"),
        ("text file", "step", "(the file n.txt, a trial of Mine)"),
    ],
)
def test_stored_returns_follow_the_number_and_the_plan_says_why(route, place, reason):
    assert returns(study(route, place, 1.0))[0] == 1
    assert returns(study(route, place, 1.0)) == (1, [])
    assert reason in Plan(study(route, place, 2.0)).works[0].why_again()
    assert returns("grid.yaml")[0] == 2
    number, jobs = returns(study(route, place, 1.0))
    assert number == 1 and cells_computed(jobs, "evaluate") == 0


def test_a_key_does_not_depend_on_the_grid_around_a_users_rule():
    def with_values(*values):
        learner = PLACES["critic"][1]["learners"]["q"] | {"alpha_critic": values}
        return key(study("text file", "critic", 3.0, learners={"q": learner}))

    assert with_values(0.1, 0.2) == with_values(0.2, 0.5)


@pytest.mark.parametrize(
    "read", ["np.random.default_rng().random()", "np.random.randint(1, 3)", "random.random()"]
)
@pytest.mark.parametrize("place", ["environment", "features", "critic", "objective"])
def test_a_component_that_is_built_at_random_is_refused(read, place):
    with pytest.raises(UserError, match="Mine.*each time"):
        key(study(("", read), place, 1.0))


def test_a_generator_that_setup_seeds_is_no_fault():
    check_route(("SEED = int(NUMBER)", "random.seed(SEED) or random.random()"), "features", 1, 2)


def test_an_unreadable_value_can_be_declared_incidental():
    declared = "__incidental__ = ('DB',)\n"
    assert key(study("database", "environment", 1.0, declared)) != key(
        study("database", "environment", 2.0, declared)
    )


def test_a_file_that_only_the_work_opens_is_refused_at_its_line():
    with pytest.raises(UserError, match=r"mine.py, line \d+: n.txt is first opened here"):
        returns(study("text file", "evaluate", 1.0))


@pytest.mark.parametrize(
    ("top", "read"),
    [
        ("import h5py", "h5py.File('n.h' + str(5), 'r')['n'][0]"),
        ("from pyarrow import csv", "float(csv.read_csv('n.txt').column_names[0])"),
        ("import sqlite3", "len([sqlite3.connect('file:n.db?mode=ro', uri=True)])"),
    ],
)
def test_so_is_one_that_a_library_opens_in_c(top, read):
    pytest.importorskip(top.split()[1])
    with pytest.raises(UserError, match=r"mine.py, line \d+: n.\w+ is first opened here"):
        returns(study((top, read), "evaluate", 1.0))


@pytest.mark.parametrize("held", ["h5py.File('n.h' + str(5)).close()", "['n.h' + str(5)]"])
@pytest.mark.parametrize("place", ["constructor", "objective"])
def test_a_file_with_a_computed_name_counts_whole_if_it_is_opened_or_held(held, place):
    if place == "objective":
        held = f"setattr(self, 'held', {held}) or 0"
    check_route(("import h5py", held), place, 1.0, 2.0)


def test_a_model_that_a_constructor_writes_under_a_new_name_is_no_input():
    written = "tempfile.NamedTemporaryFile(suffix='.xml', dir='.', delete=False).name"
    route = "import tempfile", f"setattr(self, 'model', {written})"
    assert key(study(route, "constructor", 1.0)) == key("grid.yaml")


def test_a_job_refuses_a_file_that_was_edited_after_planning():
    from pipeline.grid.frozen import FrozenPlan

    Plan(study("text file", "environment", 1.0)).freeze(Path("frozen"))
    Path("n.txt").write_text("2")
    with pytest.raises(UserError, match="since this run was planned.*the file n.txt"):
        FrozenPlan(Path("frozen")).experiment("study")


def test_stored_weights_do_not_act_through_edited_features():
    returns(study("text file", "features", 1.0))
    pipeline.load("results/study")["q"].policy()
    Path("n.txt").write_text("-1")
    with pytest.raises(UserError, match="since these results were made.*n.txt"):
        pipeline.load("results/study")["q"].policy()


def test_a_declared_signature_counts():
    route = "import numba\nget = numba.njit('{}(float64)')(lambda x: x)", "get(1.5)"
    keys = [key(study((route[0].format(t), route[1]), "evaluate", 1)) for t in ("i8", "f8", "i8")]
    assert keys[0] == keys[2] != keys[1]


@pytest.mark.parametrize("route", [("import fast", "fast.pay()"), ("import fast", "fast.PAID")])
def test_a_helper_with_numbas_own_cache_follows_an_edited_constant(route):
    Path("fast.py").write_text(
        "import numba\nfrom held import N\n@numba.njit(cache=True)\ndef pay():\n    return N\n"
        + "PAID = pay()" * ("PAID" in route[1])
    )
    assert [returns(study(route, "environment", n))[0] for n in (1.0, 2.0, 1.0)] == [1, 2, 1]
    assert sys.modules["fast"].pay.stats.cache_hits


def test_a_notebooks_compiled_helper_follows_an_edited_constant():
    route = "import numba\nN = NUMBER\npay = numba.njit(lambda: N)", "pay()"
    study(route, "environment", 1.0)
    pipeline.load_plugins("mine.py")
    for number in (1.0, 2.0):
        sys.modules["offtrace_plugin_mine"].N = number
        runs = studies.train("mine", Q, experience="uniform", steps=1, debug=True)
        assert runs.experience()["reward"] == number


def test_a_parameter_may_have_a_greek_name():
    learner = PLACES["critic"][1]["learners"]["q"] | {"α": [0.25, 0.5]}  # noqa: RUF001
    path = study("constant", "critic", 1.0, learners={"q": learner})
    Path("mine.py").write_text(Path("mine.py").read_text() + "    α: Unit\n")  # noqa: RUF001
    returns(path)
    assert returns(path)[1] == []
    for name in ("performance/q.npy", next(Path("results/study").glob("policies/q/*")).resolve()):
        stored = np.load(Path("results/study", name), mmap_mode="r")
        assert set(stored["α"]) == {0.25, 0.5}  # noqa: RUF001


@pytest.mark.parametrize("signature", ["", "'f8(f8[:])'"])
def test_a_helper_that_setup_calls_checks_its_indices(signature):
    top = f"import numba\n@numba.njit({signature})\ndef third(x): return x[2]"
    with pytest.raises(Exception, match="out of bounds") as raised:
        key(study((top, "third(np.zeros(2))"), "environment", 1.0))
    assert "mine.py, line" in explain(raised.value)


def test_an_environment_with_a_physics_engine_has_the_same_key_each_time():
    pytest.importorskip("Box2D")
    wrapped = "lambda: type('Mine', (gymnasium.Wrapper,), {})(gymnasium.make('LunarLander-v3'))"
    top = f"gymnasium.register('Mine-v0', {wrapped})\n"
    path = study((top, "0"), "features", 1.0, **GYM_ID)
    with pytest.warns(UserWarning, match="Overriding"):
        assert key(path) == key(path)
