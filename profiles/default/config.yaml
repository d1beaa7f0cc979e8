# Snakemake reads this on every run.

# offtrace reads the file named by --configfile itself. If offtrace is missing, the Snakefile says so.
__use_yte__: true
__definitions__:
  - |
    import contextlib, importlib.util
    found = importlib.util.find_spec("pipeline")
    if found and found.submodule_search_locations:
        with contextlib.suppress(ImportError):
            importlib.import_module("pipeline.workflow.adapter").leave_config_unparsed()

# offtrace locks the results folder itself, with a lock that a killed run cannot leave behind,
# and decides from the results what is left to do.
nolock: true
rerun-incomplete: true

# Each of these saves the start of a process.
scheduler: greedy
force-use-threads: true

# Jobs print their own progress.
quiet: [host, progress]
