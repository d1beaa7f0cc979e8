"""The mean and deviation of the values seen so far, by Welford's recurrence."""

from pipeline.kernels.bounds import check_index, checking
from pipeline.kernels.compiled import Struct
from pipeline.kernels.lanes import Lanes, Rows
from pipeline.kernels.maths import in_double, maximum, sqrt, where

SMALLEST_VARIANCE = 1e-8


class RunningMean(Struct):
    """Keeps both for each of several quantities. Make one with `block.running_mean(quantities)`."""

    def __init__(self, quantities: int, width: int) -> None:
        self.counts, self.means, self.squares = (Rows(quantities, width) for _ in range(3))

    def add(self, value: Lanes, quantity: int = 0) -> None:
        """Count one more value."""
        if checking():
            check_index(quantity, len(self.means))
        value = in_double(value)  # or a single-precision value would round the sums
        self.counts[quantity] += 1.0
        surprise = value - self.means[quantity]
        self.means[quantity] += surprise / self.counts[quantity]
        self.squares[quantity] += surprise * (value - self.means[quantity])

    def mean(self, quantity: int = 0) -> Lanes:
        return self.means[quantity]

    def deviation(self, quantity: int = 0) -> Lanes:
        """sqrt(sample variance + 1e-8), which is safe to divide by. It is 1 before the second value."""
        count = self.counts[quantity]
        variance = self.squares[quantity] / maximum(count - 1.0, 1.0)
        return where(count < 2.0, 1.0, sqrt(variance + SMALLEST_VARIANCE))
