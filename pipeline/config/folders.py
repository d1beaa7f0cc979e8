"""Checks the words of a config that become folders."""

import os
import re
import unicodedata
from typing import Any

from pipeline.config.checking import ConfigError, at
from pipeline.config.yaml_file import Path
from pipeline.core import limits

_UNPRINTABLE = r"[\x00-\x1f\x7f\ud800-\udfff]"


def check_results(written: str) -> None:
    if re.search(rf"{_UNPRINTABLE}|^\s*$", written) or os.path.expanduser(written)[0] == "~":
        raise ConfigError(("results",), f"found {written!r}; it should name a folder")
    nearest = os.path.abspath(os.path.expanduser(written))
    while not os.path.lexists(nearest):
        nearest = os.path.dirname(nearest)
    if not os.path.isdir(nearest):
        kind = "a broken link" if not os.path.exists(nearest) else "a file"
        raise ConfigError(("results",), f"{nearest} is {kind}; results need a folder")


def labelled(written: Any, path: Path, limit: str) -> dict[str, Any]:
    """A section whose keys the user chooses. They become folder names."""
    if not isinstance(written, dict) or not written:
        raise ConfigError(path, "expected at least one entry, as `label:` with its keys beneath")
    with at(*path):
        limits.check(limit, len(written))
    seen: dict[str, str] = {}
    for label in written:
        unsafe = re.search(rf"(?i)[/\\]|\.\.|{_UNPRINTABLE}|^\.|^\s*$|^index\.html$", label)
        if unsafe or len(label.encode()) > 120:
            raise ConfigError(
                (*path, label),
                f"the label {label!r} cannot name a folder; use up to 120 bytes, without '/', "
                "'\\', '..', control characters or a leading dot",
            )
        twin = seen.setdefault(unicodedata.normalize("NFC", label).casefold(), label)
        if twin != label:
            raise ConfigError(
                (*path, label),
                f"the labels {twin!r} and {label!r} name one folder on some systems; rename one",
            )
    return written
