"""Keeps users' own `numba.njit` functions up to date where Python calls them, as `setup` does.

Numba freezes the constants that a function reads. It notices no later edit of one, neither in
memory nor in the files of `cache=True`.
"""

import importlib.abc
import importlib.machinery
import sys
import weakref
from types import ModuleType
from typing import Any

from pipeline.core import fingerprint
from pipeline.core.libraries import is_library
from pipeline.core.values import home

__incidental__ = True

_CACHING = "numba.core.caching"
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
        if helper.overloads and _COMPILED_AS.get(helper, just_defined and now) != now:
            helper.recompile()
        _COMPILED_AS[helper] = now


def _key_by_fingerprint(caching: Any) -> None:
    usual = caching.Cache._index_key

    def key(cache: Any, *arguments: Any) -> Any:
        own = usual(cache, *arguments)
        if is_library(home(cache._py_func)):
            return own
        return own, fingerprint.Snapshot().fingerprint(cache._py_func, messages=True)

    caching.Cache._index_key = key


class _Loader(importlib.machinery.SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _key_by_fingerprint(module)


class _Finder(importlib.abc.MetaPathFinder):
    """Waits for Numba's import, which would take an idle run a third of a second."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        spec = name == _CACHING and importlib.machinery.PathFinder.find_spec(name, path)
        if spec and spec.origin:
            spec.loader = _Loader(name, spec.origin)
        return spec or None


if _CACHING in sys.modules:
    _key_by_fingerprint(sys.modules[_CACHING])
else:
    sys.meta_path.insert(0, _Finder())
