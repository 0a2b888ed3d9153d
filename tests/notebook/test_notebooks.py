"""Run each notebook, and check what its prose claims."""

import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import nbformat
import psutil
import pytest
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpecManager
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parents[2] / "notebooks").glob("*.ipynb"))

CLAIMS = {
    "1-aligning-triplet-studies": [
        "result.held_out.found and not nothing.held_out.found",
        "matches['right'].mean() > 0.85",
        "matches['right'][matches['confidence'] > 0.9].mean() >= 0.9",
        "np.mean(plain.plans['a'].matching() == truth) < 0.5",
    ],
    "2-clustering-from-comparisons": [
        "adjusted_rand_score(truth, model.labels_) > 0.85 > 0.7 > adjusted_rand_score(truth, labels)",
        "all(np.delete(model.barycenter_[i, i], i).min() > 0 for i in range(4))",
    ],
    "3-collections-of-graphs": [
        "share_right(result.plans['a'], members, codes) > 0.95 > 0.5 > share_right(flat.plans['a'], members, codes)",
        "share_right(result.plans['b'], channels, channel_codes) == 1",
        "abs(summary.tensor[summary.tensor > 0.1].mean() - 0.16) < 0.02",
        "summary.plans[0]['a'].transfer(team)['confidence'].min() > 0.95",
    ],
    "4-stores-on-a-cluster": [
        "np.mean(result.plans['a'].matching() == truth) > 0.95",
        "result.records[0].route == 'lowrank' and result.standard_error > 0",
    ],
    "5-images-and-co-clustering": [
        "np.mean(labels == hidden_labels) > 0.95",
        "(np.diff(result.plans['b'].matching()) < 0).all() and (np.diff(result.plans['c'].matching()) > 0).all()",
        "pd.crosstab(source_labels, model.row_labels_).max(axis=1).sum() > 0.85 * len(source)",
    ],
}


@contextmanager
def listening_addresses(manager):
    """The addresses on which the kernel, and the processes that it starts, listen while the block runs."""
    addresses, done = set(), threading.Event()

    def watch():
        while not done.wait(0.3):
            if pid := getattr(manager.provisioner, "pid", None):
                with suppress(psutil.Error):
                    kernel = psutil.Process(pid)
                    for process in kernel, *kernel.children(recursive=True):
                        addresses.update(c.laddr.ip for c in process.net_connections() if c.status == "LISTEN")

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield addresses
    finally:
        done.set()
        watcher.join()


def test_every_notebook_has_claims_and_is_kept_without_outputs():
    assert [path.stem for path in NOTEBOOKS] == list(CLAIMS)
    for path in NOTEBOOKS:
        assert not any(cell.get("outputs") or cell.get("execution_count") for cell in nbformat.read(path, 4).cells)


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_notebook_runs_and_its_claims_hold(path, tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.read(path, 4)
    notebook.cells += [nbformat.v4.new_code_cell(f"assert {claim}") for claim in CLAIMS[path.stem]]
    # With no folders to search, the kernel is this Python's own, whichever others are installed.
    manager = AsyncKernelManager(ip="127.0.0.1", kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    with listening_addresses(manager) as addresses:
        NotebookClient(notebook, manager, timeout=300).execute(cwd=tmp_path, cleanup_kc=True)
    assert addresses == {"127.0.0.1"}
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert not [output.text for output in outputs if "Warning: " in output.get("text", "")]
