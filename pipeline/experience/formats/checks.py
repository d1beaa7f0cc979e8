"""What a recorded transition must satisfy, whatever file it came from."""

from collections.abc import Mapping, Sequence

import numpy as np

from pipeline.environments.base import Environment
from pipeline.errors import UserError
from pipeline.experience.transitions import transition_dtype


def checked(
    columns: Mapping[str, np.ndarray], environment: Environment, place: str, lines: Sequence[int]
) -> np.ndarray:
    """Columns of floats as transitions. An error names `place` and the row's entry in `lines`."""
    space, last = environment.space, environment.actions - 1
    rows = np.zeros(len(lines), transition_dtype(space.dimensions))
    for name in rows.dtype.names or ():
        values = columns[name]
        if name == "action":
            sound, right = np.isin(values, range(last + 1)), f"a whole number from 0 to {last}"
        elif name == "behaviour_probability":
            sound, right = (values > 0) & (values <= 1), "above 0 and at most 1"
        elif name in ("terminated", "truncated"):
            sound, right = np.isin(values, (0, 1)), "0 or 1 (or false or true)"
        elif name != "reward" and space.discrete:
            sound = (values >= space.low) & (values <= space.high) & (values == np.round(values))
            right = f"a whole number, with observations from {space.low} to {space.high}"
        else:
            sound, right = np.isfinite(values), "a finite number"
        if not sound.all():
            row, *dimension = np.argwhere(~sound)[0]
            raise UserError(
                f"{place} {lines[row]}: {'_'.join([name, *map(str, dimension)])} is "
                f"{values[row, *dimension]:.15g}; it must be {right}"
            )
        rows[name] = values
    return rows
