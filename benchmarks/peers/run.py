"""Print each peer's steps per CPU second as JSON. Pin it to one core: taskset -c 0 python run.py"""

import importlib.util
import json

import numpy as np
import plain_numba
import workload
from workload import EPISODES, MAX_STEPS, fastest


def measure() -> dict[str, dict[str, float]]:
    settings, data = (
        workload.grid()[::5],
        workload.experience(seed=0),
    )  # a fifth is enough for a rate
    seconds, policies = fastest(lambda: plain_numba.learn(settings, *data), 2)
    rates = {"learn": {"plain_numba": len(settings) * len(data[1]) / seconds}, "evaluate": {}}
    seconds, _ = fastest(lambda: plain_numba.learn(settings.astype(np.float32), *data), 2)
    rates["single"] = {"plain_numba": len(settings) * len(data[1]) / seconds}
    policies = np.repeat(policies[np.isfinite(policies).all(axis=(1, 2))], 4, axis=0)
    seconds, lengths = fastest(
        lambda: plain_numba.evaluate(policies, EPISODES, MAX_STEPS, np.random.default_rng(0))
    )
    rates["evaluate"]["plain_numba"] = float(lengths.sum() / seconds)
    if importlib.util.find_spec("jax"):
        import jax
        import vmap_jax

        short = workload.experience(seed=0, steps=20_000)
        seconds, _ = fastest(lambda: vmap_jax.learn(settings, *short).block_until_ready(), 2)
        rates["learn"]["vmap_jax"] = len(settings) * len(short[1]) / seconds
        seconds, lengths = fastest(
            lambda: np.asarray(vmap_jax.evaluate(policies, EPISODES, MAX_STEPS, jax.random.key(0)))
        )
        rates["evaluate"]["vmap_jax"] = float(lengths.sum() / seconds)
    return rates


if __name__ == "__main__":
    print(json.dumps(measure()))
