# snakemake --cores N                           all four stages for config/grid.yaml
# snakemake learn --cores N                     up to a stage: generate, learn, evaluate, aggregate
# snakemake --cores N --configfile other.yaml   another config
import importlib.util
import os
import sys

found = importlib.util.find_spec("pipeline")
origin = found and (found.origin or next(iter(found.submodule_search_locations)))
if not origin or not os.path.isfile(os.path.join(os.path.dirname(origin), "grid", "plan.py")):
    cause = f"{origin} hides its package `pipeline`; rename it" if origin else "it is not installed"
    print(f"offtrace cannot be imported: {cause}", file=sys.stderr, flush=True)
    os._exit(1)

from pipeline.workflow import FILES, Runner

runner = Runner(workflow)


onstart:
    runner.start()


onsuccess:
    runner.finish()


rule all:
    input:
        runner.goal("aggregate"),


include: FILES / "rules/generate.smk"
include: FILES / "rules/learn.smk"
include: FILES / "rules/evaluate.smk"
include: FILES / "rules/aggregate.smk"
