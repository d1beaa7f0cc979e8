# A rule of your own on top of a study. It runs again whenever the summary or the table changes.
#
#     snakemake --snakefile examples/downstream.smk --cores 2 tables/mountain_car/ace-direct.csv
import numpy as np
import pandas as pd


include: "../Snakefile"


rule learning_curve:
    """The chosen setting's mean return at each checkpoint, over all runs."""
    input:
        summary="results/{experiment}/report/summary.csv",
        performance="results/{experiment}/performance/{learner}.npy",
    output:
        "tables/{experiment}/{learner}.csv",
    run:
        summary = pd.read_csv(input.summary).set_index(["learner", "objective"])
        table = np.load(input.performance, mmap_mode="r")
        (row,) = table[table["setting"] == summary.loc[(wildcards.learner, "episodic"), "setting"]]
        curve = {"step": row["steps"], "return": row["episodic"].mean(axis=(0, 2))}
        pd.DataFrame(curve).to_csv(output[0], index=False)
