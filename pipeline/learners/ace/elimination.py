"""Solves the linear equations of a discounted Markov chain, for every lane at once."""

import numpy as np

from pipeline.core import limits
from pipeline.kernels.compiled import Struct
from pipeline.kernels.lanes import Lanes, Rows


class Elimination(Struct):
    """Gaussian elimination of I - P, where P is a sparse, discounted matrix of transitions.

    Call `clear`, then `add` for each outcome, then `factor`, and then solve as often as needed.
    As in Grassmann, Taksar and Heyman (1985), a pivot is the sum of the rest of its row and of the
    row's `leak`, 1 - sum(P[s]). Nothing is subtracted, so a policy that all but never terminates
    keeps its precision.
    """

    def __init__(self, moves: np.ndarray, width: int) -> None:
        """`moves[s, t]` is whether P[s, t] can be above 0."""
        count = len(moves)
        linked = moves | moves.T | np.eye(count, dtype=bool)
        remaining, order, later, operations = linked.copy(), [], [], 0
        degrees = remaining.sum(axis=1)
        for _ in range(count):  # taking the state with the fewest neighbours keeps the rest sparse
            state = int(degrees.argmin())
            remaining[:, state], degrees[state] = False, count + 1
            others = np.flatnonzero(remaining[state])
            limits.check("operations to solve an MDP", operations := operations + len(others) ** 2)
            remaining[np.ix_(others, others)] = linked[np.ix_(others, others)] = True
            degrees[others] = remaining[others].sum(axis=1)
            order.append(state)
            later.append(others)
        self.order, self.later = np.array(order), np.concatenate(later)
        self.bounds = np.cumsum([0, *map(len, later)])
        """`later[bounds[n] : bounds[n + 1]]` are the neighbours that outlast the state `order[n]`."""
        self.place = (linked.cumsum() - 1).reshape(count, count)
        """Where each entry of P lies in `entries`. The diagonal is written to, and never read."""
        self.entries = Rows(int(linked.sum()), width)
        self.leak, self.inverse_pivot = Rows(count, width), Rows(count, width)

    def clear(self) -> None:
        for place in range(len(self.entries)):
            self.entries[place] = 0.0
        for state in range(len(self.leak)):
            self.leak[state] = 0.0

    def add(self, state: int, next_state: int, probability: Lanes, discount: Lanes) -> None:
        """P[state, next_state] += probability discount"""
        self.entries[self.place[state, next_state]] += probability * discount
        self.leak[state] += probability * (1.0 - discount)

    def factor(self) -> None:
        """Eliminate the states in turn, by passing what flows into each on to its neighbours."""
        p, place = self.entries, self.place
        for n in range(len(self.order)):
            k, others = self.order[n], self.neighbours(n)
            pivot = self.leak[k]
            for j in others:
                pivot += p[place[k, j]]
            self.inverse_pivot[k] = 1.0 / pivot
            for i in others:
                share = p[place[i, k]] * self.inverse_pivot[k]
                self.leak[i] += share * self.leak[k]
                for j in others:
                    p[place[i, j]] += share * p[place[k, j]]

    def solve(self, b: Rows, transposed: bool) -> None:
        """Replace b by the x for which x = b + P x, or x = b + P^T x."""
        for n in range(len(self.order)):
            k = self.order[n]
            passed_on = b[k] * self.inverse_pivot[k]
            for i in self.neighbours(n):
                b[i] += self.entry(i, k, transposed) * passed_on
        for n in range(len(self.order) - 1, -1, -1):
            k = self.order[n]
            total = b[k]
            for j in self.neighbours(n):
                total += self.entry(k, j, transposed) * b[j]
            b[k] = total * self.inverse_pivot[k]

    def neighbours(self, n: int) -> np.ndarray:
        return self.later[self.bounds[n] : self.bounds[n + 1]]

    def entry(self, row: int, column: int, transposed: bool) -> Lanes:
        return self.entries[self.place[column, row] if transposed else self.place[row, column]]
