"""Any of our environments as a Gymnasium object."""

from typing import Any

import gymnasium
import numpy as np

from pipeline.environments.base import Environment
from pipeline.environments.frames import frame
from pipeline.environments.gym_spaces import encode, gymnasium_actions, gymnasium_space
from pipeline.errors import UserError


class ExplicitEnv(gymnasium.Env[Any, Any]):
    """Runs an environment's own methods as plain Python. `state` can be read and set."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 30}

    def __init__(self, dynamics: Environment, render_mode: str | None = None) -> None:
        self.dynamics = dynamics
        self.render_mode, self.action_space = render_mode, gymnasium_actions(self.dynamics)
        self.observation_space = gymnasium_space(self.dynamics.space)
        self.state: Any = None
        self.elapsed = 0

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        if not self.dynamics.simulated:
            raise UserError("this experiment has only logs, so its environment cannot be played")
        super().reset(seed=seed)
        self.state, self.elapsed = self.dynamics.start(self.np_random), 0
        return self._observation(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        dynamics = self.dynamics
        self.state, reward, terminated = dynamics.step(
            tuple(self.state), self._action(action), dynamics.noise(self.np_random)
        )
        self.elapsed += 1
        truncated = self.elapsed >= dynamics.horizon or dynamics.truncates(self.state)
        return self._observation(), float(reward), bool(terminated), bool(truncated), {}

    def render(self) -> Any:
        return frame(self.dynamics, self.state) if self.render_mode else None

    def _action(self, action: Any) -> Any:
        if not self.dynamics.continuous_actions:
            return encode(self.action_space, action)
        flat = np.ravel(action).astype(float)
        if len(flat) != self.dynamics.actions or not np.isfinite(flat).all():
            raise UserError(f"{action!r} is not in {self.action_space}")
        return tuple(flat)

    def _observation(self) -> Any:
        space = self.observation_space
        seen = np.array(self.dynamics.observe(self.state), space.dtype).reshape(space.shape or ())
        return seen if space.shape else int(seen)


def gymnasium_object(environment: Any) -> gymnasium.Env[Any, Any]:
    """A new object with the environment's time limit and wrappers. One from an id is the real one."""
    if hasattr(environment, "inner"):
        return environment.make()
    return ExplicitEnv(environment)
