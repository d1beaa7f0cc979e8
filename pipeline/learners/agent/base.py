"""The class that users derive from to bring their own training code."""

import functools
import importlib.metadata
import inspect
import os
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePath
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING, Any, ClassVar, Self, cast

import numpy as np

from pipeline.component import ANY_ACTIONS
from pipeline.core import definitions, fingerprint, libraries, sources, tracebacks
from pipeline.core.digests import file_digest
from pipeline.environments.base import Environment
from pipeline.errors import UserError, choices
from pipeline.experience.base import Source
from pipeline.learners.base import Learned, Learner, Profile, Recipe, Training
from pipeline.policies.distributions import distribution_for
from pipeline.policies.family import Family, Unweighted

if TYPE_CHECKING:
    import gymnasium

RESOURCES = ("threads", "mem_mb", "gpu", "runtime")
SECONDS_PER_STEP = 2e-3
"""About what Stable-Baselines3's DQN takes. It stands in where an agent declares no `runtime`."""
SCRIPT_SUFFIXES = (".py", ".sh", ".jl", ".R")
PROVIDED = ("experience", "folder", "make_env", "resources", "inputs")
"""Members that a parameter must not hide."""


class Agent(Learner):
    """A learner in plain Python, with any library. Give it a `name` and parameters, and write `learn`.

    Each cell gets a new instance. Its policies are scored as they are yielded, and are not stored.
    """

    action_kinds = ANY_ACTIONS
    stores_weights = False
    own_process = True

    resources: ClassVar[Mapping[str, int]] = {}
    """What one cell asks Snakemake for: `threads`, `mem_mb`, `gpu`, and `runtime` in minutes."""
    inputs: ClassVar[tuple[str, ...]] = ()
    """Files or folders that a compiled program opens unseen. An edit of one trains every cell again."""

    _cell = cast(Any, None)

    __incidental__ = ("resources", "input_files", "_named_scripts")

    def setup(self) -> None:
        """Check the parameters (raise UserError). Planning calls this too, so keep it quick."""

    def learn(
        self, env: "gymnasium.Env[Any, Any]", seed: int, checkpoints: list[int]
    ) -> Iterator[Any]:
        """Train, and yield once at each checkpoint.

        Args:
            env: The experiment's environment. It counts steps and rewards.
            seed: The same for every setting and learner in a run. The global generators of Python,
                NumPy and PyTorch are seeded with it already.
            checkpoints: After how many steps to yield, starting with 0.

        Yields:
            A function from an observation to an action, which the experiment's objectives score.
            Or else the scores themselves, as in `{"episodic": 212.0}`, each a number or a list of
            episodes' returns. NaN or infinity says that the run has diverged.
        """
        raise NotImplementedError

    def make_env(self, counted: bool = True) -> "gymnasium.Env[Any, Any]":
        """Another environment like `env`, whose steps count together with those of `env`.

        With `counted=False` they do not count, which is for an agent that tests itself.
        """
        if self._cell is None:
            raise UserError(
                "make_env works only within `learn`, in its own process, where the steps can be "
                "counted; use a synchronous vector environment"
            )
        return self._cell.environments.make(counted)

    @property
    def experience(self) -> np.ndarray | None:
        """The run's stored transitions, as a read-only structured array (steps,). None if online."""
        return self._cell.experience()

    @property
    def folder(self) -> Path:
        """The cell's own folder, for models and logs. It is empty when the cell starts."""
        return self._cell.folder()

    @classmethod
    def of(cls, recipe: Recipe, values: np.ndarray) -> Self:
        """An instance with one setting's parameters, set up."""
        agent = cls.create(recipe.fixed | dict(zip(recipe.names, values.tolist(), strict=True)))
        agent.setup()
        return agent

    @classmethod
    def check(cls, recipe: Recipe, values: np.ndarray, source: Source) -> None:
        for name in cls.parameters().keys() & PROVIDED:
            raise tracebacks.mistake_in(cls, f"`{name}` is Agent's own, so it takes no annotation")
        for key, amount in cls.resources.items():
            if key not in RESOURCES:
                message = f"unknown resource {key!r}. {choices(key, RESOURCES)}"
                raise tracebacks.mistake_in(cls, message)
            if type(amount) is not int or amount < (key != "gpu"):
                message = f"the resource {key} is {amount!r}; it should be a whole number from 1"
                raise tracebacks.mistake_in(cls, message)
        for row in values if cls.setup is not Agent.setup else values[:1]:
            cls.of(recipe, row)

    @classmethod
    def family(cls, recipe: Recipe, environment: Environment) -> Family:
        return Unweighted(distribution_for(environment))

    @classmethod
    def profile(
        cls, recipe: Recipe, settings: int, source: Source, checkpoints: np.ndarray
    ) -> Profile:
        seconds = max(SECONDS_PER_STEP * cls.slowness * float(checkpoints[-1]), 1.0)
        if minutes := cls.resources.get("runtime"):
            seconds = 60 * minutes / 10  # a job's time limit is ten times its estimate
        return Profile(seconds, 10**6 * cls.resources.get("mem_mb", 2000), resources=cls.resources)

    @classmethod
    def train(cls, training: Training) -> Iterator[Learned]:
        from pipeline.learners.agent.cell import Cell

        for run in training.runs:
            for values in training.values:
                yield Cell(cls, training, values, run).learn()

    @classmethod
    def input_files(cls) -> list[Path]:
        """The files that `inputs` stands for, and then the other scripts that the code names.

        Paths in `inputs` start at the folder of the agent's file.
        """
        owner = next(base for base in cls.__mro__ if "inputs" in vars(base))
        home = Path(getattr(inspect.getmodule(owner), "__file__", None) or "./notebook").parent
        found: list[Path] = []
        for name in [cls.inputs] if isinstance(cls.inputs, str | os.PathLike) else cls.inputs:
            if not (path := (home / Path(name).expanduser()).absolute()).exists():
                raise tracebacks.mistake_in(cls, f"`inputs` lists {name}, and there is no {path}")
            inside = (one for one in sorted(path.rglob("*")) if "__pycache__" not in one.parts)
            found += filter(Path.is_file, [path, *inside])
        return found + sorted(set(cls._named_scripts()) - set(map(Path.resolve, found)))

    @classmethod
    def _named_scripts(cls) -> Iterator[Path]:
        """Those in the user's strings, such as "python train.py", which another process would run."""
        users = [one for one, node in fingerprint.current.reach(cls) if node.is_users]
        functions = [one for one in users if isinstance(one, FunctionType)]
        followed = {Path(one.__code__.co_filename).resolve() for one in functions}
        texts = [text for function in functions for text in definitions.texts(function)]
        for _, value in (pair for definition in users for pair in definitions.values(definition)):
            items = value if isinstance(value, list | tuple) else [value]
            texts += [str(item) for item in items if isinstance(item, str | PurePath)]
        names = {name for text in texts for name in (text, *text.split())}
        for folder in {Path.cwd(), *(path.parent for path in followed)}:
            paths = (folder / name for name in names if name.endswith(SCRIPT_SUFFIXES))
            yield from {path.resolve() for path in paths if os.path.isfile(path)} - followed

    @classmethod
    def libraries(cls) -> list[str]:
        """Those that the user's code names, whether it imports them at the top or in a function."""
        modules: set[str] = set()
        for definition, node in fingerprint.current.reach(cls):
            if node.is_users:
                modules.update(_module_of(value) for _, value in definitions.values(definition))
                modules.update(map(_module_of, getattr(definition, "__bases__", ())))
                if isinstance(definition, FunctionType):
                    imports = sources.outline(definition.__code__).imports
                    modules.update(name for name, level, _ in imports if not level)
        return sorted({name for module in modules for name in libraries.distributions(module)})

    @classmethod
    def dependencies(cls) -> list[str]:
        versions = [f"{name} {_version(name)}" for name in cls.libraries()]
        return versions + list(map(file_digest, cls.input_files()))


_version = functools.cache(importlib.metadata.version)


def _module_of(value: Any) -> str:
    if isinstance(value, ModuleType):
        return value.__name__
    return str(getattr(value, "__module__", None) or type(value).__module__)
