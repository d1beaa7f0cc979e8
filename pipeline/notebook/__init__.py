"""`pipeline.run` and `pipeline.curves`, which make results in memory, without Snakemake."""
