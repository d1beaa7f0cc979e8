"""Where compiled code is kept. All of it is safe to delete."""

import os
from pathlib import Path

import platformdirs

__incidental__ = True


def cache_folder(name: str) -> Path:
    return Path(os.environ.get("OFFTRACE_CACHE") or platformdirs.user_cache_dir("offtrace"), name)
