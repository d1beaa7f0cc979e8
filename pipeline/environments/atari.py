"""Atari games through ale-py, which is optional."""

import atexit
import importlib.util
import sys
import weakref
from typing import Any

from pipeline.errors import UserError

__incidental__ = ("_GAMES",)

_GAMES = weakref.WeakSet[Any]()


def register(id: str) -> None:
    """Let Gymnasium know the games, if the id may be one."""
    import gymnasium

    if id in gymnasium.registry:
        return
    if importlib.util.find_spec("ale_py"):
        import ale_py

        ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
    elif id.startswith("ALE/"):
        raise UserError(f"{id} needs ale-py; install it with: pip install 'offtrace[atari]'")


def is_game(inner: Any) -> bool:
    ale_py = sys.modules.get("ale_py")
    return ale_py is not None and isinstance(inner.unwrapped, ale_py.AtariEnv)


def release_at_exit(inner: Any) -> None:
    if is_game(inner):
        _GAMES.add(inner.unwrapped)


@atexit.register
def _release() -> None:
    """ale-py's bindings print a hundred lines about any emulator that outlives the interpreter."""
    for game in list(_GAMES):
        vars(game).clear()
