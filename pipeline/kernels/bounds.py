"""Index checks. Users' compiled code gets them on every subscript, and built-in code on none."""

__incidental__ = True


def checking() -> bool:
    """In compiled code, a constant: whether this function was called from a user's code."""
    return True


def check_index(index: int, size: int) -> None:
    if not 0 <= index < size:
        raise out_of_range(index, size)


def out_of_range(index: int, size: int) -> IndexError:
    return IndexError(f"index {index} is out of range for size {size}")
