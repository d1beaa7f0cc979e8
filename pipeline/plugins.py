"""Loads users' own components."""

import importlib.util
import os
import sys
import traceback
from collections.abc import Iterable

from pipeline.errors import UserError


def load(paths: Iterable[str | os.PathLike[str]]) -> None:
    """Run each file, which registers its components. Modules beside a plugin can be imported."""
    for path in paths:
        full = os.path.abspath(path)
        name = "offtrace_plugin_" + os.path.splitext(os.path.basename(full))[0]
        spec = importlib.util.spec_from_file_location(name, full)
        if not os.path.isfile(full) or spec is None:
            raise UserError(f"there is no Python file {str(path)!r} (paths start at {os.getcwd()})")
        if os.path.dirname(full) not in sys.path:
            sys.path.append(os.path.dirname(full))
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            # Compiled from source, since Python's bytecode cache can miss a quick edit.
            with open(full, "rb") as file:
                exec(compile(file.read(), full, "exec"), vars(module))
        except SyntaxError as error:
            raise UserError(f"{error.filename}, line {error.lineno}: {error.msg}") from None
        except Exception as error:
            raise blame(error) or error from None


def blame(error: BaseException) -> UserError | None:
    """The error as a mistake at a line of a plugin, if it passed through one."""
    files = {
        module.__file__
        for name, module in list(sys.modules.items())
        if name.startswith("offtrace_plugin_")
    }
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if frame.filename in files:
            kind = "" if isinstance(error, UserError) else f"{type(error).__name__}: "
            return UserError(
                f"{frame.filename}, line {frame.lineno}: {kind}{error}\n    {frame.line}"
            )
    return None
