"""Keeps users' own `numba.njit` functions current and checked where Python calls them.

Numba freezes the constants that a function reads. It notices no later edit of one, neither in
memory nor in the files of `cache=True`. By default it also reads past the end of an array.
"""

import weakref
from typing import Any

from pipeline.core import fingerprint, tracebacks
from pipeline.core.after_import import after_import
from pipeline.core.libraries import is_library
from pipeline.core.values import home

__incidental__ = True

_COMPILED_AS: "weakref.WeakKeyDictionary[Any, str]" = weakref.WeakKeyDictionary()
"""The fingerprint that each helper had when it was last known to be up to date."""


def recompile_edited(*definitions: Any, just_defined: bool = False) -> None:
    """Compile again the helpers that these use, if what a helper reads may have changed since."""
    snapshot = fingerprint.current
    helpers = [
        one
        for _, node in snapshot.reach(*definitions)
        for _, one in node.stateful
        if hasattr(one, "recompile") and not is_library(home(one.py_func))
    ]
    # A caller holds the code of its callees, and reaches more than they do.
    for helper in sorted(helpers, key=lambda one: len(snapshot.reach(one.py_func))):
        now = snapshot.fingerprint(helper.py_func)
        edited = _COMPILED_AS.get(helper, just_defined and now) != now
        unchecked = not helper.targetoptions.get("boundscheck")
        helper.targetoptions["boundscheck"] = True
        if helper.overloads and (edited or unchecked):
            helper.recompile()
        _COMPILED_AS[helper] = now


def _extend(dispatching: Any) -> None:
    """Add the fingerprint to the key of Numba's cache, and check a plugin's helpers from the start."""
    usual, make = dispatching.FunctionCache._index_key, dispatching.Dispatcher.__init__

    def checked(helper: Any, *arguments: Any, **keywords: Any) -> None:
        make(helper, *arguments, **keywords)
        options = helper.targetoptions
        if helper.py_func.__code__.co_filename in tracebacks.FILES and "boundscheck" in options:
            options["boundscheck"] = True

    def key(cache: Any, *arguments: Any) -> Any:
        own = usual(cache, *arguments)
        if is_library(home(cache._py_func)):
            return own
        return own, fingerprint.Snapshot().fingerprint(cache._py_func, messages=True)

    dispatching.FunctionCache._index_key, dispatching.Dispatcher.__init__ = key, checked


after_import("numba.core.dispatcher", _extend)  # importing it takes a third of a second
