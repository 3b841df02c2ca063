"""A virtual environment for each peer, made on demand from peers/requirements/NAME.txt."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

REQUIREMENTS = Path(__file__).resolve().parent / "peers" / "requirements"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "feedline" / "bench"


def python(name: str) -> Path:
    return CACHE / name / "bin" / "python"


def ensure(name: str) -> None:
    """Raises CalledProcessError if the environment cannot be made."""
    requirements = REQUIREMENTS / f"{name}.txt"
    # Written last, so an interrupted install is made again, like one whose pins have changed.
    stamp = CACHE / name / "requirements.txt"
    if python(name).exists() and stamp.exists() and stamp.read_text() == requirements.read_text():
        return
    print(f"installing {name} in {CACHE / name}", file=sys.stderr)
    shutil.rmtree(CACHE / name, ignore_errors=True)
    if name == "uv":
        call(sys.executable, "-m", "venv", CACHE / name)
        call(python(name), "-m", "pip", "install", "--quiet", "-r", requirements)
    else:
        # uv links files from its own cache, so two environments with PyTorch cost the disk one.
        ensure("uv")
        uv = CACHE / "uv" / "bin" / "uv"
        call(uv, "venv", "--quiet", "--python", sys.executable, CACHE / name)
        # Where Python may not write bytecode, it would otherwise compile the peer at every start.
        options = ["--quiet", "--compile-bytecode"]
        call(uv, "pip", "install", *options, "--python", python(name), "-r", requirements)
    shutil.copyfile(requirements, stamp)


def call(*command: str | Path) -> None:
    subprocess.run(command, check=True, stdout=sys.stderr)
