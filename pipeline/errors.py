"""Mistakes that the user can put right, reported without a traceback."""

import difflib
from collections.abc import Iterable

__incidental__ = True


class UserError(Exception):
    """A mistake in the user's input. Its message names the place, the value and what would be right."""


def choices(wrong: object, names: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest match, then all that exist."""
    known = sorted(names)
    near = difflib.get_close_matches(str(wrong).lower(), known, n=1)
    hint = f"Did you mean {near[0]!r}? " if near else ""
    return f"{hint}Choose from: {', '.join(known)}." if known else "None is expected here."
