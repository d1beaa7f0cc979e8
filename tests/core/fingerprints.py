"""Prints the fingerprints of a copy of the package, as it is and after each of some edits.

python fingerprints.py FOLDER EDITS.json [MODULE ...], where an edit is a file's path and its new text.
"""

import importlib
import json
import sys
from pathlib import Path


def fingerprints():
    for name in [name for name in sys.modules if name.partition(".")[0] == "pipeline"]:
        del sys.modules[name]
    kinds = importlib.import_module("pipeline.cli.catalogue").kinds().values()
    fingerprint = importlib.import_module("pipeline.core.fingerprint").fingerprint
    sources = importlib.import_module("pipeline.core.sources")
    whole = list(map(sources.module_digest, sys.argv[3:]))
    agent = importlib.import_module("pipeline.learners.agent.base").Agent  # none is built in
    components = [agent, *(one for kind in kinds for one in kind.registered().values())]
    return [list(map(fingerprint, components)), whole]


def after(edit):
    before = {path: Path(path).read_text() for path in edit}
    for path, text in edit.items():
        Path(path).write_text(text)
        Path(importlib.util.cache_from_source(path)).unlink(missing_ok=True)
    try:
        return fingerprints()
    except Exception as error:  # the edit broke the import, so nothing stale can be shown
        return [repr(error), None]
    finally:
        for path, text in before.items():
            Path(path).write_text(text)
            Path(importlib.util.cache_from_source(path)).unlink(missing_ok=True)


sys.path.insert(0, sys.argv[1])
sys.dont_write_bytecode, sys.pycache_prefix = False, None
print(json.dumps(list(map(after, json.loads(Path(sys.argv[2]).read_text())))))
