import subprocess
import sys

import pytest

from tests import studies

TRAIN = """
import jax, pipeline, xxhash
before = jax.config.jax_enable_x64
done = pipeline.run("cart_pole", {"name": "a2c", "gamma": 0.9}, steps=60, progress=False)
probabilities = done.policy().probabilities([[0.1, 0.2, 0.0, 0.1]])
assert jax.config.jax_enable_x64 == before
print(xxhash.xxh64(done.weights(0, 0).tobytes() + probabilities.tobytes()).hexdigest())
"""


@pytest.mark.slow
def test_the_users_jax_settings_change_no_weight_and_stay_as_they_were():
    pytest.importorskip("jax")
    usual, changed = (
        subprocess.check_output([sys.executable, "-c", TRAIN], env=studies.ENVIRONMENT | more)
        for more in ({}, {"JAX_ENABLE_X64": "1", "JAX_THREEFRY_PARTITIONABLE": "0"})
    )
    assert usual == changed != b""
