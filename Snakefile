# snakemake --cores N                           all four stages for config/grid.yaml
# snakemake learn --cores N                     up to a stage: generate, learn, evaluate, aggregate
# snakemake full_report --cores N               also the costly figures, such as films and metrics
# snakemake --cores N --configfile other.yaml   another config
# snakemake --cores N results/NAME/experience.npy      a file by name; see docs/snakemake.md
import importlib.machinery
import importlib.util
import os
import sys

found = importlib.machinery.PathFinder.find_spec("pipeline")
found = found if found and found.origin else importlib.util.find_spec("pipeline")
origin = found and (found.origin or next(iter(found.submodule_search_locations)))
if not origin or not os.path.isfile(os.path.join(os.path.dirname(origin), "workflow", "runner.py")):
    cause = f"{origin} hides its package `pipeline`; rename it" if origin else "it is not installed"
    print(f"offtrace cannot be imported: {cause}", file=sys.stderr, flush=True)
    os._exit(1)

from pipeline.workflow import FILES, Runner

runner = Runner(workflow)


rule all:
    input:
        runner.goal("aggregate"),


include: FILES / "rules/generate.smk"
include: FILES / "rules/learn.smk"
include: FILES / "rules/evaluate.smk"
include: FILES / "rules/aggregate.smk"
