"""Loads users' own components."""

import importlib.util
import inspect
import linecache
import os
import re
import sys
import traceback
from collections.abc import Iterable

from pipeline.errors import UserError

PREFIX = "offtrace_plugin_"
_CAUSES = (
    r"Unknown attribute|Untyped global|Cannot |Invalid use|>>> |unsupported|missing a|too many"
)


def load(paths: Iterable[str | os.PathLike[str]]) -> None:
    """Run each file, which registers its components. Modules beside a plugin can be imported."""
    for path in paths:
        full = os.path.abspath(path)
        name = PREFIX + os.path.splitext(os.path.basename(full))[0]
        spec = importlib.util.spec_from_file_location(name, full)
        if not os.path.isfile(full) or spec is None:
            raise UserError(f"there is no Python file {str(path)!r} (paths start at {os.getcwd()})")
        if os.path.dirname(full) not in sys.path:
            sys.path.append(os.path.dirname(full))
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            linecache.checkcache(full)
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
        str(module.__file__)
        for name, module in list(sys.modules.items())
        if name.startswith(PREFIX)
    }
    if type(error).__module__.startswith("numba."):
        return _compile_error(str(error), files)
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if frame.filename in files:
            kind = "" if isinstance(error, UserError) else f"{type(error).__name__}: "
            return _mistake(frame.filename, frame.lineno or 0, f"{kind}{error}")
    if isinstance(error, AttributeError) and type(error.obj).__module__.startswith(PREFIX):
        return mistake_in(type(error.obj), f"it needs `{error.name}`; set it in `setup`")
    return None


def mistake_in(owner: type, message: str) -> UserError:
    """A mistake that lies in a class as a whole."""
    path, line = inspect.getfile(owner), inspect.getsourcelines(owner)[1]
    return _mistake(path, line, f"{owner.__name__}: {message}")


def _mistake(path: str, line: int, message: str) -> UserError:
    return UserError(f"{path}, line {line}: {message}\n    {linecache.getline(path, line).strip()}")


def _compile_error(report: str, files: set[str]) -> UserError | None:
    """Numba nests a report for every call. The first place in a plugin is the innermost one."""
    report = re.sub(r"\x1b\[\d*m", "", report)
    causes = [
        line.strip().removeprefix("TypingError: ")
        for line in report.splitlines()
        if re.search(_CAUSES, line)
    ]
    cause = f"this cannot be compiled. {causes[-1] if causes else report.splitlines()[1]}"
    if "NRT required" in report:
        cause = "compiled methods cannot allocate; make arrays in `setup`"
    cause = re.sub(r"\b(\w+)_[0-9a-f]{16}\b", r"\1", cause)
    if "Lanes" in report or "Mask" in report:
        cause += " (Real parameters and weights are lanes: use pipeline.kernels.maths on them.)"
    places = re.findall(r'File "(.+)", line (\d+)|During: .* at (.+) \((\d+)\)', report)
    if unknown := re.search(r"NameError: name '(\w+)' is not defined", report):
        for path in files:
            for number, text in enumerate(linecache.getlines(path), 1):
                if re.search(rf"\b{unknown[1]}\b", text):
                    return _mistake(path, number, unknown[0])
    for path, line in ((a or c, b or d) for a, b, c, d in places):
        if os.path.abspath(path) in files:
            return _mistake(os.path.abspath(path), int(line), cause)
    for name, module in list(sys.modules.items()):
        for owner in vars(module).values() if name.startswith(PREFIX) else ():
            own = isinstance(owner, type) and owner.__module__ == name
            if own and re.search(rf"\b{owner.__name__}_[0-9a-f]{{16}}", report):
                return mistake_in(
                    owner, f"{cause} Check that it has every method, and what each returns."
                )
    return None
