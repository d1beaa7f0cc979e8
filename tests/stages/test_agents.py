"""Agents in stored studies: growth, failures, races, resources and the examples."""

import json
import os
import shutil
import signal
import time
from pathlib import Path

import numpy as np
import pytest

import pipeline
from pipeline.config.yaml_file import Document
from pipeline.core.workers import Worker
from pipeline.errors import UserError
from pipeline.grid.plan import Plan
from pipeline.stages import agents
from tests import studies
from tests.studies import ROOT, small

CALL = Worker.call
"""As it is before conftest.py has workers' calls made in this process."""
PLUGIN = """
import os
import time

import numpy as np

from pipeline.plugin import Agent


class Noisy(Agent):
    name = "noisy"
    level: float = 1.0
    pause: float = 0.0
    resources = {}
    inputs = ()

    def learn(self, env, seed, checkpoints):
        with open("trained.txt", "a") as log:
            print(self.level, seed, os.getpid(), os.environ["OMP_NUM_THREADS"], file=log)
        (self.folder / "model").write_text(str(self.level))
        time.sleep(self.pause)
        if self.level == -1 and not os.path.exists("mended"):
            raise ValueError("no good")
        if self.level == -2:
            os.abort()
        env.reset()
        for step in checkpoints:
            for _ in range(10 * bool(step)):
                env.step(0)
            yield {"episodic": self.level * step + np.random.normal()}
"""


@pytest.fixture(autouse=True)
def plugin(monkeypatch):
    """A worker lasts for one job, so one in this process must forget the job before."""
    Path("mine.py").write_text(PLUGIN)
    monkeypatch.setattr(agents, "_context", agents._context.__wrapped__)


def section(level=(1, 2), pause=0, **keys):
    learners = {"noisy": {"name": "noisy", "level": list(level), "pause": pause}}
    sizes = {"runs": 2, "steps": 30, "checkpoint_every": 10}
    return small(**{"experience": "online", "features": None, "learners": learners} | sizes | keys)


def run(*arguments, stage="evaluate", **keys):
    Path("trained.txt").write_text("")
    return studies.run(section(*arguments, **keys), stage, plugins=["mine.py"])


def trained():
    return [line.split() for line in Path("trained.txt").read_text().splitlines()]


def test_the_variables_of_a_job_redo_nothing_and_others_do(monkeypatch):
    names = "OMP_NUM_THREADS", "CUDA_VISIBLE_DEVICES", "SLURM_JOB_ID", "LEVEL"
    Path("mine.py").write_text(PLUGIN + "".join(f"        os.getenv({n!r})\n" for n in names))
    run()
    for name in names:
        monkeypatch.setenv(name, "3")
        run()
        assert len(trained()) == 4 * (name == "LEVEL")


def test_a_study_has_the_bits_of_a_notebook_and_grows_by_cells(monkeypatch):
    study = run()
    keys = {
        key: value for key, value in section().items() if key not in ("environment", "learners")
    }
    with monkeypatch.context() as patch:
        patch.setattr(Worker, "call", CALL)
        alone = studies.train("mountain_car", section()["learners"]["noisy"], seed=1, **keys)
    assert os.getpid() not in [int(pid) for _, _, pid, _ in trained()[4:]]
    np.testing.assert_array_equal(study["noisy"].returns("episodic"), alone.returns())
    assert (study["noisy"].folder(1, 1) / "model").read_text() == "2.0"
    assert any("scored elsewhere" in warning for warning in study.warnings())

    wider = run([1, 3, 2], runs=3, keep_policies="best")["noisy"]
    assert sorted(level for level, *_ in trained()) == ["1.0", "2.0", "3.0", "3.0", "3.0"]
    kept = [wider.setting(level=1), wider.setting(level=2)]
    np.testing.assert_array_equal(wider.returns("episodic")[kept, :2], alone.returns())
    assert wider.chosen() == wider.setting(level=3)

    both = {"objectives": ["episodic", "training_return"], "episodes": 3, "max_steps": 200}
    earned = run(evaluation=both)["noisy"].returns("training_return")
    assert not trained() and earned[1, 1, :, 0].tolist() == [0, -10, -20, -30]
    run(evaluation=both | {"episodes": 4})
    assert len(trained()) == 4  # no policy was kept, so another test takes another training
    assert len(list(study["noisy"].folder(0, 0).parent.glob("*-earlier1/model"))) == 2


def test_an_exception_names_its_line_and_cell_and_costs_no_other(capfd):
    with pytest.raises(UserError, match="2 of 6 cells failed"):
        run([1, -1, 2])
    told = capfd.readouterr().err
    line = PLUGIN.splitlines().index('            raise ValueError("no good")') + 1
    assert f"noisy with level=-1.0, pause=0.0 failed: {Path.cwd()}/mine.py, line {line}" in told
    assert told.count("ValueError: no good") == 1 and "Traceback" not in told
    Path("mended").touch()
    assert np.isfinite(run([1, -1, 2])["noisy"].returns("episodic")).all()
    assert [level for level, *_ in trained()] == ["-1.0", "-1.0"]


def test_cells_run_in_other_processes_and_a_crash_costs_one(monkeypatch, capfd):
    monkeypatch.setattr(Worker, "call", CALL)
    with pytest.raises(UserError, match="1 of 2 cells failed"):
        run([-2, 1], runs=1)
    assert "failed: its process ended with SIGABRT" in capfd.readouterr().err
    assert len({os.getpid(), *(int(pid) for _, _, pid, _ in trained())}) == 3
    assert len(list(Path("results/study/evaluations/noisy").iterdir())) == 1


def test_a_race_trains_no_cell_twice():
    raced = run(np.linspace(0, 3, 40).tolist(), runs=8, search="race")["noisy"]
    cells = [tuple(line[:2]) for line in trained()]
    assert len(cells) == len(set(cells)) == raced.ran.sum() and not raced.ran.all()
    assert raced.settings["level"][raced.chosen()] > 2.8
    run(np.linspace(0, 3, 40).tolist(), runs=8, search="race")
    assert not trained()


def test_random_searches_and_conditions_take_agents():
    learners = {"noisy": {"name": "noisy", "level": {"uniform": [1, 2]}, "samples": 3}}
    vary = {"environment": ["mountain_car", "puddle_world"]}
    varied = run(learners=learners, vary=vary)
    assert len(trained()) == 12 and len(varied.summary()) == 2
    assert all((one["noisy"].folder(2, 1) / "model").exists() for one in varied.values())


READS = {
    "itself": "open('dat' + 'a.txt').read()",
    "thread": "futures.ThreadPoolExecutor().submit(np.loadtxt, 'data.txt').result()",
    "h5py": "__import__('h5py').File('data.h' + str(5))['n'][()]",
    "import, then a file": "[subprocess.check_output([sys.executable, '-c', 'import data']), "
    "open('tools/show.sh').close()][0]",
    "named": "'data.onnx' and subprocess.check_output('cat data.o*', shell=True)",
    "command line": "subprocess.check_output(['cat', 'data.txt'])",
    "shell script": "subprocess.check_output(['sh', 'show.sh'], cwd='tools')",
    "program": "subprocess.check_output([sys.executable, 'tools/show.py'], env={})",
    "import": "subprocess.check_output([sys.executable, '-c', 'import data'])",
}


def reading(expression, number):
    """An agent whose score is what the expression reads, and that number in all its files."""
    scored = PLUGIN.replace("self.level * step + np.random.normal()", "read")
    code = scored.replace("env.reset()", f"read = float({expression}); env.reset()")
    Path("mine.py").write_text(f"import subprocess, sys\nfrom concurrent import futures{code}")
    Path("tools").mkdir(exist_ok=True)
    Path("tools/show.sh").write_text("cat ../data.txt")
    Path("tools/show.py").write_text("print(open('dat' + 'a.txt').read())")
    Path("data.txt").write_text(str(number))
    Path("data.onnx").write_text(str(number))
    Path("data.py").write_text(f"print({number})" + " " * number)  # bytecode goes by time and size
    if "h5py" in expression:
        with pytest.importorskip("h5py").File("data.h5", "w") as file:
            file["n"] = number
    time.sleep(0.03)


@pytest.mark.parametrize("route", READS)
def test_an_edit_of_a_file_that_a_cell_has_read_trains_it_again(route):
    for number, cells in ((1, 1), (2, 1), (1, 0)):
        reading(READS[route], number)
        scores = run([1], runs=1)["noisy"].returns("episodic")
        assert (scores == number).all() and len(trained()) == cells


def test_what_was_read_is_known_after_a_relabelling_and_the_plan_names_it():
    reading(READS["itself"], 1)
    run([1], runs=1)
    studies.run(section([1], runs=1), name="other", plugins=["mine.py"])
    shutil.rmtree("results/study")
    assert len(trained()) == 1
    reading(READS["itself"], 2)
    assert "what an agent reads has changed (data.txt)" in Plan("grid.yaml").works[0].why_again()


def test_a_file_that_a_program_writes_is_no_input_but_a_script_that_is_edited_meanwhile_is():
    Path("out.txt").write_text("0")
    reading("os.system('echo $$ > out.txt') or np.loadtxt('out.txt')", 1)
    run([1])
    run([1])
    assert not trained()
    edit = "test -e edited || (echo 'print(2)' > data.py; touch edited)"
    reading(f"[{READS['import']}, os.system({edit!r})][0]", 1)
    assert [run([1], runs=1)["noisy"].returns("episodic").max() for _ in range(3)] == [1, 2, 2]
    assert not trained()


KEEPS_BEST = "float(open('best.txt').read()) < {0} and open('best.txt', 'w').write(str({0}))"
OUTPUTS = {
    "best": KEEPS_BEST.format("self.level"),
    "program": f"subprocess.call([sys.executable, '-c', {KEEPS_BEST!r}.format(self.level)])",
    "errors": "os.system(f'(test {self.level} = 1.0 || echo $$ >&2) 2>> best.txt')",
    "export": "open('policy.onnx', 'w').write(str(time.time()))",
    "commit": "open('.git/HEAD').read() == ''",
}


@pytest.mark.parametrize("output", OUTPUTS)
def test_what_cells_keep_for_themselves_trains_none_again(output):
    Path(".git").mkdir()
    Path(".git/HEAD").write_text("first")
    Path("best.txt").write_text("1")
    reading(OUTPUTS[output], 1)
    run([1], runs=1)
    run([1, 2], runs=1)
    assert len(trained()) == 1
    Path(".git/HEAD").write_text("second")
    run([1, 2], runs=1)
    assert not trained()


def test_a_listed_input_counts():
    Path("mine.py").write_text(PLUGIN.replace("inputs = ()", "inputs = ('data.txt',)"))
    for text in "12":
        Path("data.txt").write_text(text)
        run([1])
        assert len(trained()) == 2


@pytest.mark.parametrize("command", ['os.system("sh train.sh")', "os.system(' '.join(COMMAND))"])
def test_a_script_that_the_code_names_counts_without_being_listed(command):
    code = PLUGIN.replace("env.reset()", f"{command}, env.reset(), __file__")
    Path("mine.py").write_text(code := code + "COMMAND = ['sh', 'train.sh']\n")
    Path("train.sh").write_text("true")
    run([1])
    assert len(trained()) == 2
    Path("mine.py").write_text(code + "# a comment")
    run([1])
    assert not trained()
    Path("train.sh").write_text("true; true")
    run([1])
    assert len(trained()) == 2


def test_jobs_ask_for_what_the_agent_declares():
    def jobs(resources, cores):
        Path("mine.py").write_text(PLUGIN.replace("resources = {}", f"resources = {resources}"))
        plan = Plan(studies.write_config(section(), plugins=["mine.py"]), cores)
        return [job for job in plan.schedule.jobs.values() if job.rule == "agents"]

    assert [(job.threads, len(job.tasks), job.gpus) for job in jobs({}, 3)] == [(3, 4, 0)]
    assert [job.threads for job in jobs({"threads": 2}, 5)] == [4]
    heavy = {"threads": 4, "mem_mb": 8000, "gpu": 1, "runtime": 90}
    for cores, count, minutes in ((None, 4, 100), (8, 2, 190)):
        found = [(j.threads, j.gpus, j.memory // 10**9, j.minutes) for j in jobs(heavy, cores)]
        assert found == [(4, 1, 8, minutes)] * count
    with pytest.raises(UserError, match="unknown resource 'gpus'. Did you mean 'gpu'"):
        jobs({"gpus": 1}, 1)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"episodes": 5}, "stops by steps"),
        ({"learners": {"a": {"name": ["noisy", "a2c"]}}}, "learners of different kinds"),
    ],
)
def test_what_cannot_work_is_refused_before_any_work(keys, message):
    with pytest.raises(UserError, match=message):
        Plan(studies.write_config(section(**keys), plugins=["mine.py"]))


def example(name, **changes):
    shutil.copytree(ROOT / "examples", "examples", dirs_exist_ok=True)
    data = Document(f"examples/{name}.yaml").data
    for experiment in data["experiments"].values():
        experiment |= changes
    Path("small.yaml").write_text(json.dumps(data))
    return "small.yaml"


def test_the_script_example_reports_what_its_program_wrote():
    learners = {"script": {"name": "script", "alpha": 0.5}}
    path = example("script_agent", runs=1, steps=1000, checkpoint_every=500, learners=learners)
    studies.execute(path)
    learner = pipeline.load("results/cliff")["script"]
    ends, returns = np.loadtxt(learner.folder(0, 0) / "episodes.csv", delimiter=",", skiprows=1).T
    expected = [0, returns[ends <= 500].mean(), returns[ends > 500].mean()]
    np.testing.assert_allclose(learner.returns("training_return").ravel(), expected)
    assert not studies.execute(path)
    with open("examples/tabular_q.py", "a") as program:
        program.write("print('done')\n")
    assert sum(task.cells for task in Plan(path).works[0].tasks["agents"]) == 1


@pytest.mark.slow
def test_stable_baselines_learns_beside_a_built_in_learner():
    pytest.importorskip("stable_baselines3")
    learners = {
        "dqn": {"name": "sb3_dqn"},
        "ppo": {"name": "sb3_ppo"},
        "ours": {"name": "stream_q"},
    }
    sizes = {"runs": 2, "steps": 2048, "checkpoint_every": 1024}
    assert Plan(example("sb3")).works[0].experiment.settings == 5
    studies.snakemake("--configfile", example("sb3", learners=learners, **sizes))
    learners["dqn"] |= {"alpha": [0.001, 0.004]}
    tasks = Plan(example("sb3", learners=learners, **sizes)).works[0].tasks
    assert [(t.label, t.cells) for own in tasks.values() for t in own] == [("dqn", 1)] * 2
    study = pipeline.load("results/cart_pole")
    assert {"stable_baselines3", "torch"} <= study.manifest["versions"].keys()
    assert study["ppo"].returns("episodic")[:, :, -1].mean() > 50  # at random it is about 22
    assert study["ppo"].returns("training_return")[:, :, -1].mean() > 30
    assert (study["dqn"].folder(0, 0) / "model.zip").exists()
    assert not any("overshot" in warning or "elsewhere" in warning for warning in study.warnings())
    assert "stable_baselines3" in Path("results/cart_pole/report/index.html").read_text()


@pytest.mark.slow
def test_a_kill_loses_only_the_cells_in_flight_and_a_failure_no_other_experiments():
    Path("trained.txt").touch()
    path = studies.write_config(section([1, 2, 3, 4], pause=0.5), plugins=["mine.py"])
    process = studies.command(
        "evaluate", "--cores", 2, "--configfile", path, start_new_session=True
    )
    while len(trained()) < 5 and process.poll() is None:
        time.sleep(0.05)
    assert process.poll() is None, process.communicate()
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    studies.snakemake("evaluate", "--configfile", path)
    assert 8 <= len(trained()) <= 10 and {line[3] for line in trained()} == {"1"}

    experiments = {"bad": section([-1]), "good": section([5, 6], pause=0.5), "worse": section([-2])}
    Path(path).write_text(json.dumps({"plugins": ["mine.py"], "experiments": experiments}))
    assert "no good" in studies.snakemake("evaluate", "--configfile", path, status=1)
    assert pipeline.load("results/good")["noisy"].ran.all()
