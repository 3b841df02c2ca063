"""The wheel is built while the other tests run, since most of them leave a core idle."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import CLEAN, ROOT, run

os.environ["OMP_NUM_THREADS"] = "1"  # PyTorch's threads spin for each other on a busy machine


def install_wheel(folder):
    """What is committed is built from a git URL, and installed apart from the checkout."""
    quick = {"PIP_CONFIG_SETTINGS": "setup-args=-Doptimization=0"}
    options = {"cwd": folder, "env": {**CLEAN, **quick, "PYTHON": sys.executable}}
    url = f"git+{ROOT.as_uri()}@{run('git', '-C', ROOT, 'rev-parse', 'HEAD').strip()}"
    run(ROOT / "scripts" / "wheel", url, folder, **options)
    run(sys.executable, "-m", "venv", "--without-pip", "venv", **options)
    pip = sys.executable, "-m", "pip", "--python", "venv"
    run(*pip, "install", "--no-compile", *folder.glob("*.whl"), **options)
    return folder


def uses_wheel(test):
    return "installed" in test.fixturenames


def pytest_collection_modifyitems(items):
    items.sort(key=uses_wheel)


@pytest.fixture(scope="session", autouse=True)
def installing(request, tmp_path_factory):
    wanted = (ROOT / ".git").exists() and any(map(uses_wheel, request.session.items))
    with ThreadPoolExecutor(1) as pool:
        yield pool.submit(install_wheel, tmp_path_factory.mktemp("wheel")) if wanted else None


@pytest.fixture
def installed(installing):
    """A folder with a virtual environment, `venv`."""
    return installing.result() if installing else pytest.skip("this is no git checkout")
