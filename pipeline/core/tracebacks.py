"""Traces an error back to a line of the user's own components."""

import contextlib
import dis
import errno
import inspect
import linecache
import os
import re
import traceback
from collections.abc import Iterator
from types import CodeType

from pipeline.core.libraries import is_users
from pipeline.errors import UserError

__incidental__ = True

FILES: set[str] = set()
"""The files of plugins, and of the modules beside them that they import."""

ROOTS: list[type] = []
"""The bases of all classes whose methods can be compiled."""

_CAUSES = (
    r"Unknown attribute|Untyped global|Cannot |Invalid use|>>> |unsupported|missing a|too many"
)
_HINTS = {
    "Untyped global": "Mark a helper function with @compiled, and keep data in arrays.",
    "Unknown attribute": "Of `self`, only numbers, arrays and tuples are seen, not lists.",
    "Lanes|Mask": "Real parameters and weights are lanes, as is the state with `branch_free`: use "
    "`where`, `maximum` and their like from pipeline.plugin on them.",
}
_DEBUG = "pipeline.run(..., debug=True) runs it as plain Python, with print and pdb."
_DIGEST = r"_[0-9a-f]{16}\b"


def blame(error: BaseException) -> UserError | None:
    """The error as a mistake at a line of the user's, if it passed through one."""
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if frame.filename in FILES and not _from_numba(error):
            kind = "" if isinstance(error, UserError) else f"{type(error).__name__}: "
            return at_line(frame.filename, frame.lineno or 0, f"{kind}{error}")
    return _unseen(error)


def explain(error: BaseException) -> str | None:
    """What to tell the user in the place of a traceback. None for a fault of our own."""
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return (
            f"the disk is full ({error.strerror}). Finished work is kept: make room "
            "(`offtrace clean`), and run snakemake again"
        )
    if isinstance(error, PermissionError):
        return f"{error.filename}: {error.strerror}"
    mistake = error if isinstance(error, UserError) else blame(error)
    return str(mistake) if mistake else None


@contextlib.contextmanager
def pointing() -> Iterator[None]:
    """Make an error point to the user's line, if its traceback does not. For notebooks."""
    try:
        yield
    except Exception as error:
        if mistake := _unseen(error):
            raise mistake from None
        raise


def mistake_in(owner: type, message: str, method: str = "") -> UserError:
    """A mistake that lies in a class as a whole, or in one of its methods."""
    methods, message = _methods(owner), f"{owner.__name__}: {message}"
    if method not in methods:
        with contextlib.suppress(TypeError, OSError):  # A notebook's class has no file.
            return at_line(inspect.getfile(owner), inspect.getsourcelines(owner)[1], message)
    code = methods.get(method) or next(iter(methods.values()), None)
    return at_line(code.co_filename, code.co_firstlineno, message) if code else UserError(message)


def at_line(path: str, line: int, message: str) -> UserError:
    return UserError(f"{path}, line {line}: {message}\n    {linecache.getline(path, line).strip()}")


def _from_numba(error: BaseException) -> bool:
    return type(error).__module__.startswith("numba.")


def _methods(owner: type) -> dict[str, CodeType]:
    """The methods that the user wrote."""
    members = (
        item for base in owner.__mro__[::-1] if is_users(base) for item in vars(base).items()
    )
    return {name: inspect.unwrap(own).__code__ for name, own in members if inspect.isfunction(own)}


def _classes(bases: list[type] = ROOTS) -> list[type]:
    """The user's classes, the latest definitions first."""
    below: list[type] = []
    for base in bases:
        below += base.__subclasses__()[::-1]
    return [owner for sub in below for owner in [sub, *_classes([sub])] if is_users(owner)]


def _unseen(error: BaseException) -> UserError | None:
    """The user's mistake behind an error whose traceback lacks their line, such as one of Numba's."""
    if _from_numba(error):
        return _compile_error(re.sub(r"\x1b\[\d*m", "", str(error)))
    if assigned := re.search(rf"No definition for lowering (\w+){_DIGEST}\.(\w+) =", str(error)):
        return _assignment(*assigned.groups())
    if isinstance(error, AttributeError) and type(error.obj) in _classes():
        return mistake_in(type(error.obj), f"it needs `{error.name}`; set it in `setup`")
    return None


def _assignment(owner: str, attribute: str) -> UserError | None:
    methods = (_methods(known) for known in _classes() if known.__name__ == owner)
    for name, code in next(methods, {}).items():
        for step in dis.get_instructions(code) if name != "setup" else ():
            if (step.opname, step.argval) == ("STORE_ATTR", attribute) and step.positions:
                message = (
                    "compiled methods cannot assign to an attribute; make an array in `setup`, "
                    f"and change what is inside it. {_DEBUG}"
                )
                return at_line(code.co_filename, step.positions.lineno or 0, message)
    return None


def _cause(report: str) -> str:
    if "NRT required" in report or ">>> empty(" in report:
        return f"compiled methods cannot allocate; make arrays in `setup`. {_DEBUG}"
    if unseeded := re.search(r"Cannot use (`\w+`), which (draws from .*)", report):
        return " ".join(unseeded.groups())
    lines = [line.strip().removeprefix("TypingError: ") for line in report.splitlines()]
    causes = [line for line in lines if re.search(_CAUSES, line)] or lines[:2]
    if "<built-in function" in report:  # a form of `max` that Numba tried says nothing of the call
        causes = [line for line in causes if not line.startswith("too many")] or causes
    cause = re.sub(
        rf"{_DIGEST}| Raised from .*|(?<=of type Step)\(.*\)", "", causes[-1]
    ).removesuffix(".")
    hints = [hint for sign, hint in _HINTS.items() if re.search(sign, cause)]
    return " ".join([f"this cannot be compiled. {cause}.", *hints, _DEBUG])


def _compile_error(report: str) -> UserError | None:
    """Numba nests a report for every call. The first place of the user's is the innermost one."""
    named = [owner for owner in _classes() if re.search(rf"\b{owner.__name__}{_DIGEST}", report)]
    methods = [code for owner in _classes() for code in _methods(owner).values()]
    if unknown := re.search(r"NameError: name '(\w+)' is not defined", report):
        for code in methods:
            for step in dis.get_instructions(code):
                if (step.opname, step.argval) == ("LOAD_GLOBAL", unknown[1]) and step.positions:
                    return at_line(
                        code.co_filename, step.positions.lineno or 0, f"{unknown[0]}. {_DEBUG}"
                    )
    files = {os.path.abspath(path): path for path in FILES | {code.co_filename for code in methods}}
    for a, b, c, d in re.findall(
        r'File "(.+)", line (\d+)|(?:During: .* at|Raised from) (.+) \((\d+)\)', report
    ):
        if path := files.get(os.path.abspath(a or c)):
            return at_line(path, int(b or d), _cause(report))
    advice = "Check that it has every method, and what each returns."
    return mistake_in(named[0], f"{_cause(report)} {advice}") if named else None
