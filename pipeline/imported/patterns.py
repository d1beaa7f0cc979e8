"""Finds the files that a pattern with Snakemake's wildcards stands for."""

import glob
import os
import re
from typing import NamedTuple

from pipeline.errors import UserError

MOST_FILES = 100_000
TOKENS = re.compile(r"(\{\w+(?:,(?:[^{}]|\{[\d,]+\})+)?\}|\*\*/|\*+)")
EVENTS = "tfevents"
"""Part of the name of every TensorBoard event file."""


class Match(NamedTuple):
    path: str
    wildcards: dict[str, str]


def expand(pattern: str) -> list[Match]:
    """The files that match, with numbers in their names in order.

    `{name}` and `*` each match within one part of a path, and `**/` matches any folders. A wildcard
    may be constrained, as in `{run,\\d+}`, and matches the same text wherever it is repeated. A
    folder that matches stands for the event files below it.
    """
    found = []
    for path, wildcards in _matching(pattern):
        paths = [path]
        if os.path.isdir(path):
            below = os.path.join(glob.escape(path), "**", f"*{EVENTS}*")
            paths = sorted(glob.glob(below, recursive=True), key=natural)
        found += [Match(one, wildcards) for one in paths]
    if not found:
        raise UserError(f"no file matches {pattern!r}; {_nearest(pattern)}")
    return list({match.path: match for match in found}.values())


def empty_folders(pattern: str, matches: list[Match]) -> list[str]:
    """The folders that the pattern's wildcards match, and that hold none of its files."""
    folders = pattern.rstrip("/").rpartition("/")[0]
    if "{" not in folders:
        return []
    filled = {tuple(match.wildcards.items()) for match in matches}
    filled = {own[:count] for own in filled for count in range(len(own) + 1)}
    return [
        path
        for path, wildcards in _matching(folders)
        if tuple(wildcards.items()) not in filled and os.path.isdir(path)
    ]


def natural(text: str) -> list[str | int]:
    """A key by which seed2 comes before seed10."""
    return [int(part) if n % 2 else part for n, part in enumerate(re.split(r"(\d+)", text))]


def expression(pattern: str) -> re.Pattern[str]:
    """The pattern as a regular expression, with a named group for each wildcard."""
    parts, named = [], set()
    for n, token in enumerate(TOKENS.split(pattern)):
        name, _, constraint = token[1:-1].partition(",")
        if not n % 2:
            if "{" in token or "}" in token:
                raise UserError(
                    f"{pattern!r} has a brace that is no wildcard; write one as {{run}} or {{alpha}}"
                )
            parts.append(re.escape(token))
        elif token[0] == "*":
            parts.append("(?:.*/)?" if token == "**/" else "[^/]*")
        else:
            parts.append(
                f"(?P={name})" if name in named else f"(?P<{name}>{constraint or '[^/]+'})"
            )
            named.add(name)
    if taken := named & {"step", "value"}:
        raise UserError(f"{pattern!r} has the wildcard {{{taken.pop()}}}; give it another name")
    try:
        return re.compile("".join(parts))
    except re.error as error:
        raise UserError(f"{pattern!r} has a wildcard that cannot be read: {error.msg}") from None


def _matching(pattern: str) -> list[Match]:
    pattern = re.sub("(?<=.)/+$", "", re.sub("/+", "/", os.path.expanduser(pattern)))
    matches, found = expression(pattern).fullmatch, []
    starred = ""
    for n, token in enumerate(TOKENS.split(pattern)):
        if not n % 2 or token == "**/":
            starred += token if n % 2 else glob.escape(token)
        elif not starred.endswith("*"):  # side by side, two would cross folders
            starred += "*"
    for count, path in enumerate(glob.iglob(starred, recursive=True)):
        if count == MOST_FILES:
            raise UserError(f"{pattern!r} matches over {MOST_FILES:,} files, which is the limit")
        if match := matches(path):
            found.append(Match(path, match.groupdict()))
    return sorted(found, key=lambda match: natural(match.path))


def _nearest(pattern: str) -> str:
    """What lies in the deepest folder that the start of the pattern does match."""
    start = pattern
    while start := start.rstrip("/").rpartition("/")[0]:
        if folders := [path for path, _ in _matching(start) if os.path.isdir(path)]:
            held = ", ".join(sorted(os.listdir(folders[0]), key=natural)[:8]) or "nothing"
            return f"{folders[0]} holds {held}"
    return f"paths start at {os.getcwd()}"
