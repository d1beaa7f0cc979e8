"""Pieces of the sentences in warnings and conclusions."""


def counted(count: int, noun: str, plural: str = "") -> str:
    """Such as "1 run" or "1,000 runs"."""
    return f"{count:,} {noun if count == 1 else plural or f'{noun}s'}"


def listed(labels: list[str], word: str = "and", most: int = 6) -> str:
    """Such as "a, b and c". Of more than `most` labels, the last are only counted."""
    if len(labels) > most:
        labels = [*labels[: most - 1], f"{len(labels) - most + 1} others"]
    return f" {word} ".join(filter(None, [", ".join(labels[:-1]), labels[-1]]))
