"""Runs the notebooks, and every `sh` and `python` block of the manual, on small data."""

import os
import re
import shlex
import shutil

import nbformat
import pandas as pd
import pytest
from helpers import ROOT
from nbclient import NotebookClient

import milsed
from milsed.recipes import schema
from milsed.training.trainer import train

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(r"^```(sh|python|toml)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_notebook(path, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    for cell in notebook.cells:
        if "parameters" in cell.metadata.get("tags", []):
            cell.source += f"\nCLIPS, STEPS, FOLDER = 24, 2, Path({str(tmp_path)!r})"
    NotebookClient(notebook, resources={"metadata": {"path": path.parent}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if EXAMPLE.search(p.read_text("utf-8"))], ids=lambda page: page.stem
)
def test_examples(page, demo, tmp_path, cli, monkeypatch):
    def briefly(*arguments, settings=None, **options):
        cuts = {
            "training": {"epochs": 1, "steps": 1, "batch": 4},
            "copies.clips": 0,
        } | ({} if options.get("start_from") else {"encoder.width": 0.125})
        train(*arguments, settings=(settings or {}) | cuts, **options)
        output = arguments[2]
        shutil.rmtree(output)  # what follows needs a model that finds something
        return milsed.load(shutil.copytree(demo / "model", output))

    names = {
        "clips": "train",
        "tags.csv": "train_tags.csv",
        "recordings": "test",
        "truth.tsv": "test_events.tsv",
    }
    for name, target in names.items():
        (tmp_path / name).symlink_to(demo / target)
    for number, scene in enumerate(sorted((demo / "test").iterdir())[:12]):
        (site := tmp_path / "season" / ["pond", "wood"][number % 2]).mkdir(
            parents=True, exist_ok=True
        )
        (site / f"202405{1 + number // 4:02d}_{number:02d}3000.WAV").symlink_to(scene)
    text = page.read_text("utf-8")
    if "-o model\n" not in text:
        shutil.copytree(demo / "model", tmp_path / "model")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(milsed, "train", briefly)
    scope = {}
    for language, code in EXAMPLE.findall(text):
        if language == "python":
            exec(code, scope)
        elif language == "toml":  # its first line names it
            (tmp_path / code.split()[1]).write_text(code)
            milsed.load_recipe(code.split()[1])
        for line in code.replace("\\\n", "").splitlines() if language == "sh" else ():
            program, *arguments = shlex.split(line, comments=True)
            status, _, said = cli(*arguments)
            assert (program, status) == ("milsed", 0), said
            if arguments[-1] == "review.html":  # as its reviewer would
                events = pd.read_csv(arguments[1]).dropna()
                events.assign(correct=events.index % 4 > 0).to_csv("verdicts.csv", index=False)
    if page.stem == "survey":
        table, events = pd.read_csv("table.csv"), pd.read_csv("final.csv").dropna()
        assert table["events"].sum() == len(events) > 0
        assert table.groupby("event_label")["recorded_seconds"].sum().unique() == [120]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not os.path.exists(page.parent / target)] == []


def test_every_setting_is_in_the_reference():
    page = (ROOT / "docs/recipes.md").read_text("utf-8")
    sections = [
        s for s in vars(schema).values() if isinstance(s, type) and issubclass(s, schema.Section)
    ]
    assert [field for s in sections for field in s.model_fields if f"`{field}`" not in page] == []
