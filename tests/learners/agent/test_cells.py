"""What an agent is given, how its yields are scored, and what it is told. All in memory."""

import copy
import pickle
import random
import warnings

import gymnasium
import numpy as np
import pytest

from pipeline.errors import UserError
from pipeline.plugin import Agent, Positive
from tests.studies import small, train

CART_POLE = {"name": "gymnasium", "id": "CartPole-v1"}
TRAINING = {"objectives": ["training_return", "online_reward"]}
SIZES = {"steps": 300, "checkpoint_every": 100}
SCRIPT = {}
__incidental__ = ("SCRIPT",)


class Scripted(Agent):
    name = "scripted"
    alpha: Positive = 1.0
    size: int = 2

    def learn(self, env, seed, checkpoints):
        return SCRIPT["learn"](self, env, seed, checkpoints)


def run(learn, environment=CART_POLE, learner=(), **keys):
    SCRIPT["learn"] = learn
    keys = SIZES | {"evaluation": {"episodes": 3, "max_steps": 200}} | keys
    return train(environment, {"name": "scripted", **dict(learner)}, debug=True, **keys)


def playing(act, extra=0, log=None):
    """A `learn` that takes each checkpoint's steps with `act`, and yields it."""

    def learn(agent, env, seed, checkpoints):
        (observation, _), done = env.reset(), 0
        for step in checkpoints:
            while done < step + extra:
                observation, reward, terminated, truncated, _ = env.step(act(observation))
                done += 1
                if log is not None:
                    log.append((reward, terminated or truncated))
                if terminated or truncated:
                    observation, _ = env.reset()
            yield act

    return learn


def yielding(*values):
    def learn(agent, env, seed, checkpoints):
        yield from values

    return learn


def balance(observation):
    return int(observation[2] + 0.5 * observation[3] > 0)


def test_a_policy_that_solves_the_task_is_scored_as_solving_it():
    assert (run(playing(balance)).returns() == 200).all()
    assert (run(playing(lambda observation: 0)).returns() < 12).all()


def test_an_agent_meets_the_test_draws_of_a_built_in_learner():
    section = small(learners=None, environment=None, runs=2, features=None, evaluation=None)
    section["evaluation"] = {"episodes": 3, "max_steps": 200, "greedy": True, "discount": 0.99}
    learner = {"name": "q_learning", "alpha": 0.5, "gamma": 0.99, "features": small()["features"]}
    theirs = train("puddle_world", learner, **section)
    # Random weights leave no ties, which only a built-in learner would break at random.
    weights = np.random.default_rng(0).normal(size=theirs.weights().shape[1:])
    for blocks in theirs._finished:
        blocks[0].learned.weights[:] = weights
    ours = run(playing(theirs.policy(greedy=True)), "puddle_world", **section)
    np.testing.assert_allclose(ours.returns(), theirs.returns(), rtol=1e-6)
    assert len(np.unique(ours.returns())) > 6


def test_the_training_curves_are_those_of_the_steps_taken():
    log = []
    runs = run(playing(lambda _: random.randrange(2), log=log), evaluation=TRAINING)
    ends = np.flatnonzero([ended for _, ended in log]) + 1
    lengths = np.diff(ends, prepend=0)
    expected = [lengths[(ends > step - 100) & (ends <= step)].mean() for step in (100, 200, 300)]
    np.testing.assert_allclose(runs.returns("training_return").ravel(), [0, *expected])
    np.testing.assert_array_equal(runs.returns("online_reward").ravel(), 1)
    np.testing.assert_array_equal(runs.series()["episode_reward"], lengths)
    np.testing.assert_array_equal(runs.series()["episode_end"], ends)


def test_further_environments_count_together_and_a_test_environment_does_not():
    def learn(agent, env, seed, checkpoints):
        envs, apart = [env, agent.make_env()], agent.make_env(counted=False)
        starts = [one.reset()[0][0] for one in (*envs, apart)]
        assert len(set(starts)) == 3
        for step in checkpoints:
            for one in [*envs, apart] * (50 if step else 0):
                if one.step(1)[3]:
                    one.reset()
            yield balance

    runs = run(learn, {"name": "mountain_car", "time_limit": 120}, evaluation=TRAINING)
    assert runs.returns("training_return").ravel().tolist() == [0, -50, -100, -120]
    assert runs.series()["episode_end"].tolist() == [239, 240]


def test_cells_repeat_and_a_run_has_the_same_draws_in_every_setting():
    def learn(agent, env, seed, checkpoints):
        draws = [random.random(), np.random.random(), env.reset()[0][0]]  # noqa: NPY002
        for value in [*draws, seed + env.action_space.sample()]:
            yield {"episodic": value}

    state = random.getstate()
    both = run(learn, learner={"alpha": [1, 2]}, runs=2).returns()
    assert random.getstate() == state
    np.testing.assert_array_equal(both[0], both[1])
    np.testing.assert_array_equal(both[:1], run(learn, runs=2).returns())
    assert (both[0, 0] != both[0, 1]).all()


def test_testing_a_random_policy_leaves_the_training_as_it_was():
    learn = playing(lambda _: random.randrange(2) ^ np.random.randint(2))  # noqa: NPY002
    tested = run(learn, evaluation={"objectives": ["training_return", "episodic"], "episodes": 2})
    np.testing.assert_array_equal(tested.returns(), run(learn, evaluation=TRAINING).returns())


def test_own_scores_are_kept():
    given = [1, [2, 3, 7], np.array([1.0, 2.0]), np.float32(4)]
    runs = run(yielding(*({"episodic": value, "loss": n} for n, value in enumerate(given))))
    assert runs.returns()[0, 0].tolist() == [[1] * 3, [2, 3, 7], [1.5] * 3, [4] * 3]
    assert runs.series()["loss"].tolist() == [0, 1, 2, 3]
    with pytest.raises(UserError, match="only the scores"):
        runs.policy()


def test_a_score_or_an_action_that_is_no_number_is_a_divergence():
    runs = run(yielding(*({"episodic": value} for value in (1, 2, np.inf, 4))))
    np.testing.assert_array_equal(runs.returns()[0, 0, :, 0], [1, 2, np.nan, np.nan])
    assert runs.diverged_at == 200
    calls = iter(range(10**6))
    lost = playing(lambda _: np.array([0.0 if next(calls) < 150 else np.nan]))
    runs = run(lost, "pendulum", evaluation=TRAINING)
    assert runs.diverged_at == 200
    assert np.isnan(runs.returns().ravel()).tolist() == [False, False, True, True]


@pytest.mark.parametrize("untrained", [{"training_return": np.nan}, {}])
def test_an_agent_may_have_no_score_before_it_has_trained(untrained):
    later = [{"training_return": value} for value in (1, 2, 6)]
    runs = run(yielding(untrained, *later), evaluation={"objectives": ["training_return"]})
    assert runs.diverged_at == -1 and runs.returns().ravel()[1:].tolist() == [1, 2, 6]


@pytest.mark.parametrize("gap", [1, 2, 3])
def test_a_score_that_is_missing_later_does_not_pass_for_a_failure(gap):
    scores = [{} if number in (0, gap) else {"training_return": 1} for number in range(4)]
    with pytest.raises(UserError, match="'training_return' at only some checkpoints"):
        run(yielding(*scores), evaluation={"objectives": ["training_return"]})


def test_an_agent_gets_its_parameters_its_rows_and_a_folder_of_its_own():
    def learn(agent, env, seed, checkpoints):
        assert not any(agent.folder.iterdir()) and not agent.experience.flags.writeable
        (agent.folder / "model").write_text(f"{agent.alpha!r} {agent.size!r}")
        for step in checkpoints:
            yield {"episodic": agent.experience["action"][:step].sum()}

    sweep = {"alpha": [0.5, 2], "size": [3, 4]}
    runs = run(learn, "mountain_car", sweep, experience="uniform", runs=2)
    for setting, row in enumerate(runs.settings):
        assert (runs.folder(setting, 1) / "model").read_text() == f"{row['alpha']} {row['size']}"
    assert runs.returns()[0, 1, 2, 0] == runs.experience(0, 1)["action"][:200].sum()


def test_scores_count_the_rewards_beneath_a_running_scale():
    wrapped = CART_POLE | {"wrappers": ["NormalizeObservation", "NormalizeReward"]}
    log = []
    runs = run(playing(lambda _: 0, log=log), wrapped, evaluation=TRAINING)
    assert {reward for reward, _ in log} != {1}
    np.testing.assert_array_equal(runs.returns("online_reward"), 1)


def test_an_agents_own_tests_have_the_trainings_statistics_and_unscaled_rewards():
    def learn(agent, env, seed, checkpoints):
        test, raw = agent.make_env(counted=False), gymnasium.make("CartPole-v1")
        for _ in playing(balance)(agent, env, seed, checkpoints):
            held = env.get_wrapper_attr("obs_rms")
            test.reset(seed=5), raw.reset(seed=5)
            (seen, reward, *_), (plain, *_) = test.step(0), raw.step(0)
            np.testing.assert_allclose(seen, (plain - held.mean) / (held.var + 1e-8) ** 0.5, 1e-4)
            yield {"episodic": reward}

    wrapped = CART_POLE | {"wrappers": ["NormalizeObservation", "NormalizeReward"]}
    np.testing.assert_array_equal(run(learn, wrapped).returns(), 1)


def test_a_policy_from_stored_rows_is_tested_under_the_statistics_of_those_rows():
    def first_seen(world):
        seen = []

        def learn(agent, env, seed, checkpoints):
            for _ in checkpoints:
                seen.clear()
                yield lambda observation: seen.append(observation) or 0

        return run(learn, world, experience="uniform").experience(), seen[0]

    _, raw = first_seen(CART_POLE)
    rows, normalized = first_seen(CART_POLE | {"wrappers": ["NormalizeObservation"]})
    mean, variance = rows["running_statistics"][-1, :8].reshape(2, 4)
    np.testing.assert_allclose(normalized, (raw - mean) / (variance + 1e-8) ** 0.5, 1e-4)


def test_an_agent_gets_a_gymnasium_object_with_the_experiments_time_limit():
    def learn(agent, env, seed, checkpoints):
        assert isinstance(env, gymnasium.Env) and env.observation_space.n == 48
        yield from playing(lambda _: 0)(agent, env, seed, checkpoints)

    cliff = {"name": "gymnasium", "id": "CliffWalking-v1", "time_limit": 30}
    assert run(learn, cliff, evaluation=TRAINING).series()["episode_length"].tolist() == [30] * 10


def test_a_model_that_holds_its_agent_and_environment_can_be_saved():
    def learn(agent, env, seed, checkpoints):
        twin, saved = pickle.loads(pickle.dumps((agent, env)))
        saved.reset()
        saved.step(0)
        with pytest.raises(UserError, match="in its own process"):
            twin.make_env()
        yield from playing(balance)(agent, copy.deepcopy(env), seed, checkpoints)

    with warnings.catch_warnings(action="error"):  # so the copy's steps count, and no others
        run(learn, evaluation=TRAINING)


def test_a_small_overshoot_is_a_warning():
    with pytest.warns(UserWarning, match="overshot checkpoints, by up to 3 steps"):
        run(playing(balance, extra=3), evaluation=TRAINING)
    with warnings.catch_warnings(action="error"):
        run(playing(balance), evaluation=TRAINING)


def swallowing(agent, env, seed, checkpoints):
    with pytest.raises(UserError):
        next(playing(balance, extra=50)(agent, env, seed, checkpoints))
    yield balance


@pytest.mark.parametrize(
    ("learn", "message"),
    [
        (playing(balance, extra=50), "overshot the checkpoint at step 0"),
        (swallowing, "overshot the checkpoint at step 0"),
        (yielding(balance, balance), "yielded 2 times, which is too few.* 4 checkpoints"),
        (yielding(*[balance] * 5), "yielded too often"),
        (lambda *_: balance, "has no `yield`"),
        (lambda _, env, *rest: (env.step(0) for _ in rest), r"call env.reset\(\)"),
        (yielding(212.0), "yielded 212.0; it should yield a function"),
        (yielding({"reward": 1}), "none for the experiment's objective 'episodic'"),
        (yielding({"episodic": []}), r"yielded \[\] for 'episodic'"),
        (yielding({"episodic": "12"}), "yielded '12' for 'episodic'"),
        (yielding(lambda _: (0, None)), r"the policy gave \(0, None\)"),
    ],
)
def test_a_mistake_is_named(learn, message):
    with pytest.raises(UserError, match=message) as caught:
        run(learn, evaluation={"episodes": 1, "max_steps": 200})
    assert caught.value.__notes__ == ["In run 0 of scripted with alpha=1.0, size=2"]


def test_the_versions_of_the_libraries_that_an_agent_names_are_part_of_its_identity():
    class Boosted(Agent):
        def learn(self, env, seed, checkpoints):
            from sklearn import tree

            yield tree, gymnasium.make, random

    assert Boosted.libraries() == ["gymnasium", "scikit-learn"]
    assert Boosted.dependencies()[0] == f"gymnasium {gymnasium.__version__}"
