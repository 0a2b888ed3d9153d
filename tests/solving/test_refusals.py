import tracemalloc

import numpy as np
import pytest
import scipy.sparse

import bigott
from bigott import ClassPenalty, Cost, Term

X, Y = np.arange(1.0, 10).reshape(3, 3), np.arange(1.0, 17).reshape(4, 4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"axes": None}, "which axes share a plan"),
        ({"axes": "aaa"}, "3 characters, but the tensors have 2 axes"),
        ({"axes": ":a"}, "optional final ':'"),
        ({"axes": "a:"}, "3 features and the target 4"),
        ({"target": Y[:2]}, "lengths 2 and 4"),
        ({"target": Y[0]}, "orders differ"),
        ({"target": None}, "source and a target"),
        ({"target": 0 * Y}, "target is empty"),
        ({"target": Y[:0]}, "target is empty"),
        ({"target": Y * 1j}, "real numbers"),
        ({"target": Y * np.inf}, r"inf at position \(0, 0\)"),
        ({"target": "nowhere.zarr"}, "no store at"),
        ({"loss": "cubic"}, "Unknown loss"),
        ({"loss": "kl", "target": scipy.sparse.eye_array(4)}, "positive target, but it holds zeros"),
        ({"loss": "kl", "target": -Y}, "negative value -16"),
        ({"loss": "kl", "source": -X}, "source without negative values"),
        ({"loss": lambda x, y: 0.0}, "one value for each pair"),
        ({"loss": lambda x, y: 1 / (x - y)}, "loss is inf between"),
        ({"weights": {"a": ([1, -1, 1], None)}}, "source weights of plan 'a' are negative for item 1"),
        ({"weights": {"a": (None, [1, 1])}}, "there are 4 items"),
        ({"weights": {"a": ([0, 0, 0], None)}}, "all 0"),
        ({"weights": {"b": (None, None)}}, "names the plan 'b'"),
        ({"weights": ([1, 1, 1], None)}, "dict by plan"),
        ({"known": {"a": [(0, 4)]}}, "'4', which is not among the 4 items"),
        ({"known": {"a": [(0, 1)]}, "forbidden": {"a": [(0, 1)]}}, "both known and forbidden"),
        ({"fixed": {"a": "same"}}, "3 items and the target 4"),
        ({"fixed": {"a": np.ones((3, 4))}, "mass": 0.5}, "is fixed, so `mass`"),
        ({"init": {"a": -np.ones((3, 4))}}, "not negative"),
        ({"init": "random"}, "must be 'independent'"),
        ({"mass": 1.5}, "at most 1"),
        ({"mass": 0.5, "unbalanced": True}, "not both"),
        ({"unbalanced": -1}, "a number from 0 up"),
        ({"unbalanced": True, "plans": "sparse"}, "need dense plans"),
        ({"features": {"a": (X, X)}}, "4 target items in one term and 3 in another"),
        ({"costs": {"a": X}}, r"must have shape \(3, 4\)"),
        ({"source": [Cost(X[0])], "target": None, "axes": None}, "must have two axes"),
        ({"source": [Cost(-np.inf * X)], "target": None, "axes": None}, r"-inf at position \(0, 0\)"),
        ({"source": [Cost(np.inf * X)], "target": None, "axes": None}, "avoids the forbidden pairs"),
        ({"costs": {"a": np.full((3, 4), np.inf)}, "fixed": {"a": [0, 1, 2]}}, "cost of infinity forbids"),
        ({"gradient": "magic"}, "Unknown gradient route"),
        ({"gradient": "lowrank", "loss": "absolute", "target": np.arange(24.0).reshape(8, 3), "axes": "a:"}, "linear"),
        ({"rank": 4}, "applies only with"),
        ({"epsilon": 0}, "positive number"),
        ({"max_iterations": 0}, "1 or more"),
        ({"seed": -1}, "0 or more"),
        ({"memory": "lots"}, "not a size"),
        ({"memory": 100}, "too small for plans of 3 x 4"),
        ({"device": "tpu"}, "'auto', 'cpu' or 'gpu'"),
        ({"client": "127.0.0.1:8786"}, "must be a dask.distributed.Client"),
        ({"source": [Term(X, Y, "aa")]}, "each Term has its own target"),
        ({"source": [Term(X, Y, "aa", weight=-1)], "target": None, "axes": None}, "positive number"),
        ({"source": [ClassPenalty([0])], "target": None, "axes": None}, "at least one Term or Cost"),
    ],
)
def test_bad_input_is_refused_with_its_cause(options, message):
    with pytest.raises(bigott.BigottError, match=message):
        bigott.align(**{"source": X, "target": Y, "axes": "aa", **options})


def test_a_dense_plan_past_the_budget_is_refused():
    graph = scipy.sparse.eye_array(200_000)
    with pytest.raises(bigott.BudgetError, match="200,000 x 200,000: with the dense plans"):
        bigott.align(graph, graph, "aa", plans="dense", memory="1GB", device="cpu")


def test_an_index_out_of_range_is_refused():
    matrix = scipy.sparse.coo_array(np.eye(3))
    matrix.col[1] = 7
    with pytest.raises(bigott.DataError, match=r"\(1, 7\), which is out of range"):
        bigott.align(matrix, Y, "aa")


def test_the_objective_needs_every_plan():
    with pytest.raises(bigott.ProblemError, match="needs a plan for 'b'"):
        bigott.objective(X, Y, {"a": np.ones((3, 4)) / 12}, "ab")


@pytest.mark.parametrize("call", [bigott.align, bigott.explain])
@pytest.mark.parametrize(("shape", "axes"), [((10**8,) * 2, "aa"), ((2 * 10**9,), "a"), ((3, 2 * 10**9), "a:")])
def test_long_axes_are_refused_before_anything_is_allocated(call, shape, axes):
    tensor = scipy.sparse.coo_array(([1.0], [[0]] * len(shape)), shape=shape)
    tracemalloc.start()
    try:
        with pytest.raises(bigott.BudgetError, match="with the items alone"):
            call(tensor, tensor, axes, memory="200MB")
        assert tracemalloc.get_traced_memory()[1] < 2**24
    finally:
        tracemalloc.stop()
