"""Fingerprints of code. They name results and compiled kernels, so that neither can go stale.

A fingerprint covers a class or function, and all that it can reach: bases, methods, the functions
that they call, and the present values of the constants, closures and defaults that they read. It
stops at libraries, which count by name.

What cannot change a number is declared with `__incidental__`: `True` for a whole module, or a tuple
of names in a module or a class. A class's tuple holds for its subclasses too.
"""

from typing import Any

from pipeline.core.definitions import Node, read
from pipeline.core.digests import digest

__incidental__ = True


class Snapshot:
    """Reads each definition once, so its answers hold still while a program changes its values."""

    def __init__(self, earlier: "Snapshot | None" = None) -> None:
        """What `earlier` has read is reused, where it is this package's and was not replaced."""
        self._earlier = earlier._nodes if earlier else {}
        self._earlier_digests = earlier._digests if earlier else {}
        self._nodes: dict[int, tuple[Any, Node]] = {}
        self._reused: set[int] = set()
        self._for_compiling: dict[int, Node] = {}
        self._digests: dict[tuple[int, bool], tuple[str, set[int]]] = {}
        """Each with the ids of the definitions that it covers."""

    def fingerprint(self, definition: Any, messages: bool = False) -> str:
        """`messages` is for compiled code, in which the texts of errors count too.

        The user's values are then read once more, since a `setup` may have changed them by now.
        """
        if (key := (id(definition), messages)) not in self._digests:
            earlier = self._earlier_digests.get(key)
            stands = earlier and all(map(self._reuse, earlier[1] - self._reused))
            self._digests[key] = (
                earlier if earlier and stands else self._digest(definition, messages)
            )
        return self._digests[key][0]

    def _digest(self, definition: Any, messages: bool) -> tuple[str, set[int]]:
        reached = self.reach(definition, compiling=messages)
        numbers = {id(one): number for number, (one, _) in enumerate(reached)}
        graph = [
            [*node.parts.values(), [numbers[id(link)] for link in node.links]]
            + [node.messages] * messages
            for _, node in reached
        ]
        return digest(graph), set(numbers)

    def parts(self, definitions: list[Any]) -> dict[str, str]:
        """The pieces of their fingerprints, such as "GAMMA in mine.py", to tell what has changed."""
        found: dict[str, set[str]] = {}
        for _, node in self.reach(*definitions):
            for label, value in node.parts.items():
                found.setdefault(label, set()).add(value)
        return {
            label: digest(sorted(values))[:8] for label, values in sorted(found.items()) if label
        }

    def reach(self, *definitions: Any, compiling: bool = False) -> list[tuple[Any, Node]]:
        """These definitions and all that they use, in an order that does not depend on their location."""
        found: dict[int, tuple[Any, Node]] = {}
        waiting = list(definitions)
        while waiting:
            if (key := id(definition := waiting.pop())) not in found:
                if is_new := key not in self._nodes and not self._reuse(key):
                    self._nodes[key] = definition, read(definition)
                node = self._nodes[key][1]
                if compiling and node.is_users:
                    if key not in self._for_compiling:
                        self._for_compiling[key] = node if is_new else read(definition)
                    node = self._for_compiling[key]
                found[key] = definition, node
                waiting += node.links
        return list(found.values())

    def _reuse(self, key: int) -> bool:
        """Take over the earlier reading of the definition with this id, if it is unread here and stands."""
        if key in self._nodes or key not in self._earlier or not self._earlier[key][1].stands():
            return False
        self._nodes[key] = self._earlier[key]
        self._reused.add(key)
        return True


current = Snapshot()


def refresh() -> None:
    """Read all definitions again, since the user may have given their constants new values."""
    global current
    current = Snapshot(current)


def fingerprint(definition: Any) -> str:
    """The digest of a class, a function, or any value that holds some, with all that it reaches."""
    return current.fingerprint(definition)
