"""Checks that each folder of src/ includes only from those before it, and that the command line,
Python's module and the examples use nothing but the public headers."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LAYERS = ["core", "io", "formats", "image", "device", "shard", "ops", "engine", "autotune", "api"]


def allowed_folders() -> Iterator[tuple[Path, list[str]]]:
    for name in ("include", "cli", "python", "examples"):
        yield ROOT / name, []
    for folder in filter(Path.is_dir, (ROOT / "src").iterdir()):
        yield folder, LAYERS[: LAYERS.index(folder.name) + 1]


def violations() -> Iterator[str]:
    for folder, allowed in allowed_folders():
        for path in folder.rglob("*.[ch]"):
            for included in re.findall(r'^\s*#\s*include\s*["<](.*)[">]', path.read_text(), re.M):
                top = included.split("/")[0]
                if top == ".." or (top in LAYERS and top not in allowed):
                    yield f"{path.relative_to(ROOT)} may not include {included}"


if __name__ == "__main__":
    sys.exit("\n".join(violations()) or None)
