"""Compiled networks and their learners, against JAX's autodiff and Optax."""

import functools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pipeline
from pipeline.core.streams import stream
from pipeline.errors import UserError
from pipeline.kernels.compiled import interpreted, kernel
from pipeline.kernels.lanes import Rows
from pipeline.kernels.network import Architecture, Network, split
from pipeline.learners.stream_q import StreamQ
from pipeline.spaces import Space
from tests import studies
from tests.objectives.test_function_policies import scored
from tests.studies import ROOT, train

jax, optax = pytest.importorskip("jax"), pytest.importorskip("optax")
jnp = jax.numpy

ACTIVATIONS = {"relu": jax.nn.relu, "leaky_relu": jax.nn.leaky_relu, "tanh": jnp.tanh}
DQN = {"name": "dqn", "hidden": "13-7", "batch_size": 6, "buffer_size": 25, "target_every": 7}
STREAM = {"name": "stream_q", "hidden": "19-5", "epsilon": 0.3, "sparsity": 0.5}


def outputs(layers, x, activation="relu", layer_norm=False):
    for w, b in layers[:-1]:
        x = x @ w + b
        if layer_norm:
            x = (x - x.mean(-1, keepdims=True)) / jnp.sqrt(x.var(-1, keepdims=True) + 1e-5)
        x = ACTIVATIONS[activation](x)
    return x @ layers[-1][0] + layers[-1][1]


def flat(layers):
    return np.concatenate([np.ravel(part) for layer in layers for part in layer])


def assert_close(ours, theirs, within=2e-5):
    """To float32's rounding, over a few dozen operations, relative to the largest entry."""
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=within * np.abs(theirs).max())


def network(sizes, batch, activation="relu", layer_norm=False):
    space = Space((-1.0,) * sizes[0], (1.0,) * sizes[0])
    architecture = Architecture(space, sizes[1:-1], sizes[-1], activation, layer_norm, "none")
    with interpreted():
        return Network(architecture, batch, Rows(1, 1))


@pytest.mark.parametrize(
    ("sizes", "rows", "activation", "layer_norm"),
    [
        ((3, 9, 17, 5), 7, "relu", False),
        ((1, 33, 1), 1, "tanh", True),
        ((6, 5, 16, 3, 18), 4, "leaky_relu", True),
        ((2, 3), 2, "relu", False),
    ],
)
def test_values_and_gradients_agree_with_jax(sizes, rows, activation, layer_norm):
    net, rng = network(sizes, 8, activation, layer_norm), np.random.default_rng(0)
    checkpoint = rng.normal(0, 0.5, net.architecture.stored).astype(np.float32)
    checkpoint[net.architecture.parameters :] = np.repeat([0, 1], sizes[0])
    x, errors = rng.normal(size=(rows, sizes[0])), rng.normal(size=(rows, sizes[-1]))
    net.load(checkpoint)
    for row in range(rows):
        net.put(row, x[row])
    net.forward(rows)
    z = net.vector()
    z.array[net.places] = 1.0
    for row, k in np.ndindex(errors.shape):
        net.set_error(errors[row, k], k, row)
    net.backward(rows, z, 0.5)

    @jax.jit
    def theirs(layers):
        values, back = jax.vjp(lambda w: outputs(w, x, activation, layer_norm), layers)
        return values, back(jnp.asarray(errors, values.dtype))[0]

    values, gradient = theirs(split(checkpoint, sizes))
    assert_close([[net.output(k, row) for k in range(sizes[-1])] for row in range(rows)], values)
    assert_close(z.array[net.places], 0.5 + flat(gradient))
    assert_close(z.l1_norm(), np.abs(0.5 + flat(gradient)).sum())  # so the padding has stayed 0
    assert_close(z.norm(), np.linalg.norm(0.5 + flat(gradient)))


@settings(max_examples=20)
@given(st.lists(st.integers(1, 40), min_size=2, max_size=4), st.sampled_from([0, 0.3, 0.9, 1]))
def test_a_network_starts_within_its_bounds_and_as_sparse_as_asked(sizes, sparsity):
    net = network(tuple(sizes), 1)
    net.randomize(np.random.default_rng(0), sparsity)
    net.save(checkpoint := np.zeros(net.architecture.stored, np.float32))
    for inputs, (weights, bias) in zip(sizes, split(checkpoint, sizes), strict=False):
        assert np.abs(weights).max() <= inputs**-0.5 and not bias.any()
        assert ((weights == 0).sum(axis=0) == math.ceil(int(10 * sparsity) * inputs / 10)).all()


def dqn_in_jax(layers, rows, learner, optimizer, rng):
    double, huber = learner.get("double"), learner.get("loss") == "huber"
    q = functools.partial(outputs, activation=learner.get("activation", "relu"))

    def loss(layers, target, s, a, r, next_s, terminated):
        each = jnp.arange(len(a))
        best = q(layers if double else target, next_s).argmax(axis=1)
        goal = r + 0.99 * (1 - terminated) * q(target, next_s)[each, best]
        return (optax.huber_loss if huber else optax.l2_loss)(q(layers, s)[each, a], goal).mean()

    @jax.jit
    def step(layers, target, state, batch):
        change, state = optimizer.update(jax.grad(loss)(layers, target, *batch), state)
        return optax.apply_updates(layers, change), state

    target, state, size = layers, optimizer.init(layers), learner["buffer_size"]
    names = "observation", "action", "reward", "next_observation", "terminated"
    for t in range(1, len(rows) + 1):
        if t > learner.get("learning_starts", 0) and t % learner.get("update_every", 1) == 0:
            places = (rng.random(learner["batch_size"]) * min(t, size)).astype(int)
            batch = rows[places + (t - 1 - places) // size * size]
            layers, state = step(layers, target, state, [batch[name] for name in names])
        if t % learner["target_every"] == 0:
            target = layers
    return layers


@pytest.mark.parametrize(
    ("changes", "optimizer", "debug"),
    [
        ({}, optax.adam(0.001), False),
        ({"double": True, "loss": "huber", "alpha": 0.02}, optax.adam(0.02), False),
        (
            {"optimizer": "rmsprop", "update_every": 3, "learning_starts": 9, "activation": "tanh"},
            optax.rmsprop(0.001, 0.99, eps_in_sqrt=False),
            True,
        ),
        ({"optimizer": "sgd", "alpha": 0.05, "update_every": 4}, optax.sgd(0.05), True),
    ],
    ids=["adam", "double-huber", "rmsprop", "sgd"],
)
def test_dqn_agrees_with_optax(changes, optimizer, debug):
    runs = train("cart_pole", DQN | changes, steps=60, seed=3, experience="uniform", debug=debug)
    start, rows = runs.layers(checkpoint=0), runs.experience()
    theirs = dqn_in_jax(start, rows, DQN | changes, optimizer, stream(3, 0, "buffer", 0))
    assert rows["terminated"].any()
    assert_close(flat(runs.layers()) - flat(start), flat(theirs) - flat(start), 1e-3)


def stream_q_in_jax(layers, rows):
    q = functools.partial(outputs, activation="leaky_relu", layer_norm=True)

    @jax.jit
    def step(layers, z, s, a, r, next_s, terminated):
        values, gradient = q(layers, s), jax.grad(lambda w: q(w, s)[a])(layers)
        delta = r + 0.99 * (1 - terminated) * q(layers, next_s).max() - values[a]
        z = jax.tree.map(lambda z, g: 0.99 * 0.8 * z + g, z, gradient)
        bound = 2 * jnp.maximum(abs(delta), 1) * sum(abs(part).sum() for part in jax.tree.leaves(z))
        layers = jax.tree.map(lambda w, z: w + delta * z / jnp.maximum(bound, 1), layers, z)
        return layers, z, values[a] == values.max()

    def deviation(seen):
        return np.sqrt(np.var(seen, axis=0, ddof=1) + 1e-8) if len(seen) > 1 else 1.0

    def scaled(observation):
        return (observation - np.mean(seen, axis=0)) / deviation(seen) if seen else observation

    z = zeros = jax.tree.map(np.zeros_like, layers)
    seen, us, first = [], [], True
    for row in rows:
        s = scaled(row["observation"])
        seen += [row["observation"]] * int(first) + [row["next_observation"]]
        us.append(row["reward"] + (0 if first else 0.99 * us[-1]))
        given = s, row["action"], row["reward"] / deviation(us), scaled(row["next_observation"])
        layers, z, greedy = step(layers, z, *given, row["terminated"])
        first = row["terminated"] or row["truncated"]
        z = z if greedy and not first else zeros
    return layers, np.mean(seen, axis=0), deviation(seen)


@pytest.mark.parametrize("debug", [False, True])
def test_stream_q_agrees_with_jax_and_stores_its_statistics(debug):
    runs = train("cart_pole", STREAM, steps=80, record=True, debug=debug)
    start, rows = runs.layers(checkpoint=0), runs.experience()
    theirs, mean, deviation = stream_q_in_jax(start, rows)
    assert rows["terminated"].any()
    assert_close(flat(runs.layers()) - flat(start), flat(theirs) - flat(start), 1e-3)
    assert_close(runs.input_scaling()[0], mean)
    assert_close(runs.input_scaling()[1], 1 / deviation)
    values = outputs(runs.layers(), (rows["observation"] - mean) / deviation, "leaky_relu", True)
    pi = runs.policy().probabilities(rows["observation"])
    np.testing.assert_array_equal(pi.argmax(axis=1), values.argmax(axis=1))


def test_replaying_an_online_run_gives_the_same_weights():
    online = train("cart_pole", STREAM, steps=60, record=True, debug=True)
    log = studies.write_log(online.experience(), "log.csv")
    replayed = train("cart_pole", STREAM, steps=60, experience=log, debug=True)
    np.testing.assert_array_equal(replayed.weights(), online.weights())


@pytest.mark.parametrize("name", ["dqn", "stream_q"])
def test_the_median_run_balances_the_pole(name):
    runs = train("cart_pole", {"name": name}, steps=100_000, runs=5, evaluation={"max_steps": 500})
    assert np.median(runs.returns()[0, :, 1:].mean(axis=(1, 2))) > 150


@pytest.mark.slow
def test_dqn_learns_about_as_fast_as_stable_baselines():
    """Their mean returns while training lie within the middle of our runs', stretch by stretch."""
    sb3, steps = pytest.importorskip("stable_baselines3"), 15_000
    pytest.importorskip("torch").set_num_threads(1)

    def stretches(lengths):
        ends = np.cumsum(lengths := np.asarray(lengths)[~np.isnan(lengths)])
        return [lengths[(ends - 1) // 5000 == n].mean() for n in range(steps // 5000)]

    theirs = []
    for seed in range(4):
        model = sb3.DQN(
            "MlpPolicy", "CartPole-v1", learning_rate=0.001, buffer_size=10_000, learning_starts=0,
            train_freq=1, target_update_interval=100, exploration_initial_eps=0.1,
            exploration_final_eps=0.1, policy_kwargs={"net_arch": [32, 32]}, seed=seed,
        )  # fmt: skip
        for name, parameter in model.policy.named_parameters():
            if name.endswith("bias"):  # ours start at 0, and random ones begin a little quicker
                parameter.data.zero_()
        theirs.append(stretches(model.learn(steps).env.envs[0].get_episode_lengths()))
    pole = {"name": "cart_pole", "time_limit": 500}
    runs = train(pole, {"name": "dqn", "loss": "huber"}, steps=steps, runs=30)
    ours = [stretches(runs.series(0, run)["episode_length"]) for run in range(30)]
    low, middle, high = np.percentile(ours, [5, 50, 95], axis=0)
    print(f"ours {middle} ({low} to {high}), theirs {np.median(theirs, axis=0)}")
    assert (low <= np.median(theirs, axis=0)).all() and (np.median(theirs, axis=0) <= high).all()


def test_a_stored_cell_has_the_bits_that_it_has_alone_and_divergence_is_data():
    section = {"environment": "cart_pole", "experience": "online", "runs": 2, "steps": 300}
    learner = {"name": "dqn", "alpha": [0.003, 1e30, 0.001]}
    stored = studies.run(section | {"learners": {"dqn": learner}})["dqn"]
    setting, wild = (stored.settings["alpha"].tolist().index(alpha) for alpha in (0.001, 1e30))
    alone = train("cart_pole", {"name": "dqn"}, steps=300, runs=2, seed=1)
    assert stored.weights(setting, 1).dtype == np.float32
    np.testing.assert_array_equal(stored.weights(setting, 1), alone.weights(0, 1))
    np.testing.assert_array_equal(stored.returns("episodic")[setting], alone.returns()[0])
    assert [w.shape for w, _ in stored.layers(setting, 1, -1)] == [(4, 32), (32, 32), (32, 2)]
    assert (stored.diverged_at[wild] > 0).all() and np.isnan(stored.weights(wild, 0)[-1]).all()
    np.testing.assert_array_equal(stored.weights(wild, 0)[0], stored.weights(setting, 0)[0])


def test_evaluation_scores_a_checkpoint_as_it_would_the_same_policy_alone():
    keys = {"steps": 40, "checkpoint_every": 5, "evaluation": {"episodes": 6, "max_steps": 40}}
    runs = train("cart_pole", DQN, debug=True, **keys)
    with interpreted():
        np.testing.assert_array_equal(
            runs.returns()[0, 0, -1], scored(runs, "episodic", runs.policy())
        )
    assert len(set(runs.returns()[0, 0, -1])) > 1
    assert {"td_error", "action_value"} <= set(runs.metrics())
    np.testing.assert_array_equal(runs.weights(part="target")[7, 0], runs.weights()[7])


def test_a_discrete_observation_has_an_input_for_each_value():
    runs = train({"name": "gymnasium", "id": "FrozenLake-v1"}, DQN, steps=5, debug=True)
    with interpreted():
        pi = runs.policy().probabilities(np.arange(16.0)[:, None])
    np.testing.assert_array_equal(pi.argmax(1), outputs(runs.layers(), np.eye(16)).argmax(1))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"hidden": "9000-9000"}, "too many parameters in a compiled network"),
        ({"batch_size": 10**7}, "too many units x batch"),
        ({"buffer_size": 10**10}, "too many bytes in a replay buffer"),
        ({"features": "identity"}, "features"),
    ],
)
def test_what_cannot_work_is_refused(changes, cause):
    with pytest.raises(UserError, match=cause):
        train("cart_pole", {"name": "dqn"} | changes, steps=10**9)


@kernel
def _gradient(net, observation, z):
    net.at(observation)
    net.set_error(1.0)
    net.backward(1, z)


@pytest.mark.slow
def test_a_gradient_has_the_same_bits_on_a_wider_processor(monkeypatch):
    def gradient(widest):
        monkeypatch.setattr("pipeline.kernels.layers.WIDEST", widest)
        shape = Architecture(Space((-1.0,) * 3, (1.0,) * 3), (8, 64), 1, "tanh", False, "none")
        net = Network(shape, 1, Rows(1, 1))
        net.randomize(np.random.default_rng(0), 0.0)
        _gradient(net, np.array([0.1, -0.7, 0.4]), z := net.vector())
        return z.array

    np.testing.assert_array_equal(gradient(16), gradient(32))


@pytest.mark.usefixtures("forget_plugins")
def test_a_learner_may_refuse_stored_experience():
    class OnlineOnly(StreamQ):
        name = "online_only"

        def setup(self, block):
            if not block.online:
                raise UserError("it learns online only")
            super().setup(block)

    chosen, keys = {"name": "online_only", "hidden": "4"}, {"steps": 5, "debug": True}
    assert train("cart_pole", chosen, experience="online", **keys).layers()[0][0].shape == (4, 4)
    with pytest.raises(UserError, match="online only"):
        train("cart_pole", chosen, experience="uniform", **keys)


@pytest.mark.usefixtures("forget_plugins")
def test_stream_q_learns_alike_under_a_behaviour_that_ignores_its_network():
    class Wandering(StreamQ):
        name = "wandering"

        def behave(self, observation):
            return self.greedy.explore(1.0)

    keys = {"steps": 20, "debug": True}
    online = train("cart_pole", STREAM | {"name": "wandering"}, **keys)
    usual = train("cart_pole", STREAM | {"epsilon": 1}, **keys)
    np.testing.assert_array_equal(online.weights(), usual.weights())


def test_a_network_cannot_be_an_agent_of_a_team():
    with pytest.raises(UserError, match="dqn cannot be an agent"):
        train("cart_pole", {"name": "team", "agent_1": DQN, "agent_2": DQN}, steps=5)


@pytest.mark.usefixtures("forget_plugins")
class TestExamples:
    def test_dyna_q_agrees_with_its_equations_at_any_width(self):
        pipeline.load_plugins(ROOT / "examples/dyna_q.py")
        cliff = {"name": "gymnasium", "id": "CliffWalking-v1"}
        learner = {"name": "dyna_q", "alpha": [0.1, 0.2, 0.5], "memory": 500}
        runs = train(cliff, learner, experience="uniform", steps=300, seed=2)
        q, rows, rng = np.zeros((4, 48)), runs.experience(), stream(2, 0, "buffer", 0)
        for t in range(300):
            for row in rows[[t, *(rng.random(5) * (t + 1)).astype(int)]]:
                s, a = int(row["observation"][0]), row["action"]
                ahead = 0.95 * (1 - row["terminated"]) * q[:, int(row["next_observation"][0])].max()
                q[a, s] += 0.5 * (row["reward"] + ahead - q[a, s])
        np.testing.assert_allclose(runs.weights(2, 0)[-1], q)
        online = train(cliff, learner, steps=3000, runs=2, evaluation={"max_steps": 50})
        assert (online.returns()[2, :, -1] == -13).all()

    def test_lstd_solves_its_least_squares_problem(self):
        pipeline.load_plugins(ROOT / "examples/lstd.py")
        learner = {"name": "prediction", "critic": "lstd", "lambda": [0, 0.4, 0.8], "ridge": 0.5}
        runs = train("collision", learner, steps=400, **studies.COLLISION)
        rows, features = runs.experience(), runs.family().features
        a, b, z, first = 0.5 * np.eye(6), np.zeros(6), np.zeros(6), True
        sides = (features.dense(rows[side]) for side in ("observation", "next_observation"))
        for row, x, next_x in zip(rows, *sides, strict=True):
            rho = (row["action"] == 0) / row["behaviour_probability"]
            z = rho * (0.9 * 0.8 * (1 - first) * z + x)
            a += np.outer(z, x - 0.9 * (1 - row["terminated"]) * next_x)
            b, first = b + z * row["reward"], row["terminated"]
        np.testing.assert_allclose(runs.weights(2, 0)[-1, 0], np.linalg.solve(a, b), atol=1e-9)
        alone = train(
            "collision", learner | {"lambda": 0.8}, steps=400, debug=True, **studies.COLLISION
        )
        np.testing.assert_allclose(alone.weights(), runs.weights(2, 0), atol=1e-9)

    def test_ace_with_networks_improves_on_its_behaviour(self):
        pipeline.load_plugins(ROOT / "examples/network_ace.py")
        learner = {"name": "network_ace", "gamma": 1, "alpha_actor": 0.003, "alpha_critic": 0.01}
        runs = train("aliased_states", learner, experience="uniform", steps=10_000, runs=3)
        returns = np.median(runs.returns()[0].mean(axis=-1), axis=0)
        assert returns[0] < 1.2 and returns[-1] > 1.8
