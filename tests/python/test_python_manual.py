"""The manual's Python runs. test_install.py runs the README's."""

import re
import shutil
from pathlib import Path

import datasets
import duckdb
import feedline
import numpy as np
import pyarrow.parquet
import pytest
import torch
from helpers import ROOT
from PIL import Image

BLOCKS = [
    pytest.param(text, id=f"{page.stem}-{number}")
    for page in sorted(ROOT.glob("docs/*.md"))
    for number, text in enumerate(re.findall("(?s)```python\n(.*?)```", page.read_text()))
]


@pytest.mark.parametrize("text", BLOCKS)
def test_a_piece_of_python_runs(tmp_path, monkeypatch, text):
    monkeypatch.chdir(tmp_path)
    for label in "ab":
        Path("photos", label).mkdir(parents=True)
        Image.new("RGB", (30, 20)).save(f"photos/{label}/0.jpg")
    for name in ("web", "curated"):
        feedline.image_folder("photos").pack(name)
    shutil.copy(ROOT / "examples/pipelines/photos.yaml", ".")
    pyarrow.parquet.write_table(pyarrow.table({"tokens": [[1]], "label": [0]}), "big.parquet")
    Path("rows.csv").write_text("a\n1\n")
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    names = {module.__name__: module for module in (datasets, duckdb, feedline, pyarrow, torch)}
    names |= {
        "model": torch.nn.Linear(1, 1),
        "loader": feedline.load("photos.yaml", data="photos").loader("image", "label"),
        "path": tmp_path / "saved",
        "epochs": 2,
        "examples": [(np.arange(3), 1)],
        "ids": np.arange(2),
        "rate": 0.1,
        "gradients": np.ones((2, 64), np.float32),
    }
    before = set(tmp_path.iterdir())
    exec(text, names)
    assert set(tmp_path.iterdir()) > before, "each of them writes something"
