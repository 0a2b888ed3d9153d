"""Ctrl-C reaches work in other threads and in kernels."""

import signal
import threading
from contextlib import nullcontext

import numpy as np
import pytest
from doors import interrupted_after

import bigott
from bigott.datasets import distance_pair
from bigott.kernels import threads
from bigott.kernels.simplex import Basis, _solve
from bigott.methods.transport import method


def test_a_real_signal_ends_a_solve_with_its_plans():
    pair, calls = distance_pair(30), []

    def loss(x, y):
        calls.append(None)
        if len(calls) == limit:
            signal.raise_signal(signal.SIGINT)
        return (x - y) ** 2

    limit = None
    whole = bigott.align(*pair[:2], "aa", loss=loss, restarts=0)
    limit, calls = len(calls) * 3 // 4, []
    result = bigott.align(*pair[:2], "aa", loss=loss, restarts=0)
    assert result.status == "interrupted"
    assert 0 < len(result.records) < len(whole.records)
    assert result.value == pytest.approx(bigott.objective(*pair[:2], result, "aa"))


def test_a_value_that_would_take_long_is_left_out(monkeypatch):
    monkeypatch.setattr(method, "HURRY", 0)
    pair = distance_pair(30)
    with interrupted_after(8):
        result = bigott.align(*pair[:2], "aa")
    assert np.isnan([result.value, result.standard_error]).all()
    assert pair.accuracy(result.plans["a"].matching()) > 0.5


def test_other_threads_stop_at_their_next_piece(monkeypatch):
    monkeypatch.setattr(threads, "CPU_COUNT", 2)
    begun, left, pieces = threading.Event(), threading.Event(), []

    def piece(rows):
        pieces.append(rows)
        if threading.current_thread() is threading.main_thread():
            begun.wait(30)
            raise KeyboardInterrupt
        begun.set()
        left.wait(30)

    with pytest.raises(KeyboardInterrupt):
        threads.over_rows(piece, 100, 100 * threads._PIECE)
    left.set()
    threads.pool("rows").shutdown()
    threads._pool.cache_clear()
    assert len(pieces) == 2


@pytest.mark.parametrize("unwanted", [0, 1])
def test_the_simplex_heeds_its_flag(unwanted):
    basis = Basis.empty(np.ones(3), np.ones(3))
    arcs = np.arange(4) * 3, np.empty(0, np.int32), np.eye(3).ravel()
    _solve(*arcs, True, np.zeros(6), *basis, np.ones(3, bool), 0.0, np.array([unwanted], np.uint8))
    assert basis.pairs(3)[2].sum() == (0 if unwanted else 3)


@pytest.mark.parametrize("cause", [KeyboardInterrupt(), OSError()])
def test_ctrl_c_within_a_kernel_counts_as_any_other(cause, monkeypatch):
    def as_numba_does(*arguments):
        raise SystemError("returned a result with an exception set") from cause

    monkeypatch.setattr("bigott.kernels.sinkhorn._weigh", as_numba_does)
    with pytest.raises(SystemError) if isinstance(cause, OSError) else nullcontext():
        assert bigott.align(*distance_pair(30)[:2], "aa").status == "interrupted"
