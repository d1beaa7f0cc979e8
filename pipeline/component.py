"""Components: the named, parameterised parts that a config can ask for."""

import functools
import importlib
import inspect
import os
import pkgutil
import sys
import typing
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np
from annotated_types import Ge, Gt, Le, Lt

from pipeline.core import construction, contracts
from pipeline.core.libraries import is_users
from pipeline.errors import UserError, choices
from pipeline.kernels.compiled import Struct
from pipeline.spaces import Space

Spec = dict[str, Any]
"""A component as plain data: its `name`, and a value for each of its parameters."""

Count = Annotated[int, Ge(1)]
Unit = Annotated[float, Ge(0), Le(1)]
Positive = Annotated[float, Gt(0)]
NonNegative = Annotated[float, Ge(0)]
Decay = Annotated[float, Ge(0), Lt(1)]

DISCRETE, CONTINUOUS = ("discrete",), ("continuous",)
ANY_ACTIONS = DISCRETE + CONTINUOUS

REQUIRED = inspect.Parameter.empty

CAUTIOUS = {"keeps_state": True, "safe_in_lanes": False, "needs_checks": True}
"""What holds for a user's class unless it says otherwise. A base class cannot vouch for new code."""


class Parameter(NamedTuple):
    attribute: str
    annotation: Any
    default: Any

    @property
    def kind(self) -> "type[Component] | None":
        """The kind of component that this parameter holds, if it holds one."""
        for option in typing.get_args(self.annotation) or [self.annotation]:
            if inspect.isclass(option) and issubclass(option, Component):
                return option
        return None

    @property
    def is_real(self) -> bool:
        """Real parameters may differ from lane to lane."""
        return float in (self.annotation, getattr(self.annotation, "__origin__", None))


def parameters_of(owner: type) -> dict[str, Parameter]:
    """A class's annotated attributes, by their names in the config (`lambda_` is `lambda`)."""
    return {
        attribute.removesuffix("_"): Parameter(attribute, hint, getattr(owner, attribute, REQUIRED))
        for attribute, hint in typing.get_type_hints(owner, include_extras=True).items()
        if typing.get_origin(hint) is not ClassVar and hint not in (Space, np.ndarray)
    }


@typing.dataclass_transform(kw_only_default=True, eq_default=False)
class Component(Struct):
    """Base of all kinds of component.

    A direct subclass that sets `package` is a kind (environment, critic, ...). A subclass of a
    kind that sets `name` is registered under it. Annotated attributes are parameters; whatever
    `setup` adds is state.
    """

    name: ClassVar[str]
    package: ClassVar[str]
    slowness: ClassVar[float] = 1.0
    """Its cost against a typical one of its kind. Only the sizes and time limits of jobs use this."""
    nested: ClassVar[bool] = False
    """Whether a learner's section gives this kind a mapping of its own, as it does features."""
    action_kinds: ClassVar[tuple[str, ...]] = ANY_ACTIONS
    """The actions that it works with. An environment with others is refused before any work."""
    keeps_state: ClassVar[bool] = False
    """Whether a call of `encode`, `fill` or `behave` may change what a later one gives.

    If not, cells share one instance, and a spare call does no harm.
    """
    safe_in_lanes: ClassVar[bool] = True
    """Whether it is known to work where each lane has its own trajectory. If not, that is only tried."""
    needs_checks: ClassVar[bool] = False
    """Whether what its methods give is checked against the contract of its kind."""
    _registry: ClassVar[dict[str, Any]]

    __incidental__: ClassVar[tuple[str, ...]] = (
        "package", "slowness", "_registry", "__init_subclass__", "_check_name", "registered",
        "named", "exists", "expand", "classes_of", "action_kinds",
        "check_actions",
    )  # fmt: skip
    """Members that cannot change a number, so that editing them recomputes nothing."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "package" in vars(cls):
            cls._registry = {}
        for name in CAUTIOUS.keys() - vars(cls).keys() if is_users(cls) else ():
            setattr(cls, name, CAUTIOUS[name])
        if "name" in vars(cls):
            if is_users(cls):
                contracts.check_class(cls)
                cls._check_name()
            cls._registry[cls.name] = cls

    @classmethod
    def _check_name(cls) -> None:
        """A user's component wins over a built-in one of its name, but not over another user's."""
        known = cls.registered().get(cls.name)
        if known and is_users(known):
            # A notebook's cell, or a plugin's file, replaces its own classes when it runs again.
            module = sys.modules.get(known.__module__)
            home = getattr(module, "__file__", None) or "the notebook"
            beside = known.__name__ != cls.__name__ and os.path.isfile(home)
            beside = beside and getattr(module, known.__name__, None) is known
            if known.__module__ != cls.__module__ or beside:
                raise UserError(
                    f"the name {cls.name!r} is taken by {known.__name__} in {home}; "
                    f"give {cls.__name__} another"
                )

    def __init__(self, **values: Any) -> None:
        if is_users(type(self)):
            construction.announce(self)
        for name, parameter in self.parameters().items():
            value = values.get(parameter.attribute, values.get(name, parameter.default))
            if value is REQUIRED:
                raise UserError(f"{self.name} needs a value for {name}")
            setattr(self, parameter.attribute, value)

    @classmethod
    @functools.cache
    def parameters(cls) -> dict[str, Parameter]:
        return parameters_of(cls)

    @classmethod
    def registered(cls) -> dict[str, type[Self]]:
        """Every component of this kind: those in its package, and those of loaded plugins."""
        for module in _modules(cls.package):
            importlib.import_module(f"{cls.package}.{module}")
        return cls._registry

    @classmethod
    def named(cls, name: str) -> type[Self]:
        if not cls.exists(name):
            raise UserError(f"unknown name {name!r}. {choices(name, cls.registered())}")
        return cls._registry[name]

    @classmethod
    def exists(cls, name: str) -> bool:
        """It imports no more than it must, and first the file of that name, where most lie."""
        if name in cls._registry:
            return True
        for module in sorted(_modules(cls.package), key=lambda module: module != name):
            importlib.import_module(f"{cls.package}.{module}")
            if name in cls._registry:
                return True
        return False

    @classmethod
    def expand(cls, written: Any) -> Any:
        """What a short form in the config stands for."""
        return {"name": written} if isinstance(written, str) else written

    @classmethod
    def create(cls, spec: Spec) -> Self:
        chosen = cls.named(spec["name"])
        parts = {
            name: parameter.kind.create(spec[name])
            for name, parameter in chosen.parameters().items()
            if parameter.kind and isinstance(spec.get(name), dict)
        }
        return chosen(**spec | parts)

    @classmethod
    def check_actions(cls, environment: Any) -> None:
        """Refuse an environment whose actions are not among the `action_kinds`."""
        (found,) = CONTINUOUS if environment.continuous_actions else DISCRETE
        if found not in cls.action_kinds:
            kind = next(base for base in cls.__mro__ if "package" in vars(base)).__name__.lower()
            others = sorted(n for n, one in cls.registered().items() if found in one.action_kinds)
            raise UserError(
                f"{kind.replace('source', 'experience')} {cls.name} needs {cls.action_kinds[0]} "
                f"actions, and those of {environment.title} are {found}. {choices('', others)}"
            )

    @classmethod
    def classes_of(cls, spec: Spec) -> list[type["Component"]]:
        """The component's class, and those of its parts."""
        chosen = cls.named(spec["name"])
        classes: list[type[Component]] = [chosen]
        for name, parameter in chosen.parameters().items():
            if parameter.kind and spec.get(name):
                classes += parameter.kind.classes_of(spec[name])
        return classes


@functools.cache
def _modules(package: str) -> list[str]:
    return [
        module.name for module in pkgutil.iter_modules(importlib.import_module(package).__path__)
    ]
