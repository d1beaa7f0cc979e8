"""Dense square matrices over the features, for least-squares and second-order rules."""

from pipeline.kernels.bounds import check_index, checking
from pipeline.kernels.compiled import Struct
from pipeline.kernels.lanes import Lanes, Rows
from pipeline.kernels.maths import fma, watch
from pipeline.kernels.sparse import Vector
from pipeline.kernels.weights import Weights


class Matrix(Struct):
    """M, with a row and a column for each feature. Make one with `block.matrix(features)`.

    A vector is features x, a trace or weights, the last two with a single output. Only its
    entries that may be other than 0 take any time.
    """

    def __init__(self, size: int, nan_flag: Rows) -> None:
        self.size, self.nan_flag, self.rows = size, nan_flag, nan_flag.zeros(size * size)
        self.product = nan_flag.zeros(size)

    def get(self, row: int, column: int) -> Lanes:
        return self.rows[self._place(row, column)]

    def set(self, row: int, column: int, value: Lanes) -> None:
        self.rows[self._place(row, column)] = value
        self.nan_flag[0] = watch(self.nan_flag[0], value)

    def add_diagonal(self, value: Lanes) -> None:
        """M += value I"""
        for row in range(self.size):
            self.set(row, row, self.get(row, row) + value)

    def decay(self, factor: Lanes) -> None:
        """M *= factor"""
        nan_flag = 0.0
        for place in range(len(self.rows)):
            self.rows[place] *= factor
            nan_flag = watch(nan_flag, self.rows[place])
        self.nan_flag[0] = watch(self.nan_flag[0], nan_flag)

    def add_outer(self, step: Lanes, u: Vector, v: Vector) -> None:
        """M += step u v^T"""
        self._check(u)
        self._check(v)
        nan_flag = 0.0
        for i in range(u.listed()):
            row, left = u.item(i)
            for j in range(v.listed()):
                column, right = v.item(j)
                value = fma(step * left, right, self.rows[row * self.size + column])
                self.rows[row * self.size + column] = value
                nan_flag = watch(nan_flag, value)
        self.nan_flag[0] = watch(self.nan_flag[0], nan_flag)

    def multiply(self, step: Lanes, v: Vector, out: Weights) -> None:
        """out += step M v"""
        self._multiply(step, v, out, self.size, 1)

    def multiply_transposed(self, step: Lanes, v: Vector, out: Weights) -> None:
        """out += step M^T v"""
        self._multiply(step, v, out, 1, self.size)

    def _multiply(self, step: Lanes, v: Vector, out: Weights, down: int, across: int) -> None:
        self._check(v)
        self._check(out)
        for row in range(self.size):
            total = 0.0
            for j in range(v.listed()):
                column, value = v.item(j)
                total = fma(self.rows[row * down + column * across], value, total)
            self.product[row] = total
        for row in range(self.size):  # only now, since `out` may be v
            out.set(row, fma(step, self.product[row], out.get(row)))

    def _place(self, row: int, column: int) -> int:
        if checking():
            check_index(row, self.size)
            check_index(column, self.size)
        return row * self.size + column

    def _check(self, v: Vector) -> None:
        if checking():
            check_index(v.outputs - 1, 1)
            check_index(v.size - 1, self.size)
