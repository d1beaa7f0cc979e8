"""Remembers checks that have passed, so that an idle run need not read every file again."""

import contextlib
from pathlib import Path
from typing import Any

from pipeline.store import files


class Memo(dict[str, Any]):
    """A cache of passed checks in a JSON file, which is safe to delete."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.update(files.read_json(path))

    def save(self) -> None:
        kept = {key: item for key, item in self.items() if "/" not in key or Path(key).exists()}
        with contextlib.suppress(OSError):
            files.write_json(self.path, kept)

    def checksum(self, path: Path) -> str | None:
        """The file's checksum, computed anew whenever its size, times or inode have changed."""
        key, stamp = str(path.absolute()), files.stamp(path)
        if key not in self or self[key][0] != stamp:
            self[key] = [stamp, files.checksum(path)]
        result: str | None = self[key][1]
        return result
