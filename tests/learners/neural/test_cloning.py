import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from pipeline.errors import UserError
from pipeline.experience.transitions import transition_dtype
from pipeline.learners.neural.demonstrations import Demonstrations, assigned
from pipeline.notebook import training as notebook
from tests import studies

pytest.importorskip("equinox")

SANDBOX = {"name": "sandbox", "rows": 4, "columns": 7, "time_limit": 100}


def train(learner, **keys):
    keys = {"experience": "expert", "steps": 4000, "checkpoint_every": 1000} | keys
    return notebook.run(SANDBOX, {"name": "cloning"} | learner, progress=False, **keys)


def folds(rows):
    ended = rows["terminated"] | rows["truncated"]
    return (ended.cumsum() - ended) % 10


@given(st.lists(st.sampled_from([0, 0, 1, 2]), min_size=1, max_size=120))
def test_splits_hold_whole_episodes_and_batches_only_earlier_training_rows(endings):
    rows = np.zeros(len(endings), transition_dtype(1))
    rows["terminated"], rows["truncated"] = np.equal(endings, 1), np.equal(endings, 2)
    rows["observation"][:, 0] = np.arange(len(rows))
    shown, fold = Demonstrations(rows, 2, "auto", (0.1, 0.1)), folds(rows)
    for name, own in {"training": fold < 8, "validation": fold == 8, "test": fold == 9}.items():
        np.testing.assert_array_equal(shown.splits[name].spread(1000), np.flatnonzero(own))
    steps = np.arange(1, len(rows) + 1)
    drawn, _ = shown.batches(steps, 3000, np.random.default_rng(0))
    for step, batch in zip(steps, drawn, strict=True):
        np.testing.assert_array_equal(np.unique(batch), np.flatnonzero(fold[:step] < 8))


@given(st.integers(1, 500), st.integers(0, 49), st.integers(0, 50))
def test_each_split_has_its_share_of_any_number_of_episodes(episodes, validation, test):
    places = assigned(episodes, np.float32(validation / 100), np.float32(test / 100))
    assert places[0] == 0 and (places == 2).sum() == episodes * test // 100
    assert abs((places == 1).sum() - episodes * validation / 100) < 1
    np.testing.assert_array_equal(assigned(600, validation / 100, test / 100)[:episodes], places)


def test_the_split_can_be_swept():
    runs = train({"updates": 50, "validation_share": 0, "test_share": [0, 0.5]}, runs=2)
    alone = train({"updates": 50, "validation_share": 0, "test_share": 0.5}, runs=2)
    np.testing.assert_array_equal(runs.weights(1, 1), alone.weights(0, 1))
    assert np.isnan(runs.series(0, 1)["test_loss"]).all()
    rows = runs.experience(1, 1)
    odd = rows[folds(rows) % 2 == 1]
    pi = runs.policy(1, 1).probabilities(odd["observation"])
    loss = special.rel_entr(odd["action_probabilities"], pi).sum(axis=1).mean()
    assert runs.series(1, 1)["test_loss"][-1] == pytest.approx(loss, abs=1e-5)
    with pytest.raises(UserError, match="validation_share and test_share add up to 1,"):
        train({"test_share": [0.1, 0.9]})


@pytest.mark.parametrize("targets", ["auto", "actions"])
def test_it_picks_optimal_actions_and_reports_its_true_losses(targets):
    section = studies.small(
        environment=SANDBOX,
        experience="expert",
        runs=1,
        steps=10000,
        checkpoint_every=5000,
        learners={"cloning": {"name": "cloning", "targets": targets}},
    )
    study = studies.run(section)
    cloning, rows = study["cloning"], study.experience(0)
    assert cloning.returns("episodic")[0, 0, -1].min() == 1

    states = np.array(list(itertools.product(range(4), range(7), repeat=2)))
    states = states[(states[:, :2] != states[:, 2:]).any(axis=1)]
    seen = [study.experiment.source.environment.observe(state) for state in states]
    moves = np.array([(0, 1), (0, -1), (1, 0), (-1, 0)])
    chosen = moves[cloning.policy(0, 0, greedy=True).probabilities(seen).argmax(axis=1)]
    assert ((chosen * (states[:, 2:] - states[:, :2])).sum(axis=1) > 0).mean() > 0.99

    series = cloning.series(0, 0)
    for checkpoint, (split, fold) in itertools.product((0, 2), [("validation", 8), ("test", 9)]):
        own = rows[folds(rows) == fold]
        target = own["action_probabilities"] if targets == "auto" else np.eye(4)[own["action"]]
        pi = cloning.policy(0, 0, checkpoint).probabilities(own["observation"])
        loss = special.rel_entr(target, pi).sum(axis=1).mean()
        assert series[f"{split}_loss"][checkpoint] == pytest.approx(loss, abs=1e-5)
        optimal = own["action_probabilities"][np.arange(len(pi)), pi.argmax(axis=1)] > 0
        assert split != "test" or series["test_accuracy"][checkpoint] == optimal.mean()
    assert (loss < 0.01) == (targets == "auto")


def test_a_checkpoint_depends_only_on_its_own_setting_and_the_rows_before_it():
    short = train({"updates": 100}, steps=2000, checkpoint_every=2000, runs=7)
    long = train({"updates": 200, "alpha": [1e38, 0.002, 0]}, runs=7)
    for run in range(7):
        np.testing.assert_array_equal(long.weights(1, run)[2], short.weights(0, run)[1])
        start = long.weights(1, run)[0]
        np.testing.assert_array_equal(long.weights(2, run), [start] * 5)
        np.testing.assert_array_equal(long.weights(0, run), [start] + [start * np.nan] * 4)
    assert set(long.diverged_at[0]) <= {20, 40} and (long.diverged_at[1:] == -1).all()


@pytest.mark.slow
def test_observers_hear_of_checkpoints():
    events = []
    runs = train({"updates": 3}, on_checkpoint=events.append)
    rows = runs.experience(0, 0)
    assert [e.episode for e in events] == [rows["terminated"][:step].sum() for step in runs.steps]
    np.testing.assert_array_equal([e.weights for e in events], runs.weights(0, 0))


def test_without_an_expert_accuracy_is_agreement_with_the_logged_action():
    runs = train({"updates": 200}, experience=[0.1, 0.1, 0.7, 0.1], steps=20000)
    rows = runs.experience(0, 0)
    assert runs.series(0, 0)["test_accuracy"][-1] == (rows["action"][folds(rows) == 9] == 2).mean()


def test_too_few_episodes_leave_the_held_out_series_unknown():
    series = train({"updates": 3}, steps=8).series(0, 0)
    assert np.isfinite(series["training_loss"]).all() and np.isnan(series["test_loss"]).all()
