"""A route, a loss and a start are each added by one file, and by nothing else."""

import sys
from importlib import import_module

import numpy as np
import oracle
import pytest

import bigott
from bigott.datasets import distance_pair
from bigott.losses.base import formulas
from bigott.methods.transport.starts.base import starts
from bigott.objectives.routes.base import routes

ROUTE = """
from bigott.objectives.routes.base import Route
from bigott.objectives.routes.dense import DenseRoute

class Instant(Route):
    name, title, exact = "instant", "instant exact", True
    gain = DenseRoute.gain

    def time(self, load, size):
        return 0.0
"""
LOSS = """
from bigott.losses.base import Factoring, Formula

class Halved(Formula):
    name = "halved"

    def __call__(self, x, y):
        return (x - y) ** 2 / 2

    def factored(self, maps, source, target):
        return Factoring(maps[0].scale * maps[1].scale, [maps])
"""
START = """
import numpy as np
from bigott.methods.transport.signatures import Signatures
from bigott.methods.transport.starts.base import Attempt, Start

class Reversed(Start):
    turn = 0

    def attempts(self, setting, manner):
        places = 9 * np.arange(12, dtype=np.float32)[:, None]
        yield Attempt(lambda setting, name, rng: Signatures(places, places[::-1].copy(), None), manner)
"""


@pytest.fixture
def add_file(tmp_path, monkeypatch):
    def add(package, text):
        (tmp_path / "added.py").write_text(text)
        monkeypatch.setattr(import_module(package), "__path__", [*import_module(package).__path__, str(tmp_path)])
        forget()

    def forget():
        for name in [name for name in sys.modules if name.startswith("bigott.") and name.endswith(".added")]:
            del sys.modules[name]
        for found in routes, formulas, starts:
            found.cache_clear()

    yield add
    forget()


def test_a_route_is_chosen_by_its_own_cost(add_file):
    add_file("bigott.objectives.routes", ROUTE)
    pair = distance_pair(20)
    assert bigott.explain(*pair[:2], "aa").route == "instant"
    result = bigott.align(*pair[:2], "aa")
    assert (set(result.history["route"]), pair.accuracy(result.plans["a"].matching())) == ({"instant"}, 1)


def test_a_factored_loss_takes_the_quick_routes(add_file):
    add_file("bigott.losses", LOSS)
    pair = distance_pair(12)
    result = bigott.align(*pair[:2], "aa", loss="halved", gradient="lowrank")
    assert pair.accuracy(result.plans["a"].matching()) == 1
    assert result.value == pytest.approx(oracle.objective(*pair[:2], {"a": result.plans["a"].to_dense()}, "aa") / 2)


@pytest.mark.usefixtures("by_descent")
def test_a_start_takes_its_turn(add_file):
    add_file("bigott.methods.transport.starts", START)
    ring = np.roll(np.eye(12), 1, axis=0) + np.roll(np.eye(12), -1, axis=0)
    assert bigott.align(ring, ring, "aa", restarts=0).plans["a"].matching().tolist() == list(range(12))[::-1]
