"""Keeps Snakemake's lines about markers off the console. Jobs print their own progress and errors."""

import logging
import re
from collections.abc import Callable

_ROUTINE = re.compile(r"Select jobs to execute|Execute \d+ jobs|Using shell")
_UNEXPECTED = re.compile(r"Warning: the following output files .*\{'(.+?)'[,}]", re.DOTALL)
_JOB_FAILED = re.compile(
    r"-m pipeline\.stages \S+ (\S+) \d+' (?:died with <Signals\.(\w+)|returned non-zero \D+(\d+))"
)


class Reported(Exception):
    """Fails a job that has already said what went wrong."""


def keep(
    is_ours: Callable[[str], bool], on_cluster: bool, record: logging.LogRecord, dry_run: bool
) -> bool:
    """Whether to show a record, which may be reworded."""
    event, text = getattr(record, "event", None), record.getMessage()
    if event == "run_info" and dry_run:
        record.event = None  # the table of jobs, which the profile silences in real runs
    if event == "job_info" or (event == "job_error" and not on_cluster):
        return not any(
            map(is_ours, getattr(record, "output", None) or getattr(record, "input", ()))
        )
    if unexpected := _UNEXPECTED.match(text):
        return not is_ours(unexpected[1])
    if failure := _JOB_FAILED.search(text):
        job, cause = failure[1], failure[2] or f"status {failure[3]}"
        record.msg, record.args = f"offtrace: the job {job} ended with {cause}", ()
        return cause not in ("status 1", "status 130", "SIGINT")
    return not _ROUTINE.match(text) and f"{Reported.__name__} in file" not in text
