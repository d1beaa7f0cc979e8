"""What a net provides."""

import functools
import re
from typing import Annotated, Any

from pydantic import BeforeValidator
from pydantic_core import PydanticCustomError

from pipeline.component import Component, Parameter, parameters_of


def _checked(written: Any) -> str:
    if isinstance(written, str) and re.fullmatch(r"[1-9]\d{0,4}(-[1-9]\d{0,4}){0,31}", written):
        return written
    raise PydanticCustomError(
        "sizes",
        'it should be up to 32 layer sizes below 100000 joined by dashes, as in 64-32, or "64" '
        "in quotes for one layer (a list would sweep)",
    )


Sizes = Annotated[str, BeforeValidator(_checked)]
"""Layer sizes as `64-32-16`, since a list in the config is a sweep."""


def sizes(written: Sizes) -> list[int]:
    return [int(size) for size in written.split("-")]


class _Structural(Parameter):
    """A stored policy needs its whole net, so no parameter of a net varies within a variant."""

    is_real = False


class Net(Component):
    """The architecture of a neural learner's network. Write `build`."""

    package = "pipeline.learners.neural.nets"

    @classmethod
    @functools.cache
    def parameters(cls) -> dict[str, Parameter]:
        return {name: _Structural(*parameter) for name, parameter in parameters_of(cls).items()}

    def build(self, shape: tuple[int, ...], outputs: int, key: Any) -> Any:
        """An Equinox module from one input of `shape` to (outputs,), initialised with `key`.

        `shape` is (features,), or (channels, height, width) for an image.
        """
        raise NotImplementedError
