"""Teaches Numba about lanes and structs. Nothing outside `kernels` imports its modules.

Numba's runtime is off, so nothing is reference counted and nothing can allocate. Numba's internals
serve to optimise a kernel only once, to load it without the compiler, and to check users' indices,
which is why its minor version is pinned.
"""

from pathlib import Path

from pipeline.core.digests import digest
from pipeline.core.sources import syntax_digest

# The compiler calls on `maths` where no rule names it, as for `**`.
_FILES = [*sorted(Path(__file__).parent.glob("*.py")), Path(__file__).parents[1] / "maths.py"]
_NOT_NUMERIC = ("__init__", "cache", "functions", "checks", "failures", "metric_calls")

WHOLE = digest(list(map(syntax_digest, _FILES)))
NUMERIC = digest([syntax_digest(path) for path in _FILES if path.stem not in _NOT_NUMERIC])
"""Digests of this package: all that shapes compiled code, and the part that shapes its results."""
