"""What is committed is built from a git URL into a wheel, and installed apart from the checkout."""

import os
import re
import sys

import pytest
from helpers import ROOT, make_folder, run

OF_EVERY_LINUX = re.compile(r"(linux-vdso|lib(c|m|z|dl|rt|pthread|gcc_s))\.so|/lib64/ld-")


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is no git checkout")
def test_the_wheel_runs_the_readmes_example_and_the_command_with_its_own_libraries(tmp_path):
    clean = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    options = {"cwd": tmp_path, "env": {**clean, "PYTHON": sys.executable}}
    url = f"git+{ROOT.as_uri()}@{run('git', '-C', ROOT, 'rev-parse', 'HEAD').strip()}"
    run(ROOT / "scripts" / "wheel", url, tmp_path, **options)
    run(sys.executable, "-m", "venv", "venv", **options)
    run("venv/bin/pip", "install", *tmp_path.glob("*.whl"), **options)
    installed = run("venv/bin/pip", "freeze", **options)
    assert re.findall(r"^\w+", installed, re.MULTILINE) == ["feedline", "numpy"]

    make_folder(tmp_path / "photos", 5, classes=["cat"], suffix="jpg")
    example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    output = run("venv/bin/python", "-c", example, **options)
    assert output == "0 (5, 3, 224, 224) cat\n1 (5, 3, 224, 224) cat\n"
    pipeline = ROOT / "examples" / "pipelines" / "photos.yaml"
    run("venv/bin/feedline", "show", pipeline, "data=photos", "-o", "sheet.png", **options)
    assert (tmp_path / "sheet.png").read_bytes().startswith(b"\x89PNG")

    (packages,) = tmp_path.glob("venv/lib/*/site-packages")
    assert (packages / "feedline" / "py.typed").exists()
    for binary in [
        *packages.glob("feedline/_native*.so"),
        packages / "feedline.scripts" / "feedline",
    ]:
        for line in run("ldd", binary).splitlines():
            assert str(tmp_path) in line or OF_EVERY_LINUX.search(line), line
