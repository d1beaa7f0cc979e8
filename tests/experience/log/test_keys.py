"""Each key of a log changes how it is read, is true of it, or is refused; and advice is right."""

import itertools
import re

import numpy as np
import pandas as pd
import pytest
from ruamel.yaml import YAML
from scipy import stats

from pipeline.errors import UserError
from pipeline.experience import continuity
from tests import logs

PROBABILITY = "behaviour_probability"
LENGTHS = np.tile([3, 5, 4, 5], 10)
STEP = np.concatenate([np.arange(length) for length in LENGTHS])
LAST = np.r_[STEP[1:] == 0, True]
CUT = STEP == 4
"""Episodes terminate after 3 or 4 steps, and are cut off after 5."""
MARKS = {
    "next_observation": STEP + 1, "terminated": LAST & ~CUT, "truncated": CUT, "done": LAST,
    "not_done": ~LAST, "episode": np.cumsum(STEP == 0), "episode_starts": STEP == 0, "step": STEP,
}  # fmt: skip


def written(*marks, **more):
    table = pd.DataFrame({"observation": STEP, "action": STEP % 2, "reward": 1.0})
    table.assign(**{name: MARKS[name] for name in marks}, **more).to_csv("log.csv", index=False)
    return "log.csv"


def ends(path, **keys):
    """The marks of every row, including those that nothing can learn from."""
    source = logs.source([path], **keys)
    marks = source.open(source.training[0]).timeline.marks
    return marks["terminated"], marks["truncated"] & ~marks["terminated"]


def advised(error):
    """The keys that a message tells the user to write, in order."""
    return [YAML().load(text) for text in re.findall(r"`(\w+: [^`]+)`", str(error.value))]


UNFLAGGED = ["done", "not_done", "episode", "episode_starts", "step", "next_observation"]


@pytest.mark.parametrize("mark", UNFLAGGED)
@pytest.mark.parametrize("following", [(), ("next_observation",)])
def test_ends_and_time_limit_bear_on_every_layout_without_flags(mark, following):
    path = written(mark, *following)
    terminated, truncated = ends(path, ends="terminated")
    assert (terminated == LAST).all() and not truncated.any()
    terminated, truncated = ends(path, ends="truncated")
    assert (truncated == LAST)[:-1].all() and not terminated.any()
    terminated, truncated = ends(path, time_limit=5)
    assert (terminated == LAST & ~CUT).all() and (truncated == CUT).all()


@pytest.mark.parametrize(
    "keys", [{"ends": "terminated"}, {"ends": "truncated"}, {"time_limit": 99}]
)
def test_in_any_layout_a_key_changes_the_ends_or_is_true_of_them_or_is_refused(keys):
    def outcome(path, **keys):
        try:
            return np.array(ends(path, **keys)).tolist()
        except UserError:
            return None

    names = ["next_observation", "terminated", "truncated", "done", "episode"]
    for used in itertools.product([False, True], repeat=len(names)):
        path = written(*itertools.compress(names, used))
        if (found := outcome(path, **keys)) and found == outcome(path):
            other = "terminated" if keys.get("ends") == "truncated" else "truncated"
            default = outcome(path, ends=other) not in (None, found)
            assert default or not any(found[other == "truncated"]), used


@pytest.mark.parametrize(
    "marks, keys, message",
    [
        ("terminated truncated", {"ends": "terminated"}, "no effect on log.csv.*20 are not terminated"),
        ("terminated done", {"ends": "terminated"}, "`ends: terminated` has no effect"),
        ("", {"ends": "terminated", "one_step": False}, "no flag, id or break"),
        ("terminated truncated", {"time_limit": 200}, "the longest episode has 5 steps"),
        ("done", {"columns": {"terminated": "done"}, "time_limit": 5}, "columns: {done: done}"),
        ("episode", {"autoreset": "next_step"}, "`autoreset: next_step` has no effect"),
        ("episode", {"autoreset": "same_step"}, "`autoreset: same_step` has no effect"),
        ("", {"one_step": True, "ends": "truncated"}, "no effect beside `one_step: true`"),
        ("", {"one_step": True, "time_limit": 3}, "no effect beside `one_step: true`"),
        ("", {"one_step": True, "autoreset": "next_step"}, "no effect beside `one_step: true`"),
        ("episode", {"one_step": True, "columns": {"episode": "episode"}}, "this episode goes on"),
        ("done", {"columns": {"next_observation": []}}, "no name for next_observation"),
        ("done", {"columns": {"obs": "observation", "state": "action"}}, "observation twice"),
        ("done", {"columns": {"log_prob": "reward", "propensity": "reward"}}, "say the same"),
    ],
)  # fmt: skip
def test_a_key_without_effect_is_refused(marks, keys, message):
    with pytest.raises(UserError, match=message):
        logs.source([written(*marks.split())], **keys)


def test_a_key_needs_to_bear_on_one_file_only():
    pd.read_csv(written("terminated", "truncated")).to_csv("flagged.csv", index=False)
    source = logs.source(["flagged.csv", written("done")], ends="terminated")
    assert [next(source.rows(0, run, 999))["terminated"].sum() for run in (0, 1)] == [20, 40]


def test_a_test_file_that_no_run_would_use_is_refused():
    names = [logs.write(f"{seed}.csv", logs.random_rows(seed=seed)) for seed in range(3)]
    with pytest.raises(UserError, match="would go unread"):
        logs.source(names[:1], test_files=names[1:])


def test_the_advised_time_limit_is_the_logs_own():
    with pytest.raises(UserError) as error:
        logs.source([written("done")])
    assert (ends("log.csv", **advised(error)[-1])[1] == CUT).all()


@pytest.mark.parametrize(
    "name, field, values",
    [("masks", "not_done", 1 * ~LAST), ("traj", "episode", MARKS["episode"]),
     ("reset", "is_first", STEP == 0), ("dones_float", "done", 1.0 * LAST)],
)  # fmt: skip
def test_a_log_is_not_one_episode_while_a_column_may_say_otherwise(name, field, values):
    path = written(**{name: values})
    with pytest.raises(UserError, match=f"{name} may show where episodes end.*`{field}`"):
        logs.source([path], one_step=False)
    assert (ends(path, columns={field: name}, ends="terminated")[0] == LAST).all()
    assert not np.any(ends(path, columns={"episode": None}, one_step=False))


def test_a_step_that_restarts_while_rows_lead_on_is_asked_about():
    path = written("step", next_observation=np.r_[STEP[1:], 0])
    with pytest.raises(UserError, match="step starts over") as error:
        logs.source([path])
    ended, _, whole = (ends(path, **keys) for keys in advised(error))
    assert (ended[0] == LAST).all() and not np.any(whole)


def test_a_step_that_runs_backwards_ends_no_episodes():
    with pytest.raises(UserError, match="line 3: t falls here"):
        logs.source([written(t=-np.arange(len(STEP)))])


def test_the_next_observation_follows_the_users_order():
    rows = logs.random_rows()
    columns = {"observation": ["observation_1", "observation_0"]}
    found = logs.read(logs.write("log.csv", rows), columns=columns)
    assert (found["next_observation"] == rows["next_observation"][:, ::-1]).all()
    assert not len(continuity.unmarked_breaks(found))


def bandit(actions, **columns):
    actions = np.reshape(actions, (len(actions), -1))
    names = [f"action_{d}" for d in range(actions.shape[1])] if actions[0, 1:].size else ["action"]
    table = pd.DataFrame(actions, columns=names).assign(obs=0, reward=1.0, terminated=1, **columns)
    table.to_csv("log.csv", index=False)
    return "log.csv"


def following_advice(path):
    with pytest.raises(UserError) as error:
        raise UserError(logs.source([path]).why_no_probability())
    return logs.read(path, **advised(error)[0])[PROBABILITY]


@pytest.mark.parametrize("names", ["prob_0 prob_1", "log_prob_0 log_prob_1", "pdf_x pdf_y"])
def test_densities_by_dimension_are_multiplied(names):
    actions, names = np.random.default_rng(0).normal(size=(50, 2)), names.split()
    densities = stats.norm.pdf(actions)
    values = np.log(densities) if "log" in names[0] else densities
    path = bandit(actions, **dict(zip(names, values.T, strict=True)))
    assert following_advice(path) == pytest.approx(densities.prod(axis=1))
    if names[0][-1] == "0":
        with pytest.raises(UserError, match="is one of 2 numbered columns") as error:
            logs.source([path], columns={PROBABILITY: names[0]})
        found = logs.read(path, **advised(error)[0])[PROBABILITY]
        assert found == pytest.approx(densities.prod(axis=1))


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("stem", ["p", "logp_"])
def test_of_probabilities_by_action_the_taken_one_is_used(first, stem):
    rng = np.random.default_rng(0)
    taken, table = rng.integers(3, size=50), rng.dirichlet(np.ones(3), 50)
    values = np.log(table) if "log" in stem else table
    columns = {f"{stem}{first + n}": column for n, column in enumerate(values.T)}
    assert following_advice(bandit(taken + first, **columns)) == pytest.approx(
        table[range(50), taken]
    )
    with pytest.raises(UserError, match="line 2: the 3 probabilities add up to"):
        following_advice(bandit(taken + first, **{n: 2 * v for n, v in columns.items()}))


def test_one_of_several_likely_columns_is_not_advised():
    path = bandit([0, 1, 2], target_prob=0.9, old_prob=0.5, problem=1)
    advice = logs.source([path]).why_no_probability()
    assert "one of target_prob, old_prob)" in advice and "`columns: {" not in advice


@pytest.mark.parametrize(
    "draw, true, false",
    [
        (lambda rng: rng.choice(2, 2000, p=[0.4, 0.6]), [0.4, 0.6], "uniform"),
        (lambda rng: rng.normal(0, 1.5, 2000), {"name": "gaussian", "sd": 1.5}, "gaussian"),
        (lambda rng: rng.uniform(-2, 2, 2000), "uniform", {"name": "gaussian", "mean": 0.5}),
    ],
)
def test_a_stated_policy_must_fit_how_often_actions_were_taken(draw, true, false):
    path = bandit(draw(np.random.default_rng(0)))
    assert np.isfinite(logs.read(path, policy=true)[PROBABILITY]).all()
    with pytest.raises(UserError, match="of 2,000 rows, and by `policy` that would be"):
        logs.source([path], policy=false)
