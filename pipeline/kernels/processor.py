"""What this processor suits. It sets how many lanes are used, which never changes a result."""

import numpy as np

__incidental__ = True

_EXTENSIONS = np.show_config("dicts")["SIMD Extensions"].get("found", [])

WIDEST = 32 if {"AVX512F", "X86_V4"} & set(_EXTENSIONS) else 16
"""The most lanes that pay: beyond four registers to a value, they spill to memory."""
