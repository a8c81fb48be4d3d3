"""Threads keep the order, share the cores, and stay within their memory."""

import threading
import time

import pytest
from threadpoolctl import threadpool_limits

from nikcore.blocks.threads import THREAD_BYTES, in_batches, in_threads


def thread_of(item):
    time.sleep(0.02)
    return threading.get_ident()


@pytest.mark.parametrize(("bytes_each", "most"), [(1, 8), (THREAD_BYTES // 3, 3), (2 * THREAD_BYTES, 2)])
def test_large_work_gets_fewer_threads(bytes_each, most):
    with threadpool_limits(8):
        assert 2 <= len(set(in_threads(thread_of, range(24), bytes_each))) <= most


def test_inner_threads_share_the_cores_that_are_left():
    def inner_threads(item):
        return len(set(in_threads(thread_of, range(8))))

    with threadpool_limits(4):
        assert list(in_threads(inner_threads, range(4))) == [1] * 4
        assert list(in_threads(inner_threads, range(2))) == [2] * 2


@pytest.mark.parametrize(("cores", "computed"), [(1, 3), (8, 4)])
def test_batches_run_ahead_only_on_idle_cores(cores, computed):
    seen = []
    with threadpool_limits(cores):
        results = in_batches(lambda item: seen.append(item) or -item, range(20), 2)
        assert [next(results) for _ in range(3)] == [0, -1, -2]
    assert sorted(seen) == list(range(computed))
