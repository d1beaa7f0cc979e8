import numpy as np
import pytest

from pipeline.core import fingerprint
from pipeline.errors import UserError
from pipeline.kernels.backend import cache, functions
from pipeline.kernels.backend.struct_types import describe
from pipeline.kernels.compiled import compiled, interpreted, kernel
from pipeline.kernels.metrics import MetricLog, metric


@compiled
def _name(n):
    metric("δ", n / 2)
    if n % 2:
        metric("large", n > 2)


@kernel
def _count(holder, count):
    for n in range(count):
        _name(n)


@pytest.mark.parametrize("plain", [False, True])
def test_calls_reach_the_open_log_in_order(plain):
    log = MetricLog(6)
    with interpreted(plain):
        _count(log, 3)
        with log.opened():
            _count(log, 4)
        _count(log, 3)
    names, numbers, values = log.take()
    assert [names[n] for n in numbers] == ["δ", "δ", "large", "δ", "δ", "large"]
    np.testing.assert_array_equal(values, [0, 0.5, 0, 1, 1.5, 1])
    with interpreted(plain), log.opened(), pytest.raises(UserError, match="in one step"):
        _count(log, 500)
        log.take()


def test_a_kernel_without_a_log_holds_no_trace_of_them():
    def code(holder):
        _count(holder, 0)
        key = cache._key((_count.__wrapped__, (describe(holder), describe(1))), fingerprint.current)
        return functions.path_of(key, "kernel").read_bytes()

    assert b"pthread_getspecific" in code(MetricLog(1))
    assert b"pthread_getspecific" not in code(0)
