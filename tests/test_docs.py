"""The manual's Python examples run as they stand, and its links lead somewhere."""

import re
import warnings
from pathlib import Path

import pytest

import bigott

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
_SIGNS_OF_TROUBLE = bigott.ConvergenceWarning, bigott.EstimateWarning, RuntimeWarning


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    names = {}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for code in examples(page):
            exec(compile(code, page.name, "exec"), names)
    ours = [warning.category for warning in caught if warning.category in _SIGNS_OF_TROUBLE]
    assert ours == [bigott.ConvergenceWarning] * "".join(examples(page)).count("max_iterations=")
    assert {result.status for result in names.values() if isinstance(result, bigott.Result)} <= {"converged"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_api_page_lists_every_public_name():
    text = (ROOT / "docs" / "api.md").read_text()
    assert [name for name in bigott.__all__ if not re.search(rf"`{name}\b", text)] == []
    assert all(getattr(bigott, name) for name in bigott.__all__)
