"""The `offtrace` command."""

import argparse
import importlib
import signal


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="offtrace",
        description="Set up and look after studies. `snakemake --cores N` runs them.",
    )
    commands = parser.add_subparsers(dest="command", required=True)
    init = commands.add_parser("init", help="make a folder in which snakemake runs a study")
    init.add_argument("folder")
    plan = commands.add_parser("plan", help="show the settings, and the time and disk still needed")
    listing = commands.add_parser("list", help="show the components and their parameters")
    clean = commands.add_parser("clean", help="delete the files that the config has superseded")
    clean.add_argument(
        "-n", "--dry-run", action="store_true", help="only say what would be deleted"
    )
    clean.add_argument(
        "-y", "--yes", action="store_true",
        help="also delete the last complete results, and the work of other configs, without asking",
    )  # fmt: skip
    schema = commands.add_parser("schema", help="print the JSON Schema of a config, for editors")
    for command in (plan, listing, clean, schema):
        command.add_argument("config", nargs="?", help="default: config/grid.yaml")
        command.add_argument(
            "--configfile", metavar="CONFIG", help="the same, as snakemake spells it"
        )
    _add_report(commands.add_parser("report", help="report on curves that another program wrote"))
    options = parser.parse_args()
    for ending in (signal.SIGINT, signal.SIGPIPE):
        signal.signal(ending, signal.SIG_DFL)

    from pipeline.stages.runtime.job import reporting_mistakes

    if "config" in options:
        options.config = options.config or options.configfile
    module = {"list": "listing"}.get(options.command, options.command)
    with reporting_mistakes():
        importlib.import_module(f"pipeline.cli.{module}").main(options)


def _add_report(report: argparse.ArgumentParser) -> None:
    add = report.add_argument
    add("files", help="a pattern in quotes, such as 'runs/{learner}/lr={alpha}/{run}/progress.csv'")
    add("--results", metavar="DIR", default="results", help="default: results")
    add("--name", default="curves", help="of the experiment's folder in DIR; default: curves")
    add("--step", metavar="COLUMN", help="needed only where several columns could be the step")
    add("--value", metavar="COLUMN", help="likewise for the value; or a TensorBoard tag")
    add("--lower-is-better", action="store_true", help="for an error or a cost")
    add("--objective", metavar="NAME", help="what the report calls the values; default: episodic")
    add("--parameters", nargs="+", metavar="COLUMN", help="the columns that tell settings apart")
    add("--run-names", metavar="PATTERN", help="for the runs' names in a Weights & Biases chart")
    keys = report.add_argument_group("an experiment's keys, as in a config")
    for key in ("runs", "steps", "checkpoint-every", "selection-runs"):
        keys.add_argument(f"--{key}", type=int, metavar="N")
    keys.add_argument("--rank-by", metavar="mean|final|last_sixth")
    keys.add_argument("--interval", metavar="median|t|bootstrap")
    for key in ("confidence", "margin"):
        keys.add_argument(f"--{key}", type=float, metavar="X")
