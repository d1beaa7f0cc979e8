"""The Gaussian actor, and what scores its policies."""

import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, special, stats

import pipeline
from pipeline.errors import UserError
from pipeline.policies.distributions import log_density
from pipeline.policies.gaussian import softplus, softplus_slope
from tests import dense, studies
from tests.environments.test_continuous import SQUARE
from tests.learners.test_ace import assert_follows, learner
from tests.studies import ROOT, train

CRITICS = [
    "td",
    "tdc",
    "tdrc",
    "etd",
    "true_online_etd",
    "gtd2",
    "pgtd2",
    "htd",
    "tree_backup",
    "vtrace",
    "abtd",
]
SWING = {"name": "pendulum", "time_limit": 25}
PLAIN = {"features": "identity", "steps": 60, "checkpoint_every": 20, "debug": True}
UNSCORED = PLAIN | {"evaluation": {"objectives": []}}
WIDE = {"name": "gaussian", "mean": 0.3, "sd": 1.2}
ALIASED = {"features": "aliased", "experience": {"name": "gaussian", "mean": 1, "sd": 1}}
TD = {"name": "ace", "actor": "gaussian", "critic": "td", "gamma": 1, "critic_features": "one_hot"}
TD |= {"alpha_actor": 0.01, "alpha_critic": 0.05}


def gaussian(critic="td", emphasis="trace", **more):
    own = learner(critic, emphasis, actor="gaussian", sd="learned")
    own |= {"alpha_actor": 1e-5, "alpha_critic": 1e-3}
    own |= {"alpha_correction": 1e-3} if critic in ("tdc", "gtd2", "pgtd2", "htd") else {}
    own |= {"alpha_emphasis": 1e-3} if emphasis == "direct" else {}
    if critic == "abtd":
        own["xi"] = own.pop("lambda")
    return own | more


def expected(rows, chosen):
    outputs = rows["action"].shape[1] * (1 + (chosen["sd"] == "learned"))
    return dense.ace(rows, lambda seen: np.r_[seen, 1], outputs, chosen, binary=False)


@pytest.mark.parametrize("critic", CRITICS)
@settings(max_examples=3)
@given(
    st.fixed_dictionaries(
        {
            "emphasis": st.sampled_from(["direct", "ideal", "trace"]),
            "sd": st.sampled_from(["learned", 0.3, 1]),
            "eta": st.sampled_from([0.6, 1, 0]),
            "entropy_bonus": st.sampled_from([0.5, 0]),
            "optimizer": st.sampled_from([None, {"name": "adam"}]),
        }
    )
)
def test_each_rule_follows_its_dense_equations(critic, options):
    chosen = gaussian(critic, **options)
    runs = train(SWING, chosen, experience=WIDE, **UNSCORED)
    assert_follows(runs, expected(runs.experience(), chosen))


@pytest.mark.slow
@pytest.mark.parametrize(
    "options", [{"emphasis": "ideal"}, {"sd": 0.7, "optimizer": {"name": "adam"}}]
)
def test_compiled_lanes_follow_them_in_several_dimensions(options):
    chosen, sizes = gaussian("tdrc", entropy_bonus=0.3, **options), [1e-5, 1e-4, 3e-4]
    paying = SQUARE | {"wrappers": [{"name": "ClipReward", "min_reward": 1}]}
    keys = PLAIN | {"debug": False, "steps": 300, "evaluation": {"episodes": 2}}
    runs = train(paying, chosen | {"alpha_actor": sizes}, experience=WIDE, **keys)
    for setting, size in enumerate(sizes):
        last = list(expected(runs.experience(), chosen | {"alpha_actor": size}))[-1]
        assert last.all()
        np.testing.assert_allclose(runs.weights(setting)[-1], last, rtol=1e-9)
    assert (runs.returns() == 50).all()


@pytest.mark.parametrize("sd", ["learned", 0.5])
def test_a_step_is_along_finite_differences_of_log_pi(sd):
    chosen = gaussian(sd=sd, alpha_actor=1e-4)
    runs = train(SWING, chosen, experience=WIDE, **UNSCORED | {"steps": 12, "checkpoint_every": 1})
    weights, rows, metrics = runs.weights(), runs.experience(), runs.metrics()
    family, sizes = runs.policy().family, metrics.eval("1e-4 * rho * emphasis * td_error")
    for t in range(len(rows)):
        seen, action = rows["observation"][t : t + 1], rows["action"][t : t + 1]
        nudges = 1e-5 * np.eye(weights[t].size).reshape(-1, *weights[t].shape)
        logs = [
            [log_density(*family.gaussian(weights[t] + s * h, seen), action) for h in nudges]
            for s in (1, -1)
        ]
        slope = np.subtract(*logs).reshape(weights[t].shape) / 2e-5
        np.testing.assert_allclose(
            (weights[t + 1] - weights[t]) / sizes[t], slope, rtol=1e-5, atol=1e-8
        )


def test_online_it_draws_from_its_own_policy():
    chosen = gaussian()
    runs = train(SWING, chosen, record=True, **UNSCORED | {"steps": 400, "checkpoint_every": 1})
    rows, weights = runs.experience(), runs.weights()
    assert_follows(runs, expected(rows, chosen))
    outputs = np.einsum("tkf,tf->kt", weights[:-1], np.c_[rows["observation"], np.ones(400)])
    law, actions = stats.norm(outputs[0], np.logaddexp(0, outputs[1])), rows["action"][:, 0]
    np.testing.assert_allclose(rows["behaviour_probability"], law.pdf(actions), rtol=1e-10)
    assert stats.kstest(law.cdf(actions), "uniform").pvalue > 1e-3


@given(st.floats(-200, 700))
def test_softplus_and_its_slope(x):
    assert softplus(x) == pytest.approx(np.logaddexp(0, x), rel=1e-14, abs=0)
    assert softplus_slope(softplus(x)) == pytest.approx(special.expit(x), rel=1e-11, abs=0)


def exact_return(policy):
    """Of the counterexample, by quadrature."""
    states = np.arange(3.0)[:, None]
    laws = zip(
        policy.mean(states)[:, 0], policy.sd(states)[:, 0] * (not policy.greedy), strict=True
    )
    right = [
        integrate.quad(lambda z, m=m, s=s: special.expit(m + s * z) * stats.norm.pdf(z), -9, 9)[0]
        for m, s in laws
    ]
    return (1 - right[0]) * 2 * (1 - right[1]) + right[0] * right[2]


@pytest.mark.parametrize("greedy", [False, True])
def test_rollouts_and_policies_agree_with_the_exact_return(greedy):
    evaluation = {"episodes": 20_000, "greedy": greedy}
    runs = train(
        "aliased_continuous", TD | {"sd": 2}, **ALIASED, steps=1000, checkpoint_every=1000,
        evaluation=evaluation, debug=True,
    )  # fmt: skip
    policy, returns = runs.policy(greedy=greedy, seed=0), runs.returns()[0, 0, -1]
    assert abs(returns.mean() - exact_return(policy)) < 4 * stats.sem(returns)
    assert abs(exact_return(runs.policy(greedy=not greedy)) - returns.mean()) > 8 * stats.sem(
        returns
    )
    drawn, mean = np.array([policy(1) for _ in range(300)]), policy.mean([[1]])[0, 0]
    if greedy:
        assert (drawn == np.float32(mean)).all()
    else:
        assert stats.kstest(drawn[:, 0], stats.norm(mean, 2).cdf).pvalue > 1e-3
    with pytest.raises(UserError, match="use mean, sd or log_density"):
        policy.probabilities([[0]])


@pytest.mark.slow
def test_every_rollout_objective_and_every_way_to_run_agree():
    objectives = ["episodic", "excursions", "alternative_life"]
    keys = {"features": "identity", "experience": WIDE, "runs": 2, "steps": 300}
    keys |= {"evaluation": {"objectives": objectives, "episodes": 3}}
    chosen = gaussian(sd=["learned", 0.5], alpha_actor=[1e-5, 1e-4])
    study = studies.run(keys | {"environment": SWING, "learners": {"ace": chosen}}, "aggregate")
    runs = train(SWING, chosen, seed=1, **keys)
    for name in objectives:
        assert len(np.unique(runs.returns(name)[:, :, -1])) == 4 * 2 * 3
        np.testing.assert_array_equal(study["ace"].returns(name), runs.returns(name))
    assert [reference.name for reference in study.references()] == ["random policy", "behaviour"]
    policy, theirs = study["ace"].policy(0, 0), gymnasium.make("Pendulum-v1")
    assert policy(theirs.reset(seed=0)[0]) in theirs.action_space


@pytest.mark.slow
def test_prediction_learns_a_gaussian_targets_values():
    target = {"policy": {"name": "gaussian", "mean": 0.5, "sd": 0.7}, "gamma": 1}
    runs = train(
        "aliased_continuous", {"name": "prediction", "alpha_critic": 0.001}, predict=target,
        experience=ALIASED["experience"], steps=200_000, evaluation={"episodes": 400, "states": 30},
    )  # fmt: skip
    p = stats.norm(0.5, 0.7).expect(special.expit)
    values = [2 * (1 - p) ** 2 + p**2, 2 * (1 - p), p]
    np.testing.assert_allclose(runs.weights()[-1, 0], values, atol=0.03)
    assert runs.returns()[0, 0, -1, 0] < 0.04 < 0.6 < runs.returns()[0, 0, 0, 0]


@pytest.mark.parametrize(
    ("environment", "changes", "message"),
    [
        ("pendulum", {"learner": {"name": "q_learning", "alpha": 1, "gamma": 1}}, "learner q_l.*ace"),
        ("pendulum", {"learner": {"name": "sarsa", "alpha": 1, "gamma": 1}}, "sarsa needs discrete"),
        ("pendulum", {"learner": learner()}, "actor sampled needs discrete.*from: gaussian"),
        ("pendulum", {"learner": learner("gq", actor="all_actions")}, "needs discrete"),
        ("pendulum", {"learner": gaussian("gq")}, "critic gq needs discrete"),
        ("pendulum", {"learner": gaussian(sd=0)}, "sd.*greater than 0"),
        ("pendulum", {"learner": gaussian(sd="learnt")}, "sd.*learned"),
        ("pendulum", {"learner": gaussian(agents="own")}, "agents"),
        ("aliased_continuous", {"evaluation": {"objectives": "exact"}}, "exact needs discrete"),
        ("pendulum", {"experience": [0.5, 0.5]}, "fixed needs discrete.*gaussian, uniform"),
        ("pendulum", {"experience": {"name": "gaussian", "sd": [1, 2]}}, "has 1 dimension;"),
        ("aliased_continuous", {"experience": "uniform"}, "uniform needs.*finite bounds"),
        ("cart_pole", {"experience": "uniform"}, "actor gaussian needs continuous"),
        ("cart_pole", {"learner": learner()}, "behaviour gaussian needs continuous"),
    ],
)  # fmt: skip
def test_what_cannot_work_is_refused(environment, changes, message):
    with pytest.raises(UserError, match=message):
        train(environment, **PLAIN | {"learner": gaussian(), "experience": WIDE} | changes)


@pytest.mark.slow
def test_in_the_continuous_counterexample_only_ace_goes_left():
    studies.execute(str(ROOT / "config/continuous_counterexample.yaml"))
    final = pipeline.load("results/continuous_counterexample").summary().set_index("learner")
    assert final["final"].to_dict() == pytest.approx({"ace": 1.76, "offpac": 0.75}, abs=0.1)


@pytest.mark.slow
def test_online_it_swings_the_pendulum_up():
    studies.execute(str(ROOT / "config/pendulum.yaml"))
    assert (pipeline.load("results/pendulum").summary()["final"] > -400).all()


def test_the_default_behaviour_on_a_box_also_draws_beyond_it():
    chosen = {"name": "ace", "actor": "gaussian", "gamma": 0.9, "alpha_actor": 0, "alpha_critic": 0}
    section = {"environment": "pendulum", "features": "identity", "learners": {"ace": chosen}}
    actions = studies.run(section | {"runs": 1, "steps": 2000}, "generate").experience(0)["action"]
    assert actions.mean() == pytest.approx(0, abs=0.15) and actions.std() == pytest.approx(2, 0.1)
