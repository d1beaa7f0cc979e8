from pathlib import Path

import pytest

from pipeline.grid.plan import Plan
from tests import studies
from tests.studies import ACE, small


def jobs_of(plan, rule):
    return {name: job for name, job in plan.schedule.jobs.items() if job.rule == rule}


def test_races_get_cores_in_proportion_to_their_length():
    sizes = {"powers_of_two": [-14, 0]}
    short = ACE | {"alpha_actor": sizes, "alpha_critic": sizes}
    learners = {"short": short, "long": short | {"lambda": [n / 20 for n in range(20)]}}
    section = small(search="race", runs=30, steps=100_000, checkpoint_every=None, learners=learners)
    first, second = jobs_of(Plan(studies.write_config(section), 8), "race").values()
    assert first.threads < second.threads and first.threads + second.threads == 8


def test_only_short_jobs_that_would_run_in_turn_share_a_process():
    def relays(cores, goal, **changes):
        schedule = Plan(studies.write_config(small(**changes)), cores).schedule
        due = schedule.needed(schedule.goals[goal])
        found = schedule.relays([name for name, job in schedule.jobs.items() if job in due])
        return [schedule.jobs[n].rule for first in found for n in (first, *found[first])]

    assert relays(2, "aggregate") == ["generate", "learn", "evaluate", "publish", "aggregate"]
    assert relays(2, "learn") == ["generate", "learn", "publish"]
    assert not relays(None, "aggregate")
    long = {"evaluation": {"episodes": 10_000, "max_steps": 5000}}
    assert relays(1, "aggregate", **long) == ["generate", "learn"]
    assert not relays(2, "aggregate", **long)  # two jobs evaluate side by side


def test_a_run_is_brief_if_it_has_little_work_on_one_machine():
    def brief(cores, goal="aggregate", **changes):
        schedule = Plan(studies.write_config(small(**changes)), cores).schedule
        due = schedule.needed(schedule.goals[goal])
        return schedule.is_brief([name for name, job in schedule.jobs.items() if job in due])

    assert brief(2) and not brief(None) and not brief(2, "full_report")
    assert not brief(2, runs=100, steps=10**6, checkpoint_every=None)
    assert not brief(2, vary={"steps": [300, 400, 500]})


@pytest.mark.slow
def test_many_cores_write_the_same_report():
    path = studies.write_config(small())
    studies.finished(
        studies.command(
            "full_report", "--cores", 1, "--configfile", path, "--config", "results=one"
        )
    )
    studies.finished(studies.command("full_report", "--cores", 4, "--configfile", path))
    ours, theirs = (
        {file.name: file.read_bytes() for file in Path(results, "study/report").iterdir()}
        for results in ("results", "one")
    )
    assert ours == theirs and "episode.gif" in ours
