"""Every notebook, run from top to bottom in a real kernel."""

import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parents[2] / "notebooks").glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
FIGURE = "application/vnd.plotly.v1+json"


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def test_there_are_eight():
    assert [path.name[:2] for path in NOTEBOOKS] == [f"{number:02}" for number in range(1, 9)]


@each_notebook
def test_it_is_saved_without_outputs(path):
    notebook = nbformat.read(path, as_version=4)
    nbformat.validate(notebook)
    assert notebook.metadata.kernelspec.name == "python3"
    assert "widgets" not in notebook.metadata
    assert not any(cell.outputs or cell.execution_count for cell in code_cells(notebook))


@each_notebook
def test_only_the_first_cell_chooses_the_data(path):
    first, *others = (cell.source for cell in code_cells(nbformat.read(path, as_version=4)))
    assert first.count("sample_prices(") == 1
    assert not re.search(r"(sample|read|download)_prices|sp500", "\n".join(others))


@each_notebook
def test_its_links_lead_to_notebooks(path):
    text = "\n".join(cell.source for cell in nbformat.read(path, as_version=4).cells)
    assert set(re.findall(r"\]\((\w+\.ipynb)\)", text)) <= {other.name for other in NOTEBOOKS}


@each_notebook
def test_it_runs_quietly_to_a_conclusion(path, tmp_path, monkeypatch):
    folder = tmp_path / "work"
    folder.mkdir()
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    monkeypatch.delenv("PLOTLY_RENDERER", raising=False)
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, timeout=900, startup_timeout=300, resources={"metadata": {"path": folder}}).execute()

    outputs = [output for cell in code_cells(notebook) for output in cell.outputs]
    complaints = "".join(output.text for output in outputs if output.get("name") == "stderr")
    assert not re.sub(r"hmmfin: compiling.*", "", complaints).strip()
    assert any(FIGURE in output.get("data", {}) for output in outputs)
    conclusion = outputs[-1].data["text/markdown"]
    assert re.search(r"\d", conclusion) and not re.search(r"\b(nan|inf|None)\b", conclusion)
    assert not re.search(r"^\s*\d+\. ", conclusion, re.MULTILINE), "Markdown would make a list of this figure"
    assert not list(folder.iterdir())
