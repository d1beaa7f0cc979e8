"""weighted_is and fqe."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import estimates
from pipeline.config.experiments import check_experiment
from pipeline.errors import UserError
from pipeline.objectives import regions
from pipeline.objectives.base import Objective, Trial
from pipeline.policies.family import Family
from pipeline.results.warnings import coverage
from tests import logs, studies

STATES, ACTIONS = 4, 3
UNKNOWN = {
    "name": "unknown",
    "actions": ACTIONS,
    "low": [0],
    "high": [STATES - 1],
    "discrete": True,
}
Q_LEARNING = {"q": {"name": "q_learning", "alpha": 0.1, "gamma": 0.9}}
ESTIMATORS = ("weighted_is", "fqe", "doubly_robust")
ALIASED = {
    "environment": "aliased_states",
    "features": "aliased",
    "experience": [0.25, 0.75],
    "runs": 2,
    "steps": 20_000,
    "checkpoint_every": 2000,
    "learners": {
        f"eta {eta}": {
            "name": "ace", "critic": "tdc", "critic_features": "one_hot", "gamma": 1, "eta": eta,
            "alpha_actor": 0.01, "alpha_critic": 0.05, "alpha_correction": 0,
        }
        for eta in (0, 1)
    },
}  # fmt: skip


class Table(Family):
    """Weights are the probabilities themselves: a family that is not linear."""

    shape, actions = (STATES, ACTIONS), ACTIONS

    def probabilities(self, weights, observations, greedy=False):
        return weights[observations[:, 0].astype(int)]


def estimator(name, rows, **parameters):
    np.savez("train.npz", other=0, **{field: rows[field] for field in logs.FIELDS})
    tests = [logs.write("test.npz", rows)]
    source = logs.source(["train.npz"], UNKNOWN, test_files=tests, autoreset="none")
    objective = Objective.create({"name": name, **parameters})
    objective.setup(Trial(source, Table(), 0, 0, None))
    return objective


def scores(name, rows, policies, **parameters):
    """The estimates, even those that are withheld, and the diagnostics."""
    objective, policies = estimator(name, rows, **parameters), np.array(policies, float)
    found = objective.evaluate(policies, 0, 1)
    values = objective.estimate(objective.whole, policies)["return"]
    np.testing.assert_array_equal(
        found.returns[:, 0], np.where(found.diagnostics["withheld"], np.nan, values)
    )
    return values, found.diagnostics


def episodes(*given):
    """Each is its steps (state, action, probability, reward), and whether it terminates."""
    rows = []
    for steps, terminates in given:
        for t, (state, *rest) in enumerate(steps):
            last = t == len(steps) - 1
            after = state if last else steps[t + 1][0]
            rows.append(([state], *rest, [after], last and terminates, last and not terminates))
    return np.array(rows, logs.transition_dtype(1))


def random_episodes(rng, count, terminating=1.0):
    def step():
        return rng.integers(STATES), rng.integers(ACTIONS), rng.uniform(0.1, 1), rng.normal()

    lengths = rng.integers(1, 9, count)
    return [([step() for _ in range(n)], rng.random() < terminating) for n in lengths]


def random_policies(rng, count):
    return rng.dirichlet(np.ones(ACTIONS), (count, STATES))


@given(st.integers(0, 1000), st.integers(1, 10), st.sampled_from([1.0, 0.9]))
def test_weighted_is_equals_its_dense_form(seed, horizon, discount):
    rng = np.random.default_rng(seed)
    given, (pi,) = random_episodes(rng, 12), random_policies(rng, 1)
    ratios, rewards = np.ones((12, 10)), np.zeros((12, 10))
    for i, (steps, _) in enumerate(given):
        for t, (state, action, b, reward) in enumerate(steps):
            ratios[i, t], rewards[i, t] = pi[state, action] / b, reward
    w = ratios.cumprod(axis=1)[:, :horizon]
    expected = discount ** np.arange(horizon) @ ((w * rewards[:, :horizon]).sum(0) / w.sum(0))
    found, extra = scores(
        "weighted_is", episodes(*given), [pi], max_steps=horizon, discount=discount
    )
    assert found[0] == pytest.approx(expected, abs=1e-12)
    assert extra["effective_sample_size"][0] == pytest.approx((w.sum(0) ** 2 / (w**2).sum(0)).min())
    assert extra["unfinished"][0] == 0


@given(st.integers(0, 1000), st.integers(1, 30), st.sampled_from([1.0, 0.9]))
def test_fqe_equals_backward_regression(seed, horizon, discount):
    rng = np.random.default_rng(seed)
    given, (pi,) = random_episodes(rng, 60, 0.5), random_policies(rng, 1)
    rows = episodes(*given)
    state, after = (rows[name][:, 0].astype(int) for name in ("observation", "next_observation"))
    design, q = np.eye(STATES * ACTIONS)[state * ACTIONS + rows["action"]], np.zeros_like(pi)
    for _ in range(horizon):
        target = rows["reward"] + discount * ~rows["terminated"] * (pi * q).sum(axis=1)[after]
        q = np.linalg.lstsq(design, target)[0].reshape(pi.shape)
    expected = (pi * q).sum(axis=1)[[steps[0][0] for steps, _ in given]].mean()
    found, _ = scores("fqe", rows, [pi], max_steps=horizon, discount=discount)
    assert found[0] == pytest.approx(expected, abs=1e-10)


@given(st.integers(0, 1000), st.integers(1, 12), st.sampled_from([1.0, 0.9]))
def test_doubly_robust_equals_its_dense_form(seed, horizon, discount):
    rng = np.random.default_rng(seed)
    given, pi = random_episodes(rng, 400), rng.dirichlet(np.full(ACTIONS, 5), STATES)
    rows = episodes(*given)
    state, after = (rows[name][:, 0].astype(int) for name in ("observation", "next_observation"))
    design, q = np.eye(STATES * ACTIONS)[state * ACTIONS + rows["action"]], [np.zeros_like(pi)]
    for _ in range(horizon):
        target = rows["reward"] + discount * ~rows["terminated"] * (pi * q[0]).sum(axis=1)[after]
        q.insert(0, np.linalg.lstsq(design, target)[0].reshape(pi.shape))
    v = (pi * np.array(q)).sum(axis=2)
    ratios, (rewards, qs, vs) = np.ones((400, horizon + 1)), np.zeros((3, 400, horizon + 1))
    for i, (steps, _) in enumerate(given):
        for t, (s, a, b, reward) in enumerate(steps[: horizon + 1]):
            ratios[i, t], rewards[i, t], qs[i, t], vs[i, t] = (
                pi[s, a] / b,
                reward,
                q[t][s, a],
                v[t, s],
            )
    w = ratios.cumprod(axis=1)
    w /= w.sum(axis=0)
    j = np.argmin(np.r_[1 / (w**2).sum(axis=0)[: min(horizon, 8)], 0] >= 30)
    # The paper's form: each step's V is weighted as the step before it.
    before, worth = np.c_[np.full(400, 1 / 400), w[:, :-1]], discount ** np.arange(horizon + 1)
    expected = (
        worth[:j] @ (w * (rewards - qs)).sum(0)[:j] + worth[: j + 1] @ (before * vs).sum(0)[: j + 1]
    )
    found, extra = scores("doubly_robust", rows, [pi], max_steps=horizon, discount=discount)
    assert extra["corrected_steps"][0] == j
    assert found[0] == pytest.approx(expected, abs=1e-10)


def test_doubly_robust_is_right_if_either_the_model_or_the_probabilities_are():
    """Action 0 pays the state's number, and the behaviour takes it more often in low states."""
    rng = np.random.default_rng(0)
    states = rng.integers(STATES, size=40_000)
    chance = np.array([0.8, 0.6, 0.3, 0.1])[states]
    first = rng.random(len(states)) < chance
    rows = np.zeros(len(states), logs.transition_dtype(1))
    rows["observation"][:, 0], rows["action"], rows["reward"] = states, ~first, states * first
    rows["terminated"], rows["behaviour_probability"] = True, np.where(first, chance, 1 - chance)

    def errors(prepare):
        found = {}
        for name in ("weighted_is", "fqe", "doubly_robust"):
            objective = prepare(name)
            found[name] = abs(
                objective.evaluate(np.array(FIRST_ACTION, float), 0, 1).returns.item() - 1.5
            )
        return found

    with pytest.MonkeyPatch.context() as patch:  # one region for all states
        patch.setattr(
            regions, "label", lambda seen, after, *_: (np.zeros(len(seen) + len(after), int), True)
        )
        found = errors(lambda name: estimator(name, rows))
    assert found["fqe"] > 0.5 and found["doubly_robust"] < 0.05
    rows["behaviour_probability"] = 0.5
    found = errors(lambda name: estimator(name, rows))
    assert found["weighted_is"] > 0.5 and found["doubly_robust"] < 0.05


@pytest.mark.parametrize("name", ESTIMATORS)
def test_the_standard_error_of_a_mean_is_the_usual_one(name):
    ratios = []
    for seed in range(12):
        rewards = np.random.default_rng(seed).exponential(size=400)
        rows = episodes(*[([(0, 0, 1.0, reward)], True) for reward in rewards])
        found, extra = scores(name, rows, FIRST_ACTION)
        assert (extra["choosing"] + extra["reporting"]) / 2 == pytest.approx(rewards.mean())
        ratios.append(extra["standard_error"] / (rewards.std() / 20))
    # The mean of 120 squared normal draws has a standard deviation of 0.13.
    assert np.mean(np.square(ratios)) == pytest.approx(1, abs=0.35)


def test_one_effective_episode_gives_no_estimate():
    rows = episodes(([STEP], True), *[([(0, 1, 1.0, -9.0)], True)] * 50)
    found, extra = scores("weighted_is", rows, [*FIRST_ACTION, [[0, 1, 0]] * STATES])
    assert extra["withheld"].tolist() == [1, 0] and found[1] == pytest.approx(-9)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_policy_scores_the_same_alone_and_among_others(name):
    rng = np.random.default_rng(0)
    rows, policies = episodes(*random_episodes(rng, 60, 0.5)), random_policies(rng, 11)
    together, extra = scores(name, rows, policies)
    for index in (0, 5, 10):
        alone, own = scores(name, rows, policies[[index]])
        assert alone[0] == together[index]
        for key in Objective.named(name).diagnostics:
            np.testing.assert_array_equal(own[key][0], extra[key][index])


FIRST_ACTION = [[[1, 0, 0]] * STATES]
STEP = (0, 0, 1.0, -1.0)


def test_an_episode_that_is_cut_off_hands_its_weight_on():
    # Half end after 1 step. Of the others, one was seen to last 5, so the mean length is 3.
    rows = episodes(([STEP], True), ([STEP], True), ([STEP] * 2, False), ([STEP] * 5, True))
    assert scores("weighted_is", rows, FIRST_ACTION)[0][0] == pytest.approx(-3)


def test_a_time_limit_below_max_steps():
    rows = episodes(([STEP] * 5, False), ([STEP] * 5, False))
    for max_steps, unfinished in ((5, 0), (6, 1)):
        found, extra = scores("weighted_is", rows, FIRST_ACTION, max_steps=max_steps)
        assert (found[0], extra["unfinished"][0]) == (-5, unfinished)
    assert scores("fqe", rows, FIRST_ACTION, max_steps=20)[0][0] == pytest.approx(-20)


def test_long_episodes_neither_overflow_nor_underflow():
    for b, pi in ((1e-3, [1, 0, 0]), (1.0, [1e-3, 0.999, 0])):
        rows = episodes(*[([(0, 0, b, -1.0)] * 1000, True)] * 2)
        assert scores("weighted_is", rows, [[pi] * STATES])[0][0] == pytest.approx(-1000)


def test_an_action_that_was_never_logged_earns_no_free_return():
    rows, other = episodes(([(0, 0, 1.0, -1.0), (1, 0, 1.0, -2.0)], True)), [[[0, 1, 0]] * STATES]
    found, extra = scores("weighted_is", rows, other)
    assert (found[0], extra["effective_sample_size"][0], extra["mean_ratio"][0]) == (-3, 0, 0)
    found, extra = scores("fqe", rows, other)
    assert (found[0], extra["uncovered"][0], extra["withheld"][0]) == (-3, 1, 1)


@given(st.integers(0, 1000), st.integers(1, 40), st.integers(1, 3))
def test_regions_are_boxes_that_do_not_overlap(seed, most, digits):
    before, after = np.random.default_rng(seed).normal(size=(2, 200, 2)).round(digits)
    labels = regions.label(before, after, most, False)[0].reshape(2, -1)
    assert set(labels[0]) == set(labels.ravel()) == set(range(labels.max() + 1))
    assert most // 2 <= labels.max() + 1 <= most
    for region in range(labels.max() + 1):
        own = before[labels[0] == region]
        assert ((before >= own.min(0)) & (before <= own.max(0))).all(axis=1).sum() == len(own)
    again = regions.label(before, before[::-1], most, False)[0].reshape(2, -1)
    assert (again[1] == again[0][::-1]).all()


def test_all_are_within_005_of_rollouts_on_aliased_states():
    evaluation = {"objectives": ["episodic", *ESTIMATORS], "episodes": 20_000}
    study = studies.run(ALIASED | {"evaluation": evaluation})
    for label, learner in study.items():
        rollouts = learner.returns("episodic").mean(axis=-1)
        assert np.ptp(rollouts) > 0.2
        for name in ESTIMATORS:
            assert np.abs(learner.returns(name)[..., 0] - rollouts).max() < 0.05
            assert coverage.warnings(study.analysis(label, name)) == []


def test_logs_alone_give_the_same_within_005():
    """With no environment, and no probabilities but estimated ones."""
    made = studies.run(ALIASED | {"runs": 4}, "generate", "made")
    names = [
        logs.write(f"{run}.npz", made.experience(run), ["behaviour_probability"])
        for run in range(4)
    ]
    log = {"name": "log", "files": names[:2], "test_files": names[2:], "estimate_policy": True}
    section = ALIASED | {"experience": log, "evaluation": {"objectives": ["weighted_is", "fqe"]}}
    del section["environment"]
    for learner in studies.run(section).values():
        for run in range(2):
            odds = np.exp(learner.weights(0, run))
            first, second = (odds[:, 0] / odds.sum(axis=1)).T
            truth = 2 * first * second + (1 - first) * (1 - second)
            for name in ("weighted_is", "fqe"):
                assert np.abs(learner.returns(name)[0, run, :, 0] - truth).max() < 0.05


def test_generated_test_data_is_a_stream_of_its_own():
    source = check_experiment("study", 1, ALIASED, {}).source
    streams = [source.rows(1, 0, 200), *(source.held_out(1, run, 200) for run in (0, 1, 0))]
    learned, first, second, again = (next(rows)["action"].tolist() for rows in streams)
    assert learned != first != second and first == again


@pytest.mark.parametrize(
    "changes, message",
    [
        (
            {"experience": "online", "evaluation": {"objectives": "fqe"}},
            "online learners have none",
        ),
        (
            {"experience": "swarm", "learners": Q_LEARNING, "evaluation": {"objectives": "fqe"}},
            "no behaviour acts in experience swarm",
        ),
        ({"evaluation": {"objectives": "fqe", "test_steps": 10**8}}, "test_steps is 100,000,000"),
    ],
)
def test_refusals(changes, message):
    with pytest.raises(UserError, match=message):
        check_experiment("study", 1, ALIASED | changes, {})


@pytest.mark.slow
def test_verdicts_and_intervals_follow_the_error_against_rollouts():
    found = estimates.rates(estimates.everything())
    assert found["of those, doubted %"] >= 90 and found["of these, doubted %"] <= 20
    assert found["covered %"] >= 90
