# snakemake --profile profiles/slurm        (needs `pip install ".[slurm]"`)
#
# Each job's threads, memory and time limit come from the plan.

executor: slurm
jobs: 200
latency-wait: 60                  # seconds for a finished job's marker and shards to appear elsewhere
retries: 1                        # with twice the memory and time; only unfinished shards are redone
slurm-init-seconds-before-status-checks: 5

# default-resources:
#   slurm_account: my-account
#   slurm_partition: my-partition

# A race is one job, so give it the cores of a node:
# set-threads: {race: 16}
# set-resources: {race: {mem_mb: 4000}}
