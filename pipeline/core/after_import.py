"""Adjusts a library's module once it is imported, without being the one to import it."""

import importlib.abc
import importlib.machinery
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

__incidental__ = True

_WAITING: dict[str, Callable[[Any], None]] = {}


def after_import(name: str, adjust: Callable[[Any], None]) -> None:
    """Call `adjust` with the module of that name, at once if it is loaded."""
    if name in sys.modules:
        adjust(sys.modules[name])
    else:
        _WAITING[name] = adjust


class _Loader(importlib.machinery.SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _WAITING[self.name](module)


class _Finder(importlib.abc.MetaPathFinder):
    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        spec = name in _WAITING and importlib.machinery.PathFinder.find_spec(name, path)
        if spec and spec.origin and spec.origin.endswith(".py"):
            spec.loader = _Loader(name, spec.origin)
        return spec or None


sys.meta_path.insert(0, _Finder())
