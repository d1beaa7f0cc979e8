"""How everything is compiled."""

from typing import Any

# Without Numba's runtime nothing is reference counted, so passing structs around is free.
# There is no fastmath: it would hide NaN and let a lane's bits depend on the width.
ENTRY: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
INLINED: dict[str, Any] = ENTRY | {"forceinline": True, "no_cpython_wrapper": True}
