import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from pipeline.experience.distances.euclidean import Euclidean
from pipeline.swarm.proposals import Repeats
from pipeline.swarm.tree import DEAD, ROOT, WON, Tree
from pipeline.swarm.walkers import Walkers, relativize


def rel(x):
    z = stats.zscore(x) if np.ptp(x) else np.zeros(len(x))
    return np.where(z > 0, 1 + np.log(1 + abs(z)), np.exp(z))


def walkers_with(totals, fates=0, reward_scale=1.0, distance_scale=1.0):
    """Each on a node of its own, and seeing its own number."""
    walkers, tree = Walkers(len(totals), 1, Euclidean(), reward_scale, distance_scale), Tree()
    tree.reserve(len(totals))
    walkers.node[:] = [tree.add(tree.hold(ROOT)) for _ in totals]
    tree.total[walkers.node], tree.fate[walkers.node] = totals, fates
    walkers.observation[:, 0] = np.arange(len(totals))
    return walkers, tree


@given(st.lists(st.integers(-1000, 1000), min_size=2, max_size=40))
def test_relativize_follows_its_formula(tenths):
    values, out = np.array(tenths) / 10, np.zeros(len(tenths))
    assert relativize(values, out)
    np.testing.assert_allclose(out, rel(values), rtol=1e-9)


def test_equal_values_relativize_to_ones():
    out = np.zeros(7)
    relativize(np.full(7, 0.1), out)
    assert (out == 1).all()


def test_virtual_reward_multiplies_the_two_powers():
    rng = np.random.default_rng(0)
    totals = rng.normal(size=30)
    walkers, tree = walkers_with(totals, reward_scale=2.0, distance_scale=0.5)
    walkers.score(tree, rng)
    assert set(walkers.distance) <= set(range(1, 30))
    expected = rel(totals) ** 2 * rel(walkers.distance) ** 0.5
    np.testing.assert_allclose(walkers.virtual_reward, expected)


def test_cloning_has_the_stated_probabilities():
    rng, trials = np.random.default_rng(0), 3000
    value, fates = np.array([1.0, 1.5, 4.0, 9.0]), [0, 0, WON, DEAD]
    counts = np.zeros((4, 4))
    for _ in range(trials):
        walkers, tree = walkers_with(np.arange(4), fates)
        walkers.virtual_reward[:] = value
        walkers.clone(tree, rng, 4)
        became = tree.total[walkers.node].astype(int)
        assert (walkers.observation[:, 0] == became).all()
        counts[range(4), became] += 1
    expected = np.clip(value / value[:, None] - 1, 0, 1) / 3
    expected[:, 3], expected[3, :3] = 0, 1 / 3
    expected += np.diag(1 - expected.sum(axis=1))
    assert (
        abs(counts / trials - expected) <= 4 * np.sqrt(expected * (1 - expected) / trials) + 1e-12
    ).all()


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 4), st.integers(0, 4)), max_size=120))
def test_the_tree_keeps_exactly_the_held_branches(events):
    tree, labels = Tree(), {ROOT: ()}
    nodes, histories = [tree.hold(ROOT) for _ in range(5)], [()] * 5
    for number, (moves, walker, other) in enumerate(events):
        if moves:
            tree.reserve(1)
            nodes[walker], histories[walker] = tree.add(nodes[walker]), (*histories[walker], number)
            labels[nodes[walker]] = number
        else:
            tree.hold(nodes[other])
            tree.release(nodes[walker])
            nodes[walker], histories[walker] = nodes[other], histories[other]
    assert [tuple(labels[n] for n in tree.path(node)) for node in nodes] == histories
    assert tree.size == 1 + len(set().union(*histories))


def test_dt_is_a_clipped_gaussian_rounded_down():
    repeats = Repeats({"mean": 5, "deviation": 2, "low": 3, "high": 8})
    rng = np.random.default_rng(0)
    counts = np.bincount([repeats.draw(rng) for _ in range(5000)])
    chances = np.diff([0, *stats.norm(5, 2).cdf([4, 5, 6, 7, 8]), 1])
    assert counts[:3].sum() == 0
    assert stats.chisquare(counts[3:], 5000 * chances).pvalue > 0.001
    assert Repeats(4).draw(rng) == 4
