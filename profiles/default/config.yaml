# Snakemake reads this on every run.

# offtrace reads the file named by --configfile itself. Snakemake would parse it first, without
# limits or line numbers, and run any template in it. Only a profile comes early enough to stop that.
__use_yte__: true
__definitions__:
  - import snakemake.settings.types
  - "snakemake.settings.types.load_configfile = lambda path: {}"

# offtrace locks the results folder itself, with a lock that a killed run cannot leave behind,
# and decides from the results what is left to do.
nolock: true
rerun-incomplete: true
drop-metadata: true

# Each of these saves the start of a process.
scheduler: greedy
force-use-threads: true

# Jobs print their own progress.
quiet: [rules, host, progress]
