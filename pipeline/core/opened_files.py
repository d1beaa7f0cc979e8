"""Tells which data files users' code opens for reading, by Python's audit events."""

import contextlib
import contextvars
import functools
import os
import re
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, MutableMapping
from pathlib import Path, PurePath
from types import FrameType
from typing import Any

from pipeline.core import tracebacks
from pipeline.core.after_import import after_import
from pipeline.core.cache_folder import cache_folder
from pipeline.core.libraries import is_library

__incidental__ = True

Listener = Callable[[str, FrameType], None]
"""It gets a file's absolute path, and the innermost frame that is not a library's."""

_LISTENER = contextvars.ContextVar[Listener | None]("listener", default=None)
_AGENTS: list[Callable[[str], Any]] = []
"""While an agent trains, this holds a function that notes a path, for all threads."""
_WRITTEN: set[str] = set()
"""A file that this process wrote, such as a model for a physics engine, is no input."""
_NO_DATA = re.compile(
    rf"^(/(proc|sys|dev|etc|usr/share|usr/lib)|{re.escape(sysconfig.get_path('stdlib'))})/"
    r"|/(site-packages|dist-packages|__pycache__)/|\.(nbi|nbc)$"
)
_READERS_IN_C = {
    "h5py": ["File.__init__"],
    "pyarrow": ["memory_map", "input_stream"],
    "pyarrow.csv": ["read_csv", "open_csv"],
    "pyarrow.dataset": ["dataset"],
    "pyarrow.feather": ["read_table", "read_feather"],
    "pyarrow.ipc": ["open_file", "open_stream"],
    "pyarrow.json": ["read_json"],
    "pyarrow.parquet": ["read_table", "read_pandas", "ParquetFile.__init__"],
}
"""These open a file without an audit event, so they are wrapped."""
_COMMAND_ARGUMENT = {"subprocess.Popen": 1, "os.system": 0, "os.posix_spawn": 1, "os.exec": 1}
_UNWATCHED_SCRIPTS = (".sh", ".bash", ".jl", ".R", ".r")
"""What these programs open cannot be seen, so the files that their text names stand for it."""
_LOG = "OFFTRACE_FILES_READ"
_SYSTEM = ("/usr/", "/bin/", "/lib", "/run/", "/System/", "/Library/", f"{sys.prefix}/")


@contextlib.contextmanager
def reported_to(listener: Listener | None) -> Iterator[None]:
    """Call the listener before each such file is opened in this thread. It may raise an error."""
    _install()
    token = _LISTENER.set(listener)
    try:
        yield
    finally:
        _LISTENER.reset(token)


@contextlib.contextmanager
def read_by_agent(on_read: Callable[[dict[str, bool]], None]) -> Iterator[None]:
    """Afterwards, give `on_read` the files that were inputs meanwhile, also of other processes.

    Those are the files that were read, or named on a command line, and that were not written.
    Each comes with whether it is still as it was, since a script may be edited while it runs.
    """
    began = time.time() - 0.02  # a file's time may lag the clock by a tick
    with tempfile.NamedTemporaryFile("ab+", buffering=0) as log, contextlib.ExitStack() as undo:
        for name in ("PYTHONPATH", _LOG):
            undo.callback(_set_variable, name, os.environ.get(name))
        _watch_children(os.environ, log.name)
        # A forked process inherits this, which is why it too writes to the file.
        _AGENTS.append(functools.cache(lambda path: log.write(os.fsencode(path) + b"\0")))
        undo.callback(_AGENTS.pop)
        with reported_to(None):
            yield
        paths = set(map(os.fsdecode, Path(log.name).read_bytes().split(b"\0")[:-1]))
    intact = {path: os.path.getmtime(path) < began for path in filter(_is_input, sorted(paths))}
    on_read({path: same for path, same in intact.items() if same or _is_own_script(path)})


def is_users(frame: FrameType) -> bool:
    return not _module(frame).startswith("pipeline.")


def _watch_children(variables: MutableMapping[str, str], log: str) -> None:
    """Have a Python program that starts with these variables list what it reads in the log."""
    site, others = str(Path(__file__).with_name("child_site")), variables.get("PYTHONPATH", "")
    if not os.fspath(others).startswith(site):
        variables["PYTHONPATH"] = os.pathsep.join(filter(None, [site, os.fspath(others)]))
    variables[_LOG] = log


def _set_variable(name: str, value: str | None) -> None:
    os.environ.pop(name, None) if value is None else os.environ.update({name: value})


def _is_input(path: str) -> bool:
    """Outside the study's folder, hidden folders hold libraries' caches and settings."""
    ours = (f"{Path(__file__).parents[1]}/", f"{cache_folder('').absolute()}/")
    followed = path in map(os.path.abspath, tracebacks.FILES)
    if followed or path.startswith(ours) or _NO_DATA.search(path) or not os.path.isfile(path):
        return False
    near = os.path.relpath(path).replace("../", "")
    return path.startswith(f"{os.getcwd()}/") or not (
        path.startswith(_SYSTEM) or "/." in f"/{near}"
    )


def _is_own_script(path: str) -> bool:
    in_study = path.startswith(f"{os.getcwd()}/") and path not in _WRITTEN
    return in_study and path.endswith((".py", *_UNWATCHED_SCRIPTS))


@functools.cache
def _install() -> None:
    sys.addaudithook(_audit)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open":
        _report(arguments[0], bool(arguments[2] & (os.O_WRONLY | os.O_CREAT)))
    elif event == "sqlite3.connect":
        name = arguments[0]
        _report(re.sub(r"^file:|\?.*", "", name) if isinstance(name, str) else name)
    elif event in _COMMAND_ARGUMENT and _AGENTS:
        command = arguments[_COMMAND_ARGUMENT[event]]
        words = [command] if isinstance(command, str | bytes | os.PathLike) else command
        folder, variables = arguments[2:] if event == "subprocess.Popen" else (None, None)
        variables = os.environ if variables is None else variables
        if isinstance(variables, MutableMapping) and _LOG in os.environ:
            _watch_children(variables, os.environ[_LOG])  # the agent may have set its own path
        for path in _named(map(os.fsdecode, words), [os.fsdecode(folder or ".")], set()):
            _AGENTS[-1](path)


def _named(texts: Iterable[str], folders: list[str], found: set[str]) -> set[str]:
    """Adds to `found` the files that these arguments or scripts name, as in `--data=rows.csv`."""
    words = {word for text in texts for word in (text, text.partition("=")[2])}
    words |= {word for text in words for word in re.split(r"[\s\"'=,;:<>|&()]+", text)}
    paths = {os.path.abspath(os.path.join(folder, word)) for folder in folders for word in words}
    for path in filter(os.path.isfile, paths - found):
        found.add(path)
        if path.endswith(_UNWATCHED_SCRIPTS):
            text = Path(path).read_text("utf-8", "replace")
            _named([text], [*folders, os.path.dirname(path)], found)
    return found


def _report(name: Any, written: bool = False) -> None:
    listener = _LISTENER.get()
    if not (listener or _AGENTS) or not isinstance(name, str | bytes | PurePath):
        return
    path = os.path.abspath(os.fsdecode(name))
    if written:
        _WRITTEN.add(path)
    if path in _WRITTEN or path.endswith(".py") or _NO_DATA.search(path):
        return
    frame: FrameType | None = sys._getframe(1)
    while frame and (is_library(_module(frame)) or _module(frame) == __name__):
        if _module(frame).startswith(("importlib._bootstrap", "numba.")):
            return  # a library is loading itself
        frame = frame.f_back
    # Our own code opens logs, shards and kernels. Only through an environment does it open others.
    if frame and not (is_users(frame) or _module(frame).startswith("pipeline.environments.")):
        return
    if not listener:
        _AGENTS[-1](path)
    elif frame and os.path.isfile(path):
        listener(path, frame)


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", "__main__"))


def _wrap_readers(module: Any) -> None:
    for dotted in _READERS_IN_C[module.__name__]:
        *owners, name = dotted.split(".")
        owner = functools.reduce(getattr, owners, module)
        if hasattr(owner, name):
            setattr(owner, name, _reporting(getattr(owner, name), len(owners)))


def _reporting(read: Any, skipped: int) -> Any:
    """Its first argument after the `skipped` names a file, and a second may be the mode."""

    @functools.wraps(read)
    def reporting(*arguments: Any, **keywords: Any) -> Any:
        source, mode, *_ = *arguments[skipped:], *keywords.values(), None, None
        mode = keywords.get("mode", mode)
        for name in source if isinstance(source, list) else [source]:
            _report(name, isinstance(mode, str) and mode in ("w", "w-", "x", "a"))
        return read(*arguments, **keywords)

    return reporting


for _name in _READERS_IN_C:
    after_import(_name, _wrap_readers)
