"""Every front door on small stores, with what it returns reduced to a status and some arrays."""

import itertools
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import pytest

import bigott
from bigott.datasets import distance_pair, triplet_answers, triplet_studies
from bigott.engine.loop import Run
from bigott.methods.triplets.shaping import Shaping
from bigott.storage.tensors import save_tensor
from bigott.tensors.convert import as_tensor


class Answer(NamedTuple):
    status: str
    labels: list
    numbers: list


def write_inputs(folder):
    rng = np.random.default_rng(0)
    blocks = rng.permutation(6).reshape(2, 3)[np.arange(30) % 2][:, np.arange(24) % 3] + rng.normal(1, 0.1, (30, 24))
    points = np.repeat([[0.0], [10.0]], [20, 10], axis=0) + rng.normal(size=(30, 1))
    cloud = rng.normal(size=(80, 12)) ** 3
    tensors = {
        **dict(zip("xy", map(as_tensor, distance_pair(24, noise=0.02)[:2]), strict=True)),
        **dict(zip("st", map(bigott.from_triplets, triplet_studies(40, shared=0.5)[:2]), strict=True)),
        "cloud": as_tensor(cloud),
        "moved": as_tensor(3 * cloud[::-1, ::-1]),
        "blocks": as_tensor(blocks),
        "answers": bigott.from_triplets(triplet_answers(points, 1500)),
    }
    for name, tensor in tensors.items():
        save_tensor(tensor, folder / name, chunk_entries=400)
    return folder


def _of_result(result):
    return Answer(result.status, [result.plans["a"].matching()], [result.value])


def align(folder, **running):
    return _of_result(bigott.align(folder / "x", folder / "y", "aa", **running))


def points(folder, **running):
    sides = (bigott.Points(folder / name, "cosine") for name in ("cloud", "moved"))
    return _of_result(bigott.align(*sides, plans="sparse", **running))


def align_triplets(folder, **running):
    return _of_result(bigott.align_triplets(folder / "s", folder / "t", **running))


def barycenter(folder, **running):
    found = bigott.barycenter([folder / "blocks"] * 2, "ab", {"a": 2, "b": 3}, restarts=1, **running)
    labels = [_by_appearance(plan.matching()) for own in found.plans for plan in own.values()]
    return Answer(found.status, labels, [found.value, np.sort(found.tensor, axis=None)])


def triplet_clustering(folder, **running):
    model = bigott.TripletClustering(2, proportions=[2, 1], **running).fit(folder / "answers")
    return Answer(model.status_, [model.labels_], [model.barycenter_])


def coclustering(folder, method="barycenter", **running):
    model = bigott.CoClustering(method=method, **running).fit(folder / "blocks")
    return Answer(model.status_, list(map(_by_appearance, model.labels_)), [np.sort(model.barycenter_, axis=None)])


def ccot(folder, **running):
    return coclustering(folder, "ccot", **running)


def adaptation(folder, **running):
    model = bigott.DomainAdaptation("aa", **running).fit(folder / "x", np.arange(24) % 3, folder / "y")
    return Answer(model.status_, [model.labels_], [model.confidence_])


DOORS = [align, align_triplets, points, barycenter, triplet_clustering, coclustering, ccot, adaptation]


def _by_appearance(labels):
    _, first, inverse = np.unique(labels, return_index=True, return_inverse=True)
    return first[inverse]


@contextmanager
def interrupted_after(steps):
    """Ctrl-C comes at the end of the next step, whichever method's it is, before that counts. Gives the steps taken."""
    after, count, taken = Run._after, itertools.count(), []

    def breaking(self, state, step):
        if type(self.method) is Shaping:  # The steps of two of these, side by side, count as one.
            return after(self, state, step)
        if next(count) == steps:
            raise KeyboardInterrupt
        taken.append(state.stage)
        return after(self, state, step)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Run, "_after", breaking)
        yield taken
