# Snakemake reads this on every run.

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
