"""Every critic against its dense equations, as a predictor and in ACE."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pipeline
from pipeline.errors import UserError
from pipeline.learners import widths
from tests import dense, studies
from tests.learners.test_ace import CAR, REPLAY
from tests.learners.test_own_trajectories import assert_as_alone, blocks  # noqa: F401
from tests.learners.test_widths import assert_close, each_setting
from tests.studies import COLLISION, train, write_log

CORRECTED = {"lambda": 0.6, "alpha_correction": 0.07}
CRITICS = {
    **dict.fromkeys(["td", "etd", "tree_backup", "vtrace"], {"lambda": 0.8}),
    **dict.fromkeys(["tdc", "gtd2", "pgtd2", "htd"], CORRECTED),
    "tdrc": {"lambda": 0.6, "beta": 0.3},
    "abtd": {"xi": 1.3},
    "true_online_etd": {"lambda": 0.7, "emphasis_decay": 0.4},
}
TARGET = np.linspace([0.95, 0.05], [0.6, 0.4], 8)
ROWS = np.random.default_rng(0).normal(size=(8, 4)).round(1) * (np.eye(8, 4) == 0)
CHAIN = {"name": "collision", "time_limit": 5}
TABLES = {
    "predict": {"policy": {"name": "table", "rows": TARGET}, "gamma": 0.9},
    "features": {"name": "table", "rows": ROWS},
    "experience": [0.8, 0.2],
    "steps": 200,
}


def learner(critic, **more):
    return {"name": "prediction", "critic": critic, "alpha_critic": 0.02} | CRITICS[critic] | more


def expected(rows, parameters, table=ROWS, target=TARGET, active=1):
    encode, policy = (lambda s, own=own: own[int(s[0])] for own in (table, target))
    return list(dense.prediction(rows, encode, policy, 0.9, parameters, active))[-1]


@pytest.mark.parametrize("critic", CRITICS)
@settings(max_examples=3)
@given(seed=st.integers(0, 1000), start=st.lists(st.floats(-2, 2), min_size=4, max_size=4))
def test_a_predictor_follows_its_dense_equations(critic, seed, start):
    chosen = learner(critic, initial_weights=start)
    runs = train(CHAIN, chosen, **TABLES, seed=seed, debug=True)
    assert runs.experience()["truncated"].any() and runs.weights()[0].tolist() == [start]
    assert_close(runs.weights()[-1], expected(runs.experience(), chosen))


@pytest.mark.parametrize("critic", CRITICS)
def test_the_same_critic_serves_ace(critic):
    chosen = learner(critic, name="ace", gamma=0.9, alpha_actor=0.05)
    runs = train(CAR | {"time_limit": 25}, chosen, **REPLAY | {"steps": 60}, debug=True)
    *_, theta = dense.ace(runs.experience(), dense.CAR_TILES, 3, chosen)
    assert_close(runs.weights()[-1], theta)


@pytest.mark.parametrize(
    "emphasis", [{"emphasis": "ideal"}, {"emphasis": "direct", "alpha_emphasis": 0.1}]
)
def test_emphasis_decay_holds_for_every_estimate_of_the_followon(emphasis):
    chosen = learner("td", name="ace", gamma=0.9, alpha_actor=0.05, emphasis_decay=0.3, **emphasis)
    runs = train(CAR | {"time_limit": 9}, chosen, **REPLAY | {"steps": 30}, debug=True)
    *_, theta = dense.ace(runs.experience(), dense.CAR_TILES, 3, chosen)
    assert_close(runs.weights()[-1], theta)


@pytest.mark.parametrize("critic", CRITICS)
@pytest.mark.slow
def test_in_lanes_with_features_drawn_for_each_run(critic):
    chosen = learner(critic, alpha_critic=np.linspace(0.001, 0.05, 16))
    runs = train("collision", chosen, **COLLISION, runs=2, steps=300)
    tables = [runs.family(0, run).features.dense(np.arange(8)[:, None]) for run in (0, 1)]
    assert (tables[0] != tables[1]).any()
    for number, parameters in list(each_setting(runs))[::5]:
        for run, table in enumerate(tables):
            theirs = expected(runs.experience(0, run), parameters, table, [[1, 0]] * 8, 3)
            assert_close(runs.weights(number, run)[-1], theirs)


FOURIER = {
    "predict": {"policy": "energy_pumping", "gamma": 0.9},
    "features": {"name": "fourier", "order": 2},
    "experience": "uniform",
}


@pytest.mark.parametrize(
    ("environment", "critic", "keys", "own_trajectories"),
    [
        (CHAIN, "pgtd2", TABLES, True),
        ("collision", "td", COLLISION, False),
        pytest.param(CAR, "true_online_etd", FOURIER, True, marks=pytest.mark.slow),
        pytest.param(
            CHAIN, "abtd", TABLES | {"experience": "online"}, True, marks=pytest.mark.slow
        ),
    ],
)
@pytest.mark.slow_except("collision-td-keys1-False")
def test_a_cell_has_the_same_bits_in_every_arrangement(
    environment,
    critic,
    keys,
    own_trajectories,
    blocks,  # noqa: F811
):
    keys, sizes = keys | {"steps": 2000}, [0.01, 1e9]
    chosen = learner(critic, alpha_critic=sizes, initial_weights=0.5)
    runs = assert_as_alone(environment, chosen, runs=5, **keys)
    assert (widths.OWN_TRAJECTORY_WIDTH in blocks) == own_trajectories and (
        runs.diverged_at > 0
    ).sum(axis=1).tolist() == [
        0,
        5,
    ]
    wide = train(environment, chosen | {"alpha_critic": [*sizes, 0, 1, 2]}, runs=2, **keys)
    for cell in np.ndindex(2, 2):
        np.testing.assert_array_equal(wide.weights(*cell), runs.weights(*cell))


def test_online_the_target_acts():
    runs = train(CHAIN, learner("td"), **TABLES | {"experience": "online"}, record=True, debug=True)
    rows = runs.experience()
    chances = TARGET[rows["observation"][:, 0].astype(int), rows["action"]]
    np.testing.assert_allclose(rows["behaviour_probability"], chances)
    assert_close(runs.weights()[-1], expected(rows, learner("td")))


def test_results_follow_the_target_and_on_a_log_the_seed_of_the_features():
    log = write_log(train("collision", learner("td"), **COLLISION, steps=300).experience(), "a.csv")
    section = COLLISION | {"environment": "collision", "experience": log}
    section["learners"] = {"td": learner("td")}
    changes = [{}, {"policy": [0.9, 0.1]}, {"gamma": 0.5}]
    sections = [(section | {"predict": section["predict"] | one}, 1) for one in changes]
    last = [
        studies.run(one, seed=seed)["td"].weights(0, 0)[-1].tobytes()
        for one, seed in [*sections, (section, 2), (section, 1)]
    ]
    assert len(set(last)) == 4 and last[0] == last[-1]


def test_control_learners_take_initial_weights_too():
    chosen = {"name": "q_learning", "alpha": 0, "gamma": 1, "initial_weights": [[5], [1, 2, 3]]}
    runs = train("aliased_states", chosen, steps=10, debug=True)
    assert [runs.weights(n)[-1].tolist() for n in (0, 1)] == [[[5, 5, 5]] * 2, [[1, 2, 3]] * 2]


@pytest.mark.parametrize(
    ("chosen", "keys", "message"),
    [
        ({}, {"predict": None}, "prediction needs `predict"),
        ({}, {"predict": {"policy": [1, 0]}}, "predict: the key 'gamma' is missing"),
        ({}, {"predict": {"policy": [1], "gamma": 1}}, "predict.policy: .* has 2 actions"),
        ({}, {"experience": {"name": "table", "rows": [[1, 0]] * 7}}, "7 rows, but there are 8"),
        ({}, {"experience": {"name": "table", "rows": [[1, 1]] * 8}}, "for state 0 add up to 2"),
        ({}, {"features": {"name": "table", "rows": [[1]] * 7 + [[1, 2]]}}, "row 7 .* has 2"),
        ({}, {"features": {"name": "random_binary", "size": 2, "active": 3}}, "only 2 features"),
        ({}, {"evaluation": {"objectives": "episodic"}}, "use value_error"),
        ({"initial_weights": [1, 2]}, {}, "2 numbers, but there are 6 features"),
        ({"critic": "gq", "alpha_correction": 1}, {}, "learns action values"),
        ({"emphasis_decay": 0.5}, {}, "is for critic etd"),
        ({"name": "ace", "gamma": 1, "alpha_actor": 1}, {}, "this experiment has `predict`"),
    ],
)
def test_mistakes_are_named(chosen, keys, message):
    with pytest.raises(UserError, match=message):
        train("collision", learner("td") | chosen, **COLLISION | keys, steps=10)


PLUGIN = """
from pipeline.component import NonNegative
from pipeline.learners.critics.td import td_error
from pipeline.learners.ace.parts import Critic

class Mine(Critic):
    name = "td"
    rate: NonNegative
    def setup(self, block, features, policy):
        self.w = block.weights(features)
    def update(self, step, followon):
        self.w.add(self.rate * step.rho * td_error(self.w, step), step.x)
        return 0.0
"""


@pytest.mark.usefixtures("forget_plugins")
def test_a_users_td_takes_precedence_and_never_passes_for_the_one_in_stored_results():
    chosen = learner("td", **{"lambda": 0})
    section = TABLES | {"environment": CHAIN, "runs": 2, "keep_policies": "best"}
    section |= {"predict": COLLISION["predict"], "features": "one_hot"}
    studies.run(section | {"learners": {"td": chosen | {"alpha_critic": [0.02, 0.5]}}})
    before = pipeline.load("results/study").summary()
    Path("mine.py").write_text(PLUGIN)
    pipeline.load_plugins("mine.py")
    mine = train(CHAIN, {"name": "prediction", "rate": 0.02}, **TABLES, debug=True)
    assert_close(mine.weights()[-1], expected(mine.experience(), chosen))
    assert before.equals(pipeline.load("results/study").summary())
    with pytest.raises(UserError, match="not the one that made these results"):
        pipeline.load("results/study")["td"].metrics()


def test_ace_is_evaluated_on_the_features_that_its_run_drew():
    chosen = {"name": "ace", "gamma": 0.9, "alpha_actor": 0.3, "alpha_critic": 0.1}
    keys = COLLISION | {"predict": None, "evaluation": {"objectives": "exact"}, "debug": True}
    runs = train("collision", chosen, **keys, runs=2, steps=200)
    visits = np.array([2, 4, 6, 8, 8, 4, 2, 1]) / 35
    for run in (0, 1):
        table = runs.family(0, run).features.dense(np.arange(8)[:, None])
        *_, theta = dense.ace(runs.experience(0, run), lambda s, x=table: x[int(s[0])], 2, chosen)
        assert_close(runs.weights(0, run)[-1], theta)
        onward = [dense.softmax(theta @ x)[0] for x in table]
        value = visits @ np.cumprod(onward[::-1])[::-1]
        assert runs.returns()[0, run, -1, 0] == pytest.approx(value)
