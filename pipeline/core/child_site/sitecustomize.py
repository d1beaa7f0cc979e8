"""Runs at the start of a Python program that an agent launches, and lists the files that it opens.

That may be any Python, without offtrace. `opened_files.read_by_agent` puts this folder on its path.
"""

import contextlib
import importlib
import os
import sys


def _watch(log: str) -> None:
    seen = {f"w{log}"}

    def audit(event: str, arguments: tuple) -> None:
        if event == "exec":  # a module's source is not opened when its bytecode is cached
            name = getattr(arguments[0], "co_filename", None)
        elif event in ("open", "sqlite3.connect"):
            name = arguments[0]
        else:
            return
        written = event == "open" and arguments[2] & (os.O_WRONLY | os.O_CREAT)
        with contextlib.suppress(OSError, TypeError):
            path = os.path.abspath(os.fsdecode(name))  # type: ignore[arg-type]
            entry = ("w" if written else "r") + path
            if entry in seen or path.startswith(os.path.dirname(os.__file__) + os.sep):
                return
            if written or os.path.isfile(path):
                seen.add(entry)
                with open(os.open(log, os.O_WRONLY | os.O_APPEND), "wb") as file:
                    file.write(os.fsencode(entry) + b"\0")

    sys.addaudithook(audit)


def _run_the_hidden_one() -> None:
    """The installation may have a module of this name too."""
    own, here = sys.modules.pop(__name__), os.path.dirname(__file__)
    sys.path[:] = [folder for folder in sys.path if folder != here]
    try:
        importlib.import_module(__name__)
    except ImportError:
        sys.modules[__name__] = own


if __name__ == "sitecustomize":
    if "OFFTRACE_FILES_READ" in os.environ:
        _watch(os.environ["OFFTRACE_FILES_READ"])
    _run_the_hidden_one()
