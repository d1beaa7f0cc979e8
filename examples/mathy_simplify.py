"""A Python environment for the swarm: simplify a polynomial by the rules of algebra.

It needs `pip install mathy-envs`. An action applies one rule to one node of the expression, and
few of them are valid at a time. Run it with examples/mathy_simplify.yaml.
"""

from typing import Any

import gymnasium
import numpy as np
from mathy_envs import MathyEnvState
from mathy_envs.envs import PolySimplify
from mathy_envs.time_step import is_terminal_transition

MOST_NODES = 128


class Simplify(gymnasium.Env):
    """The observation is the kind of each node of the expression, then each node's value."""

    metadata = {"render_modes": ["ansi"], "render_fps": 1}

    def __init__(self, problem: str, max_moves: int = 40, render_mode: str | None = None) -> None:
        self.problem, self.max_moves, self.render_mode = problem, max_moves, render_mode
        # Learners do not see the mask, so an invalid action must not be an error.
        self.algebra = PolySimplify(invalid_action_response="penalize", max_seq_len=MOST_NODES)
        self.action_space = gymnasium.spaces.Discrete(self.algebra.action_size)
        self.observation_space = gymnasium.spaces.Box(0, 1, (2 * MOST_NODES,), np.float32)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.state = MathyEnvState(problem=self.problem, max_moves=self.max_moves)
        return self.observe()

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self.state, outcome, _ = self.algebra.get_next_state(self.state, action)
        ended = is_terminal_transition(outcome) or self.state.agent.moves_remaining <= 0
        observation, info = self.observe()
        info["is_success"] = ended and outcome.reward > 0
        return observation, float(outcome.reward), ended, False, info

    def observe(self) -> tuple[Any, dict[str, Any]]:
        # After five numbers about the problem come the nodes, their values, and the mask.
        flat = self.algebra.state_to_observation(self.state, max_seq_len=MOST_NODES)
        observation, mask = np.split(flat[5:], [2 * MOST_NODES])
        return observation, {"action_mask": mask}

    def clone_state(self) -> MathyEnvState:
        return self.state

    def restore_state(self, state: MathyEnvState) -> None:
        self.state = state

    def render(self) -> str:
        return f"{self.problem}\n= {self.state.agent.problem}"


gymnasium.registry.pop("Simplify-v0", None)  # in case this file has been loaded before
gymnasium.register("Simplify-v0", Simplify)
