"""Logs as people have them, from the file to the summary, against answers known by construction."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

import pipeline
from pipeline import plots
from pipeline.errors import UserError
from tests import studies

Q = {"name": "q_learning", "alpha": 0.1, "gamma": 0.9}
TILES = {"name": "tile_coding", "tiles": [4, 4], "tilings": 2}


def chain(seed, episodes=200):
    """Three-step episodes in which action 1 pays 1."""
    state = np.tile([0, 1, 2], episodes)
    action = np.random.default_rng(seed).integers(2, size=len(state))
    return pd.DataFrame(
        {
            "observation": state, "action": action, "reward": 1.0 * action,
            "next_observation": state + 1, "terminated": 1 * (state == 2), "truncated": 0,
        }
    )  # fmt: skip


def study(make, objectives=("fqe",), evaluation=(), stage="evaluate", section=(), **log):
    for seed, name in enumerate(["train.csv", "test.csv"]):
        make(seed).to_csv(name, index=False)
    log = {"name": "log", "files": ["train.csv"], "test_files": ["test.csv"]} | log
    evaluation = {"objectives": list(objectives), **dict(evaluation)}
    given = {"experience": log, "evaluation": evaluation, "learners": {"q": Q}} | dict(section)
    return studies.run(given, stage)


def finals(found):
    return found.summary()["final"].tolist()


def test_next_step_autoreset():
    def make(seed):
        table = chain(seed).assign(reward=1.0)
        resets = table[table.terminated == 1].assign(
            observation=3, reward=0.0, next_observation=0, terminated=0
        )
        return pd.concat([table, resets]).sort_index(kind="stable")

    names = ["fqe", "weighted_is", "doubly_robust"]
    found = study(make, names, {"discount": 0.9}, policy="uniform")
    assert finals(found) == pytest.approx([2.71] * 3)
    assert (
        "199 rows are a vector" not in (said := " ".join(found.warnings())) and "200 rows" in said
    )


def test_same_step_autoreset():
    def make(seed):
        step = np.tile(np.arange(5), 100)
        return chain(seed, 200)[:500].assign(
            observation=1 * (step > 0), reward=10.0 * (step == 0), next_observation=1 * (step < 4),
            terminated=0, truncated=1 * (step == 4),
        )  # fmt: skip

    found = study(make, evaluation={"max_steps": 100})
    assert finals(found) == pytest.approx([10])
    assert "same-step autoreset" in found.warnings()[0]


def test_a_bandit_log():
    def make(seed):
        slot, item = np.random.default_rng(seed).integers([[3], [2]], size=(2, 300))
        return pd.DataFrame({"slot": slot, "item_id": item, "click": item, "propensity_score": 0.5})

    with pytest.raises(UserError, match="slot, item_id, click.*columns: .*one_step: true"):
        study(make, ["weighted_is"])
    columns = {"observation": "slot", "action": "item_id", "reward": "click"}
    with pytest.raises(UserError, match="one_step: true"):
        study(make, ["weighted_is"], columns=columns)
    assert finals(study(make, ["weighted_is"], columns=columns, one_step=True)) == pytest.approx(
        [1]
    )


def test_a_constant_column():
    def make(seed):
        table = chain(seed).assign(sensor=0.25, next_sensor=0.25)
        table[["x", "next_x"]] = table[["observation", "next_observation"]] / 4
        return table.drop(columns=["observation", "next_observation"])

    found = study(make, section={"features": TILES}, columns={"observation": ["x", "sensor"]})
    assert finals(found) == pytest.approx([3]) and found.environment.space.names == ("x", "sensor")


def test_vectors_in_cells():
    def make(seed):
        table = chain(seed)
        for name in ("observation", "next_observation"):
            table[name] = [str(np.array([state / 4, 0.5 - state / 8])) for state in table[name]]
        return table

    assert finals(study(make, section={"features": TILES})) == pytest.approx([3])


def test_d4rls_layout():
    h5py = pytest.importorskip("h5py")
    for seed in range(2):
        table = chain(seed)
        with h5py.File(f"{seed}.hdf5", "w") as file:
            file["observations"] = table[["observation"]].to_numpy(np.float32)
            file["actions"], file["rewards"] = table.action, table.reward
            file["terminals"], file["timeouts"] = table.terminated == 1, table.truncated == 1
            file["infos/qpos"], file["metadata/algorithm"] = np.zeros((600, 2)), "none"
    assert finals(study(chain, files=["0.hdf5"], test_files=["1.hdf5"])) == pytest.approx([3])


def test_episode_ids():
    def make(seed):
        table = chain(seed).assign(reward=1.0, episode_id=np.arange(600) // 3)
        return table.assign(terminated=table.terminated * (table.episode_id % 2))

    assert finals(study(make, ["weighted_is"], policy="uniform")) == pytest.approx([3])


def test_a_cut_off_row_without_its_next_observation_still_pays():
    def make(seed):
        table = chain(seed).drop(columns="next_observation")
        return table.assign(reward=1.0, truncated=table.terminated, terminated=0)

    names = ["weighted_is", "fqe", "doubly_robust"]
    found = study(make, names, {"max_steps": 3}, policy="uniform")
    assert finals(found) == pytest.approx([3] * 3) and len(found.experience(0)) == 400


def test_actions_counted_from_one():
    def make(seed):
        table = chain(seed).assign(terminated=1, behaviour_probability=0.5)
        return table.assign(action=table.action + 1, reward=-1.0 - 4 * table.action)

    found = study(make, ["fqe", "weighted_is"])
    assert finals(found) == pytest.approx([-1, -1])
    assert {found["q"].policy(0, 0, 0, seed=seed)(1) for seed in range(20)} == {1, 2}
    assert found["q"].policy(0, 0)(1) == 1


def test_logged_propensities_come_before_estimated_ones():
    def make(seed):
        """Action 1 pays 0.2 while it is rare, and then 1 while it is common."""
        action = np.r_[np.arange(500) % 10 == 0, np.arange(500) % 10 > 0].astype(int)
        late = np.arange(1000) >= 500
        columns = {"action": action, "propensity_score": np.where(action == late, 0.9, 0.1)}
        return pd.DataFrame(columns).assign(
            observation=0, reward=action * np.where(late, 1, 0.2), terminated=1, seed=seed
        )

    assert finals(study(make, ["weighted_is"], estimate_policy=True)) == pytest.approx([0.6])


def test_short_names_and_no_flags():
    def make(seed):
        state, action = np.arange(300) % 3, np.random.default_rng(seed).integers(2, size=300)
        return pd.DataFrame(
            {"s": state + 1, "a": action + 1, "r": action, "sp": (state + 1) % 3 + 1}
        )

    found = study(make, evaluation={"max_steps": 10})
    row = found.summary().iloc[0]
    assert [row.final, row.final_low, row.final_high] == pytest.approx([10] * 3)
    rows = found.experience(0)
    assert len(rows) == 300 and not (rows["terminated"] | rows["truncated"]).any()


def worded(seed):
    table, states = chain(seed), np.array(["a", "b", "$c$", "d"])
    return table.assign(
        observation=states[table.observation], next_observation=states[table.next_observation],
        action=np.array(["wait", "go"])[table.action],
    )  # fmt: skip


def test_words_are_kept_in_policies_and_plots():
    found = study(worded)
    assert finals(found) == pytest.approx([3]) and found["q"].policy(0, 0)("b") == "go"
    plots.policy_map(axes := Figure().add_subplot(), found)
    assert [tick.get_text() for tick in axes.get_xticklabels()] == [r"\$c\$", "a", "b", "d"]
    assert [tick.get_text() for tick in axes.get_yticklabels()] == ["go", "wait"]


def test_one_file_is_enough():
    def noisy(seed):
        table = chain(seed, 1000)
        return table.assign(reward=table.reward + np.random.default_rng(1).normal(0, 0.3, 3000))

    found = study(noisy, test_files=None, policy="uniform")
    learned, row = np.array(found.experience(0)), found.summary().iloc[0]
    assert (
        "Learning from 700 episodes (2,100 rows); 300 episodes (900 rows) held out"
        in found.experiment.notes
    )
    assert row.low < row.estimate < row.high and row.final_low < 3 < row.final_high < 3.3
    held = np.concatenate(list(found.experiment.source.held_out(0, 0, 10**6)))
    assert sorted([*learned["reward"], *held["reward"]]) == sorted(noisy(0).reward)
    assert (held["observation"].reshape(-1, 3) == [0, 1, 2]).all()
    other = study(noisy, ["weighted_is", "doubly_robust"], test_files=None, policy="uniform")
    assert other.manifest["experience"] == found.manifest["experience"]


def test_the_episodes_that_choose_do_not_report():
    """Rewards are noise, so the best of many settings looks good only where it was chosen."""

    def noise(seed):
        rng = np.random.default_rng(seed)
        columns = {"observation": rng.integers(40, size=3000), "action": rng.integers(2, size=3000)}
        return pd.DataFrame(columns).assign(reward=rng.normal(size=3000), terminated=1)

    learners = {"q": Q | {"alpha": np.linspace(0.05, 1, 16).tolist()}}
    found = study(noise, section={"learners": learners, "checkpoint_every": 3000})
    learner, row = found["q"], found.summary().iloc[0]
    choosing, reporting = (learner.diagnostic("fqe", n)[:, 0, 1] for n in ("choosing", "reporting"))
    assert learner.chosen() == choosing.argmax() and row.estimate == reporting[choosing.argmax()]
    assert row.low < 0 < row.high and "half of those chose" in row.method


def test_a_withheld_estimate_is_not_shown_and_wins_nothing():
    def long(seed):
        table = chain(seed).assign(behaviour_probability=0.5)
        return table.assign(
            next_observation=table.next_observation % 3, terminated=table.index % 30 == 29
        )

    near = {"name": "ace", "gamma": 0.9, "alpha_critic": 0.1}
    learners = {"q": Q | {"alpha": [0.1, 0.2]}, "ace": near | {"alpha_actor": [0, 4]}}
    found = study(long, ["weighted_is"], stage="aggregate", section={"learners": learners})
    summary = pd.read_csv(found.path / "report/summary.csv").set_index("learner")
    assert summary.loc["q", ["estimate", "low", "high", "mean", "final", "setting"]].isna().all()
    assert summary.support.tolist() == ["withheld", "flagged"] and (summary.collapsed == 0).all()
    assert summary.alpha_actor["ace"] == 0 and found.pairs == []
    assert found.ranked()[0].learner.label == "ace"
    with pytest.raises(UserError, match="no setting of q is chosen"):
        found["q"].chosen()
    assert "cannot support a score for q" in (found.path / "report/index.html").read_text("utf-8")


def test_runs_of_unequal_length_learn_without_evaluation():
    chain(0, 100).to_csv("long.csv", index=False)
    chain(1, 30).to_csv("short.csv", index=False)
    section = {
        "experience": {"name": "log", "files": ["long.csv", "short.csv"]},
        "learners": {"q": Q},
    }
    found = studies.run(section | {"checkpoint_every": 60}, "aggregate")
    assert found.summary().empty and [len(found.experience(run)) for run in (0, 1)] == [300, 90]
    alone = pipeline.run(None, Q, experience=chain(1, 30), checkpoint_every=60, progress=False)
    np.testing.assert_array_equal(found["q"].weights(0, 1), alone.weights()[[0, 1, 2, 2, 2, 2]])
    studies.execute(
        "grid.yaml", found.path.relative_to(found.path.parent.parent) / "experience.npy"
    )
    again = {"files": ["results/study/experience.npy"]}
    runs = pipeline.run(None, Q, experience=again, checkpoint_every=60, progress=False)
    np.testing.assert_array_equal(runs.weights(0, 1), found["q"].weights(0, 1))


@pytest.mark.parametrize(
    "form", [lambda t: t, lambda t: t.to_dict("list"), lambda t: t.to_records()]
)
def test_tables_in_a_notebook(form):
    log = {"files": [form(worded(0))], "test_files": [form(worded(1))]}
    runs = pipeline.run(None, Q, experience=log, evaluation={"objectives": "fqe"}, progress=False)
    assert runs.returns()[0, 0, -1, 0] == pytest.approx(3)


def test_the_plan_says_how_columns_were_read():
    worded(0).rename(columns={"observation": "state"}).assign(note="").to_csv("a.csv", index=False)
    section = {"experience": {"name": "log", "files": ["a.csv"]}, "learners": {"q": Q}}
    plan = studies.offtrace(
        "plan", studies.write_config(section | {"evaluation": {"objectives": "fqe"}})
    )
    for line in (
        "observation from state (words)",
        "ignored: note",
        "60 episodes (180 rows) held out",
    ):
        assert line in plan


def three_steps(layout):
    """200 episodes that pay 1 on each of 3 steps, and the keys to read them with."""
    table = chain(0).assign(reward=1.0)
    seen, actions, rewards = table[["observation"]].to_numpy(), table.action, table.reward
    if layout == "no flags or ids":
        table = table.drop(columns=["terminated", "truncated"])
        table.assign(next_observation=table.next_observation.clip(0, 2)).to_csv("log.csv")
        return {"files": ["log.csv"], "ends": "terminated"}
    if layout == "Stable-Baselines":
        np.savez(
            "log.npz", obs=seen, actions=actions.to_frame(), rewards=rewards,
            episode_starts=table.observation == 0, episode_returns=np.full(200, 3.0),
        )  # fmt: skip
        return {"files": ["log.npz"], "one_step": False}
    if layout == "imitation":
        np.savez(
            "log.npz", obs=np.tile(np.arange(4), 200)[:, None], acts=actions, rews=rewards,
            terminal=np.ones(200, bool), indices=np.arange(3, 600, 3),
        )  # fmt: skip
        return {"files": ["log.npz"]}
    table = table.assign(eps_id=table.index // 3, dones=table.terminated == 1)
    table = table.drop(columns=["terminated", "truncated"])
    batches = [json.dumps(part.to_dict("list")) for _, part in table.groupby(table.index // 7)]
    Path("log.json").write_text("\n".join(batches))
    return {"files": ["log.json"], "ends": "terminated"}


@pytest.mark.parametrize("layout", ["no flags or ids", "Stable-Baselines", "imitation", "RLlib"])
def test_other_tools_layouts(layout):
    evaluation = {"objectives": "fqe", "max_steps": 50}
    runs = pipeline.run(
        None, Q, experience=three_steps(layout), evaluation=evaluation, progress=False
    )
    assert runs.returns()[0, 0, -1, 0] == pytest.approx(3)


def test_densities_by_dimension_and_bounded_actions():
    """The policy stays a standard normal, and 4.6% of it lies beyond 2 tanh(u)."""
    ace = {"name": "ace", "actor": "gaussian", "gamma": 0.9, "alpha_actor": 0, "alpha_critic": 0.01}

    def row(squashed):
        def make(seed):
            u = np.random.default_rng(seed).normal(size=(4000, 2))
            actions, logged = 1.3 * u + [0, 0.5], stats.norm.pdf(u) / 1.3
            if squashed:
                actions[:, 0] = 2 * np.tanh(u[:, 0])
                logged[:, 0] = stats.norm.pdf(u[:, 0]) * np.cosh(u[:, 0]) ** 2 / 2
            table = pd.DataFrame(np.hstack([actions, logged]), columns=["a_0", "a_1", "p_0", "p_1"])
            return table.assign(obs=0, reward=actions[:, 1] + 2)

        section = {"learners": {"ace": ace}, "checkpoint_every": 4000}
        columns = {"behaviour_probability": ["p_0", "p_1"]}
        found = study(make, ["weighted_is"], section=section, one_step=True, columns=columns)
        return found.summary().iloc[0], " ".join(found.warnings())

    covered, said = row(False)
    assert covered.low < 2 < covered.high < 2.1 and covered.support == "ok" and not said
    bounded, said = row(True)
    assert bounded.support == "flagged" and "beyond the behaviour's support" in said


def test_a_notebook_is_warned_of_a_doubtful_estimate():
    """Nothing is learned, so the policy takes action 0 in state 2, which the log never shows."""
    table = chain(0).assign(action=lambda t: t.action | (t.observation == 2), reward=0.0)
    runs = pipeline.run(None, Q, experience=table, evaluation={"objectives": "fqe"}, progress=False)
    with pytest.warns(UserWarning) as caught:
        runs.returns()
    assert any("beyond the behaviour's support" in str(one.message) for one in caught)
    assert caught[0].filename == __file__ and str(caught[0].message) in runs.warnings()
