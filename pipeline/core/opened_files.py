"""Tells which data files users' code opens for reading, by Python's audit events."""

import collections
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
from typing import Any, NamedTuple

from pipeline.core import tracebacks
from pipeline.core.after_import import after_import
from pipeline.core.cache_folder import cache_folder
from pipeline.core.libraries import is_library

__incidental__ = True

Listener = Callable[[str, FrameType], None]
"""It gets a file's absolute path, and the innermost frame that is not a library's."""

_LISTENER = contextvars.ContextVar[Listener | None]("listener", default=None)
_AGENTS: list[Callable[[str, str], Any]] = []
"""While an agent trains, this holds a function that notes "r" or "w" and a path, for all threads."""
_WRITTEN: set[str] = set()
"""A file that this process wrote, such as a model for a physics engine, is no input."""
_NO_DATA = re.compile(
    rf"^(/(proc|sys|dev|etc|usr/share|usr/lib)|{re.escape(sysconfig.get_path('stdlib'))})/"
    r"|/(site-packages|dist-packages|__pycache__|\.git)/|\.(nbi|nbc)$"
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
_REDIRECTION = re.compile(r"(?<![|=%-])>>?[ \t]*[^\s;|&>(]+")
"""Where a shell sends output. The arrows and pipes of Julia and R do not match."""
_LOG = "OFFTRACE_FILES_READ"
_SYSTEM = ("/usr/", "/bin/", "/lib", "/run/", "/System/", "/Library/", f"{sys.prefix}/")


class Reads(NamedTuple):
    """The files that a cell of an agent has read, by absolute path."""

    intact: dict[str, bool]
    """Its inputs, each with whether it is still as it was, since a script may be edited as it runs."""
    updated: set[str]
    """The files that it went on to write, such as a record of the best score so far."""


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
def read_by_agent(on_read: Callable[[Reads], None]) -> Iterator[None]:
    """Afterwards, give `on_read` the files that were read meanwhile, also by other processes.

    A file that a command line names counts as read. One that was written is no input.
    """
    began = time.time() - 0.02  # a file's time may lag the clock by a tick
    with tempfile.NamedTemporaryFile() as temporary, contextlib.ExitStack() as undo:
        # A temporary file does not append in any mode, and would overwrite other processes' entries.
        log = undo.enter_context(open(temporary.name, "ab", buffering=0))
        for name in ("PYTHONPATH", _LOG):
            undo.callback(_set_variable, name, os.environ.get(name))
        _watch_children(os.environ, log.name)
        # A forked process inherits this, which is why it too writes to the file.
        _AGENTS.append(
            functools.cache(lambda mode, path: log.write(os.fsencode(f"{mode}{path}\0")))
        )
        undo.callback(_AGENTS.pop)
        with reported_to(None):
            yield
        modes: dict[str, str] = collections.defaultdict(str)
        for entry in os.fsdecode(Path(log.name).read_bytes()).split("\0")[:-1]:
            modes[entry[1:]] += entry[0]
    inputs = [path for path in sorted(modes) if "w" not in modes[path] and _is_input(path)]
    intact = {path: os.path.getmtime(path) < began for path in inputs}
    intact = {path: same for path, same in intact.items() if same or _is_own_script(path)}
    on_read(Reads(intact, {path for path, own in modes.items() if re.match("r+w", own)}))


def count_as_read(paths: Iterable[str]) -> None:
    """While an agent trains, note these files as if it had opened them."""
    for path in filter(os.path.isfile, paths) if _AGENTS else ():
        _AGENTS[-1]("r", path)


def was_written(path: str) -> bool:
    return path in _WRITTEN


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
    if followed or path in _WRITTEN or path.startswith(ours) or _NO_DATA.search(path):
        return False
    if not os.path.isfile(path) or os.path.samefile(path, sys.executable):
        return False
    near = os.path.relpath(path).replace("../", "")
    return path.startswith(f"{os.getcwd()}/") or not (
        path.startswith(_SYSTEM) or "/." in f"/{near}"
    )


def _is_own_script(path: str) -> bool:
    return path.startswith(f"{os.getcwd()}/") and path.endswith((".py", *_UNWATCHED_SCRIPTS))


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
        count_as_read(_named(map(os.fsdecode, words), [os.fsdecode(folder or ".")], set()))


def _named(texts: Iterable[str], folders: list[str], found: set[str]) -> set[str]:
    """Adds to `found` the files that these arguments or scripts name, as in `--data=rows.csv`."""
    texts = (_REDIRECTION.sub(" ", text) for text in texts)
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
    if written and _AGENTS:
        _AGENTS[-1]("w", path)
    if written or path.endswith(".py") or _NO_DATA.search(path):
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
        count_as_read([path])
    elif frame and path not in _WRITTEN and os.path.isfile(path):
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
