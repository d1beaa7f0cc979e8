"""Checks in compiled code. Users' code gets one on every subscript, and built-in code on none."""

__incidental__ = True

OUT_OF_RANGE = "index {} is out of range for size {}"


def checking() -> bool:
    """In compiled code, a constant: whether this function was called from a user's code."""
    return True


def check_index(index: int, size: int) -> None:
    if not 0 <= index < size:
        raise IndexError(OUT_OF_RANGE.format(index, size))


def refuse(message: str, number: int) -> None:
    """Raise a ValueError. `message` is a constant, in which `{}` stands for the number.

    A compiled `raise` could not say the number, since it would have to allocate.
    """
    raise ValueError(message.format(number))
