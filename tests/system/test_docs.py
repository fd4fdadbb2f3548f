"""Every example in a docstring or a page runs, and prints what it shows."""

import doctest
import importlib
import inspect
import pkgutil
import re
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import noise
import recognition
import tropical

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MODULES = [
    module.name
    for package in (tropical, noise, recognition)
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
]
FLAGS = doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", MODULES)
def test_docstring_examples(name):
    names = {"np": np, "xr": xr, "tropical": tropical, "noise": noise, "recognition": recognition}
    module = importlib.import_module(name)
    assert not doctest.testmod(module, globs={**vars(recognition), **names}, optionflags=FLAGS).failed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_examples(page):
    text = page.read_text(encoding="utf-8")
    assert "```python" not in text, "write examples as pycon blocks, so that they are checked"
    examples = doctest.DocTestParser().get_doctest(text.replace("```", ""), {}, page.name, str(page), 0)
    assert not doctest.DocTestRunner(optionflags=FLAGS).run(examples).failed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


PUBLIC = [tropical, noise, recognition, *filter(inspect.ismodule, map(vars(recognition).get, recognition.__all__))]


@pytest.mark.parametrize("module", PUBLIC, ids=lambda module: module.__name__)
def test_the_reference_lists_every_public_name(module):
    sections = (ROOT / "docs" / "api.md").read_text(encoding="utf-8").split("\n## ")
    (section,) = (each for each in sections if f"`{module.__name__}`" in each.partition("\n")[0])
    names = [name for name in module.__all__ if not inspect.ismodule(getattr(module, name))]
    assert [name for name in names if not re.search(rf"`{name}[`(]", section)] == []
