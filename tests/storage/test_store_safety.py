"""A store appears whole or not at all, and nothing that is not ours is ever removed."""

import errno
import itertools
import os
import shutil

import numpy as np
import pytest
import zarr
from numpy.testing import assert_array_equal

from bigott.errors import StoreError
from bigott.storage.bundles import read_bundle, write_bundle
from bigott.storage.layout import check_writable, content_of, exists, new_generation
from bigott.storage.tensors import open_tensor


def write(path, step, **options):
    write_bundle(path, "checkpoint", {"step": step}, {"plan": np.full((2, 3), step), "ids": np.array(["x"])}, **options)


def step_in(path):
    attributes, arrays = read_bundle(path, "checkpoint")
    assert (arrays["plan"] == attributes["step"]).all()
    return attributes["step"]


def test_bundles_keep_arrays_of_every_shape_and_type(tmp_path):
    arrays = {
        "a/large": np.random.default_rng(0).random((1100, 1000)).T,
        "A/large": np.arange(4, dtype=">u2"),
        "no rows": np.zeros((0, 3), np.float32),
        "no columns": np.zeros((3, 0)),
        "scalar": np.array(2.5),
        "mask": np.array([True, False]),
        "dates": np.array(["2024-01-31"], "M8[s]"),
        "text": np.array(["007", "", "東京"], object),
        "mixed": np.fromiter([1, "1", (2, ("x", 3.5)), 10**30], object),
    }
    write_bundle(tmp_path / "run", "result", {"value": np.float32(0.5), "error": float("inf")}, arrays)
    attributes, found = read_bundle(tmp_path / "run", "result")
    assert (attributes, list(found), content_of(tmp_path / "run")) == (
        {"value": 0.5, "error": np.inf},
        [*arrays],
        "result",
    )
    for name, array in arrays.items():
        assert_array_equal(found[name], array)
        assert (found[name].shape, found[name].dtype) == (array.shape, array.dtype.newbyteorder("<"))


@pytest.mark.parametrize("old", [1, None])
def test_a_kill_at_any_moment_leaves_the_old_store_or_the_new(tmp_path, monkeypatch, old):
    store, moments = tmp_path / "store", []
    if old:
        write(store, old)

    def after_a_copy(function):
        def call(*arguments, **options):
            moments.append(shutil.copytree(store, tmp_path / f"moment {len(moments)}"))
            return function(*arguments, **options)

        return call

    with monkeypatch.context() as patch:
        for name in ("fsync", "replace", "unlink", "rmdir"):
            patch.setattr(os, name, after_a_copy(getattr(os, name)))
        write(store, 2, overwrite=True)
    steps = [step_in(moment) if exists(moment) else None for moment in [*moments, store]]
    assert [step for step, _ in itertools.groupby(steps)] == [old, 2]
    if not old:
        with pytest.raises(StoreError, match="unfinished"):
            content_of(moments[-1])
    for moment in moments:
        write(moment, 3, overwrite=exists(moment))
        assert (step_in(moment), len(os.listdir(moment))) == (3, 2)


@pytest.mark.parametrize("files", range(6))
def test_a_full_disk_leaves_what_was_there(tmp_path, monkeypatch, files):
    write(tmp_path / "old", 1)
    before = sorted(tmp_path.rglob("*"))
    for name in ("old", "new"):
        calls = itertools.count()

        def fsync(_, calls=calls):
            if next(calls) >= files:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        monkeypatch.setattr(os, "fsync", fsync)
        with pytest.raises(StoreError, match="No space left"):
            write(tmp_path / name, 2, overwrite=True)
    assert (sorted(tmp_path.rglob("*")), step_in(tmp_path / "old")) == (before, 1)


def test_overwriting_is_asked_for_and_keeps_other_files(tmp_path):
    write(tmp_path, 1)
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(StoreError, match="--overwrite"):
        write(tmp_path, 2)
    write(tmp_path, 2, overwrite=True)
    assert (step_in(tmp_path), (tmp_path / "notes.txt").read_text()) == (2, "mine")


@pytest.mark.parametrize("name", ["folder", "folder/thesis.txt", "theirs.zarr"])
def test_what_is_not_a_store_is_neither_read_nor_replaced(tmp_path, name):
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder/thesis.txt").write_text("mine")
    zarr.create_group(tmp_path / "theirs.zarr")
    before = sorted(tmp_path.rglob("*"))
    for action in (content_of, lambda path: write(path, 1, overwrite=True)):
        with pytest.raises(StoreError, match="not a bigott store"):
            action(tmp_path / name)
    assert sorted(tmp_path.rglob("*")) == before


def test_paths_that_hold_nothing_or_cannot_be_written(tmp_path):
    (tmp_path / "file").write_text("")
    assert not exists(tmp_path / "absent")
    with pytest.raises(StoreError, match="no store at"):
        open_tensor(tmp_path / "absent")
    for path in (tmp_path / "file/store", "nowhere://store"):
        with pytest.raises(StoreError, match="Cannot"):
            check_writable(path, overwrite=False)


def edit_manifest(store, old, new):
    (store / "zarr.json").write_text((store / "zarr.json").read_text().replace(old, new))


def test_a_newer_format_is_neither_read_nor_replaced(tmp_path):
    write(tmp_path, 1)
    edit_manifest(tmp_path, '"version": 2', '"version": 3')
    for action in (step_in, lambda path: write(path, 2, overwrite=True)):
        with pytest.raises(StoreError, match=r"version 3.*Upgrade"):
            action(tmp_path)


@pytest.mark.parametrize(("old", "new"), [('"step": 1', '"step": 3'), ("{", "?")])
def test_a_damaged_manifest_is_refused_and_can_be_overwritten(tmp_path, old, new):
    write(tmp_path, 1)
    edit_manifest(tmp_path, old, new)
    with pytest.raises(StoreError, match="damaged"):
        step_in(tmp_path)
    write(tmp_path, 2, overwrite=True)
    assert step_in(tmp_path) == 2


def test_other_content_is_named(tmp_path):
    write(tmp_path, 1)
    with pytest.raises(StoreError, match="holds a checkpoint, not a tensor"):
        open_tensor(tmp_path)


def test_of_two_writers_the_later_wins_and_the_earlier_is_told(tmp_path):
    with pytest.raises(StoreError, match="Another writer"), new_generation(tmp_path, "checkpoint", overwrite=False):
        write(tmp_path, 2)
    assert (step_in(tmp_path), len(os.listdir(tmp_path))) == (2, 2)
