"""The jitted functions (programs) that run on JAX. Importing it sets JAX up for work inside a job."""

import contextlib
import os
import platform
from collections.abc import Iterator

import jax
import numpy as np

from pipeline.core.cache_folder import cache_folder
from pipeline.core.digests import digest


def _cache_folder() -> str:
    """Named by the processor, since a cluster's nodes share a home and not an instruction set."""
    processor = digest(platform.machine(), np.show_config("dicts").get("SIMD Extensions"))
    return str(cache_folder(f"jax-{processor}"))


@contextlib.contextmanager
def fixed_numerics() -> Iterator[None]:
    """Override, in this thread, the user's JAX settings that would change a net's numbers."""
    with (
        jax.enable_x64(False),
        jax.threefry_partitionable(True),
        jax.default_matmul_precision(None),
        jax.disable_jit(False),
    ):
        yield


_SETTINGS = {
    "jax_platforms": "cpu",
    # Each of a job's threads then runs its own programs, and XLA adds no threads to them.
    "jax_cpu_enable_async_dispatch": False,
    "jax_compilation_cache_dir": jax.config.jax_compilation_cache_dir or _cache_folder(),
    "jax_persistent_cache_min_compile_time_secs": 0.05,
    # Only with a size does JAX lock its cache against other jobs.
    "jax_compilation_cache_max_size": 2**30,
}
os.environ.setdefault("PJRT_NPROC", "1")
for _name, _value in _SETTINGS.items():
    if _name.upper() not in os.environ:
        jax.config.update(_name, _value)
