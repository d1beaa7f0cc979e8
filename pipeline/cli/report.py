"""offtrace report: a report on curves that another program wrote, without a config or Snakemake."""

import tempfile
from argparse import Namespace
from pathlib import Path

from pipeline.config import folders
from pipeline.config.checking import ConfigError
from pipeline.config.experiments import check_experiment
from pipeline.config.imported import ANALYSIS
from pipeline.config.reading import Config
from pipeline.config.suites import check_suites
from pipeline.errors import UserError
from pipeline.grid.plan import Plan
from pipeline.imported import gathering
from pipeline.stages.runtime.job import run_job
from pipeline.stages.runtime.progress import Activity, say
from pipeline.store import lock
from pipeline.store.memo import Memo


def main(options: Namespace) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        memo, folder = Memo(Path(scratch, "checked.json")), Path(scratch, "plan")
        try:
            with Activity("reading the curves"):
                config = _config(options, memo)
        except ConfigError as error:
            key = str(error.path[-1])
            raise UserError(
                f"--{key.replace('_', '-')}: " * (key in vars(options)) + str(error)
            ) from None
        for experiment in config.experiments.values():
            say("\n  ".join([f"{experiment.name}: how its curves are read", *experiment.notes]))
        plan = Plan("offtrace report", read=(config, memo))
        plan.check_names()
        due = plan.schedule.needed(plan.schedule.goals["aggregate"])
        for (
            job
        ) in due:  # curves have no costly figures, and nobody would run snakemake for the rest
            if job.rule == "aggregate" and job.experiment in config.experiments:
                job.rule = "full_report"
        with lock.lock(plan.results):
            plan.check_disk(due)
            plan.begin(folder)
            for name, job in plan.schedule.jobs.items():
                if any(job is one for one in due):
                    run_job(folder, name, 1)
        if not due:
            say(f"The report is up to date: open {plan.works[0].layout.overview}")


def _config(options: Namespace, memo: Memo) -> Config:
    """An experiment for each environment that the files name, and a suite if there are several."""
    given = {key: value for key, value in vars(options).items() if value is not None}
    keys = (*gathering.READING, "objective", "lower_is_better")
    reading = {"name": "curves"} | {key: given[key] for key in keys if key in given}
    section = {key: given[key] for key in ANALYSIS if key in given}
    folders.check_results(options.results)
    places = gathering.environments(gathering.read(reading).table)
    readings = {gathering.as_label(one): reading | {"environment": one} for one in places}
    sections = {
        name: section | {"learners": {gathering.UNNAMED: own}}
        for name, own in (readings if places[1:] else {options.name: reading}).items()
    }
    folders.labelled(sections, ("experiments",), "experiments")
    experiments = {name: check_experiment(name, 0, own, memo) for name, own in sections.items()}
    config = Config(options.results, [], experiments, {}, sections)
    try:
        suite = {options.name: list(sections)} if places[1:] else None
        config.suites = check_suites(suite, experiments, list(sections))
    except ConfigError as error:
        say(f"offtrace: the environments are reported one by one, and not as a suite: {error}")
    return config
