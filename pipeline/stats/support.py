"""When an estimate from held-out transitions is in doubt, by the estimator's diagnostics.

The limits were set against rollouts: see `benchmarks/estimates.py`.
"""

from collections.abc import Mapping

import numpy as np

BIAS_PER_COARSENING = 0.5
LIKELY_PER_COARSENING = 0.2
LIKELY_PER_COARSENING_ALONE = 0.5
TOLERATED_ERROR = 0.1
FEWEST_EPISODES = 30
FEWEST_TRANSITIONS = 100
FEWEST_TERMINATIONS = 10
TOLERATED_SHARE = 0.05
TOLERATED_THIN = 0.25
TOLERATED_RATIO = 0.1
TOLERATED_BEYOND = 0.005
MOST_DIMENSIONS = 4

IN_MARGIN = ("standard_error", "resamples", "coarsening")

Diagnostics = Mapping[str, np.ndarray]
"""By name, all of one shape. Results of earlier releases have only some."""


def margin(values: Diagnostics, confidence: float, halved: bool = False) -> np.ndarray:
    """Half the width of each estimate's interval, or NaN where nothing was resampled.

    It is Student's t times the standard error, plus an allowance for the bias of fqe's boxes.
    `halved` is for estimates from half of the episodes.
    """
    from scipy import special

    error = values.get("standard_error", np.nan) * (2**0.5 if halved else 1)
    spread = special.stdtrit(values.get("resamples", np.nan), (1 + confidence) / 2) * error
    return np.asarray(spread + BIAS_PER_COARSENING * values.get("coarsening", 0))


def doubts(values: Diagnostics, estimates: np.ndarray) -> dict[str, np.ndarray]:
    """For each reason to doubt an estimate, a mask of the estimates that it applies to."""

    def known(name: str) -> np.ndarray:
        return values.get(name, estimates * np.nan)

    # The median, as a half that lacks some rare transition can lie far from a sound estimate.
    resampled, coarsening = known("resamples") > 0, np.nan_to_num(known("coarsening"))
    likely = np.where(
        resampled,
        known("median_error") + LIKELY_PER_COARSENING * coarsening,
        LIKELY_PER_COARSENING_ALONE * coarsening,
    )
    size, by_episodes = known("effective_sample_size"), "mean_ratio" in values
    return {
        "wide": likely > TOLERATED_ERROR * abs(estimates) + 1e-9,
        # Resampling tells better: a path through a model without chance is exact on few rows.
        "few": size < FEWEST_EPISODES if by_episodes else (size < FEWEST_TRANSITIONS) & ~resampled,
        "ratio": abs(known("mean_ratio") - 1) > TOLERATED_RATIO,
        "beyond": known("beyond_support") > TOLERATED_BEYOND,
        "dimensions": known("dimensions") > MOST_DIMENSIONS,
        "unfinished": known("unfinished") > TOLERATED_SHARE,
        "uncovered": known("uncovered") > TOLERATED_SHARE,
        "thin": known("thin") > TOLERATED_THIN,
        "endless": (known("boxes") != 0)
        & (known("terminations") < FEWEST_TERMINATIONS)
        & (known("cut_off") > TOLERATED_SHARE),
    }
