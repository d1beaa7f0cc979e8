"""Curves as other tools write them, against the values that were written."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pipeline.errors import UserError
from pipeline.imported import arrays, files, patterns

STEPS = np.array([1000, 2000, 3000, 4000])
LEARNERS = {"ppo": 100.0, "my_dqn": 50.0}


def curve(learner, run):
    return LEARNERS[learner] + run / 4 + STEPS / 1000


def put(path, text=""):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    return path


def put_table(path, columns, **options):
    return put(path, pd.DataFrame(columns).to_csv(index=False, **options))


def arranged(pattern, **keys):
    return arrays.arrange(files.read(pattern, **keys).table)[None]


def evaluations(learner, run):
    path = put(f"{learner}/seed{run}/evaluations.npz")
    results = curve(learner, run)[:, None] + [-3, 1, 2, 0]
    np.savez(path, timesteps=STEPS, results=results, ep_lengths=results * 0)
    return "{learner}/seed{run}/evaluations.npz"


def tensorboard_export(learner, run):
    columns = {"Wall time": 1.7e9 + STEPS / 7, "Step": STEPS, "Value": curve(learner, run)}
    put_table(f"{learner}_{run}.csv", columns)
    return "{learner}_{run}.csv"


def spinning_up(learner, run):
    columns = {"Epoch": range(4), "AverageEpRet": curve(learner, run), "StdEpRet": 1, "MaxEpRet": 9}
    path = f"{learner}/{learner}_s{run}/progress.txt"
    put_table(path, columns | {"EpLen": 5, "TotalEnvInteracts": STEPS}, sep="\t")
    return "{learner}/{learner}_s{run}/progress.txt"


def spreadsheet(learner, run):
    table = pd.DataFrame({"Step": STEPS, "Mean reward": curve(learner, run)})[::-1]
    put(f"{learner}/{run}.csv", "Week 3\n\n" + table.to_csv(index=False, sep=";", decimal=","))
    return "{learner}/{seed}.csv"


def json_lists(learner, run):
    columns = {"steps": STEPS.tolist(), "returns": curve(learner, run).tolist()}
    put(f"a[1]/{learner}/{run}.json", json.dumps(columns))
    return "a[1]/**/{learner}/{run,\\d+}.json"


def two_parts(learner, run):
    for name, part in (("b", slice(2)), ("a", slice(2, 4))):
        columns = {"global_step": STEPS[part], "charts/episodic_return": curve(learner, run)[part]}
        pd.DataFrame(columns).to_parquet(put(f"{learner}/{run}/{name}.parquet"))
    return "{learner}/{run}/*.parquet"


@pytest.mark.parametrize(
    "write", [evaluations, tensorboard_export, spinning_up, spreadsheet, json_lists, two_parts]
)
def test_a_file_for_each_run(write):
    (pattern,) = {write(learner, run) for learner in LEARNERS for run in (0, 2, 10)}
    found = files.read(pattern)
    steps, learners, _, warnings = arrays.arrange(found.table)[None]
    assert (steps == STEPS).all() and not found.warnings + warnings
    for learner in LEARNERS:
        assert learners[learner].runs.tolist() == [["0", "2", "10"]]
        assert (learners[learner].values == [[curve(learner, run) for run in (0, 2, 10)]]).all()


def test_progress_with_two_values_asks_which_and_reads_parameters_as_numbers():
    for alpha, run in (("3e-4", 0), ("3e-4", 1), ("0.00001", 0), ("0.00001", 1)):
        lines = ["time/fps,rollout/ep_rew_mean,time/total_timesteps,eval/mean_reward"]
        lines += [f"900,nan,256,\n900,7,512,\n,,1000,{run + float(alpha)}\n900,8,1024,"]
        put(f"lr={alpha}/seed{run}/progress.csv", "\n".join(lines))
    pattern = "lr={alpha}/seed{run}/progress.csv"
    with pytest.raises(UserError, match="rollout/ep_rew_mean, eval/mean_reward could each be"):
        files.read(pattern)
    own = arranged(pattern, value="eval/mean_reward").learners["curves"]
    assert own.settings["alpha"].tolist() == [1e-5, 3e-4]
    assert own.values[..., 0].tolist() == [[1e-5, 1 + 1e-5], [3e-4, 1 + 3e-4]]
    found = arranged(pattern, value="rollout/ep_rew_mean")
    assert found.steps.tolist() == [512, 1024] and (found.learners["curves"].values == [7, 8]).all()
    put("lr=0.0003/seed0/progress.csv", "\n".join(lines))
    with pytest.raises(UserError, match="spell the same numbers differently"):
        files.read(pattern, value="eval/mean_reward")


def test_monitor_files_are_merged_by_time():
    for name, start, rows in (("0", 50, "1,10,1\n3,30,3"), ("1", 50, "2,20,2"), ("2", 60, "4,5,0")):
        put(
            f"a/{name}.monitor.csv", f'#{{"t_start": {start}.0, "env_id": "E-v1"}}\nr,l,t\n{rows}\n'
        )
    table = files.read("{run}/*.monitor.csv").table
    assert table[["step", "value"]].values.tolist() == [[10, 1], [30, 2], [60, 3], [65, 4]]
    for step in (None, "l"):
        table = files.read(put("b/0.monitor.csv", "r,l\n1,9\n2,4\n"), step).table
        assert table["step"].tolist() == [9, 13]
    with pytest.raises(UserError, match="lie in different folders"):
        files.read("*/*.monitor.csv")


def test_dopamines_runs_start_where_the_iteration_does():
    rows = [
        {"Iteration": t, "Value": value, "Agent": learner}
        for learner in LEARNERS for run in range(3) for t, value in enumerate(curve(learner, run))
    ]  # fmt: skip
    put("pong.json", json.dumps(rows))
    found = arrays.arrange(files.read("{environment}.json").table)["pong"]
    for learner in LEARNERS:
        assert (found.learners[learner].values == [[curve(learner, n) for n in range(3)]]).all()


def tidy(unique_names=False):
    rng = np.random.default_rng(0)
    index = [LEARNERS, [0.1, 0.5], ["mse", "huber"], range(3), STEPS]
    names = ["algo", "alpha", "cost", "seed", "step"]
    table = pd.MultiIndex.from_product(index, names=names).to_frame(index=False)
    table["seed"] = table.index // 4 if unique_names else table["seed"]
    return table.assign(value=table.alpha + table.step + (table.cost == "mse"), fps=rng.random(96))


@pytest.mark.parametrize("unique_names", [False, True])
@pytest.mark.parametrize("order", ["by run", "by step", "backwards", "shuffled"])
def test_a_long_tables_parameters_are_told_from_its_measurements(order, unique_names):
    table = tidy(unique_names)
    orders = {"by run": table, "by step": table.sort_values("step", kind="stable")}
    orders |= {"backwards": table[::-1], "shuffled": table.sample(frac=1, random_state=0)}
    own = arranged(put_table("all.csv", orders[order])).learners["ppo"]
    assert own.settings.tolist() == [(0.1, "huber"), (0.1, "mse"), (0.5, "huber"), (0.5, "mse")]
    assert own.values == pytest.approx(np.add.outer([0.1, 1.1, 0.5, 1.5], [STEPS] * 3))


def test_parameters_can_be_listed():
    table = tidy(unique_names=True).assign(host=lambda t: t.seed % 5)
    assert "host" in files.read(put_table("all.csv", table)).table
    assert list(files.read("all.csv", parameters=["alpha", "cost"]).table)[4:] == ["alpha", "cost"]


@pytest.mark.parametrize("path", ["all.csv", "all.parquet", "all.jsonl", "spelled.csv"])
def test_a_failed_run_stays_failed_however_pandas_saved_its_nan(path):
    table = tidy().drop(columns="fps")
    table.loc[2:3, "value"] = np.nan
    if path.endswith("csv"):
        table.to_csv(path, index=False, na_rep="NaN" * ("spelled" in path))
    elif path.endswith("parquet"):
        table.to_parquet(path)
    else:
        table.to_json(path, orient="records", lines=True)
    failed = arranged(path).learners["ppo"].failed_at
    assert failed[1, 0] == 2 and (failed >= 0).sum() == 1


def test_a_column_of_tags_is_no_parameter():
    columns = {"step": [1, 1, 2, 2], "tag": ["loss", "return"] * 2, "value": [9, 1, 8, 2]}
    assert files.read(put_table("a.csv", columns)).table["value"].tolist() == [1, 2]
    assert files.read("a.csv", value="loss").table["value"].tolist() == [9, 8]


def write_events(folder, number, scalars):
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.summary.writer.record_writer import RecordWriter
    from tensorboard.util.tensor_util import make_tensor_proto

    with open(put(f"{folder}/events.out.tfevents.{number}.host"), "wb") as file:
        writer = RecordWriter(file)
        writer.write(Event(file_version="brain.Event:2").SerializeToString())
        for tag, step, value in scalars:
            event = Event(step=step)
            given = {"simple_value": value} if number % 2 else {"tensor": make_tensor_proto(value)}
            event.summary.value.add(tag=tag, **given)
            event.summary.value.add(tag="text", tensor=make_tensor_proto("a note"))
            writer.write(event.SerializeToString())
        file.write(b"\x20\0\0")  # it is still being written


def test_event_files_of_a_resumed_run():
    pytest.importorskip("tensorboard")
    first = [("eval/return", step, 1.0) for step in (100, 200, 300, 400)]
    write_events("runs/0", 9, [*first, ("train/value_loss", 150, 7.0)])
    write_events("runs/0", 10, [("eval/return", step, 2.5) for step in (300, 400, 500)])
    for pattern in ("runs/{run}", "runs/{run}/events.*"):
        assert files.read(pattern).table["value"].tolist() == [1, 1, 2.5, 2.5, 2.5]
    assert files.read("runs/{run}", value="train/value_loss").table["step"].tolist() == [150]
    with pytest.raises(UserError, match="no tags have that name.*eval/return"):
        files.read("runs/{run}", value="reward")
    write_events("runs/0", 11, first)
    with pytest.raises(UserError, match="starts over at step 100"):
        files.read("runs/{run}")


def chart(names, spread=0):
    columns = {"global_step": range(10, 90, 10)}
    for number, name in enumerate(names):
        values = pd.Series(number + np.arange(8.0)).where(np.arange(8) % 2 == number % 2)
        for metric, own in (("_step", pd.Series(range(8))), ("charts/score", values)):
            key = f"{name} - {metric}"
            columns |= {key: own, f"{key}__MIN": own - spread, f"{key}__MAX": own}
    return put_table("wandb.csv", columns, quoting=1)


def test_a_chart_from_weights_and_biases():
    table = files.read(chart(["ppo_seed0", "ppo_seed1", "dqn-0", "dqn-1"])).table
    assert table["learner"].unique().tolist() == ["ppo", "dqn"]
    own = table[table["run"] == "ppo_seed1"]
    assert own[["step", "value"]].values.tolist() == [[20, 2], [40, 4], [60, 6], [80, 8]]
    found = files.read(chart(["a__0.1__x", "a__3e-4__y"]))
    assert "count as runs of one setting" in found.warnings[0]
    table = files.read("wandb.csv", run_names="{learner}__{alpha}__*").table
    assert table["alpha"].unique().tolist() == [0.1, 3e-4]


@pytest.mark.parametrize("names, spread", [(["Group: ppo", "Group: dqn"], 0), (["ppo", "dqn"], 1)])
def test_a_group_does_not_pass_for_a_run(names, spread):
    with pytest.raises(UserError, match="a group's average"):
        files.read(chart(names, spread))


@pytest.mark.parametrize(
    "texts, pattern, message",
    [
        (["step,value\n1,2\n2,3"] * 2, "*.csv", "1.csv, line 2 starts over at step 1.*{run}"),
        (["step,value\n13,2\n900,3", "step,value\n27,2\n950,3"], "*.csv", "starts over at step 27"),
        (["step,value\n1,2\n2,3\n1,4\n2,5\n3,6"], "{run}.csv", "0.csv, line 4 starts over"),
        (["step,value\n1,2\n2,n.a."], "0.csv", "0.csv, line 3: value is 'n.a.'"),
        (["step,value\n1,2\n,3"], "0.csv", "line 3: step is empty"),
        (["step,value\n0.5,2"], "0.csv", "line 2: step is 0.5"),
        (['step,value\n"1,000",2.5'], "0.csv", "no thousands separator"),
        (["step,accuracy\n1,2"], "0.csv", "which column is the value. Give one of accuracy"),
        (["step,intrinsic_reward\n1,2"], "0.csv", "which column is the value"),
        (["x,return\n1,2"], "0.csv", "which column is the step"),
        (["episode,steps,return\n0,9,1\n1,5,1\n2,7,1"], "0.csv", "may be an episode's length"),
        (["step,eval/return\n1,2", "step,train/return\n1,2"], "{run}.csv", "a `value` that all"),
        (['step,value\n1,"[1, 2]"'], "0.csv", "value has 2 numbers in a row"),
        (["run,step,value\na,1,2\n,2,3"], "0.csv", "line 3: the run is not given"),
        (["step,value"], "0.csv", "hold no values"),
        (["step,value\n1,2"], "{run.csv", "a brace that is no wildcard"),
        (["step,value\n1,2"], "{step}.csv", "give it another name"),
        (["step,value\n1,2"], "../{folder}/{run}.none", "no file matches.* holds "),
    ],
)
def test_what_could_be_misread_is_refused(texts, pattern, message):
    for number, text in enumerate(texts):
        put(f"{number}.csv", text + "\n")
    with pytest.raises(UserError, match=message):
        files.read(pattern)


def test_runs_without_values_are_named():
    put("a/log.csv", "step,value\n1,2\n2,\n3,4\n"), put("b/log.csv", "step,value\n"), put("c/other")
    folder, blank, run = files.read("{run}/log.csv").warnings
    assert "found in c." in folder and "a/log.csv, line 3" in blank and "for b/log.csv" in run


def test_wildcards_match_within_one_part_of_a_path():
    for path in ("a/x1.csv", "a/deep/x2.csv", "a/.x3.csv"):
        put(path)
    assert patterns.expand("a/{name,\\D+}{run}.csv") == [("a/x1.csv", {"name": "x", "run": "1"})]
    assert [match.path for match in patterns.expand("a/**/*.csv")] == ["a/deep/x2.csv", "a/x1.csv"]


def test_reading_imports_no_compiler():
    code = (
        "import sys; from pipeline.imported import arrays, files; "
        "arrays.arrange(files.read('a.csv').table); assert 'numba' not in sys.modules"
    )
    put("a.csv", "step,value\n1,2\n")
    subprocess.run([sys.executable, "-c", code], check=True)
