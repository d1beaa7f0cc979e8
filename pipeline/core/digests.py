"""Short digests of data, which name results and cached files."""

import hashlib
import json
import os
from typing import Any

__incidental__ = True


def digest(*parts: Any) -> str:
    """Sixteen hex digits that stand for JSON-like values, whatever the order of their keys."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def file_digest(path: str | os.PathLike[str]) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
