"""The examples, and the library as it is installed."""

import json
import re
from pathlib import Path

import pytest
from harness import BUILD, EXAMPLES, ROOT, execute, noise, plain_build_only, save, summary, values

FASHION = Path("/usr/share/datasets/fashion-mnist")


@pytest.fixture
def photos(tmp_path):
    for i in range(3):
        save(tmp_path / "photos" / str(i) / "a.jpg", noise(50, 60, seed=i))
    return tmp_path / "photos"


def test_the_example_pipelines_run(photos):
    for name, more in [("photos", []), ("scans", []), ("photos_validation", [f"train={photos}"])]:
        assert summary(EXAMPLES / f"{name}.yaml", f"data={photos}", *more)["samples"] == 3


def test_the_cifar_and_language_model_examples_run(tmp_path):
    (tmp_path / "a.bin").write_bytes(bytes(3 * 3073))
    assert summary(EXAMPLES / "cifar.yaml", f"data={tmp_path}/a.bin")["samples"] == 3
    names = ["web", "code", "books"]
    for token, name in enumerate(names):
        (tmp_path / name).write_bytes(bytes([token, 0]) * 5000)
    paths = [f"{name}={tmp_path / name}" for name in names]
    batches = values(EXAMPLES / "language_model.yaml", "tokens", *paths, "windows=100")
    firsts = [window[0] for batch in batches for window in batch]
    assert [firsts.count(token) for token in range(3)] == pytest.approx([70, 20, 10], abs=2)


def test_the_loop_example_trains_or_says_why_not(photos):
    result = execute(BUILD / "examples/loop", EXAMPLES / "photos.yaml", photos)
    assert (result.returncode, result.stdout) == (0, "epoch 0: 3 images\nepoch 1: 3 images\n")
    result = execute(BUILD / "examples/loop", EXAMPLES / "photos.yaml", photos / "missing")
    assert result.returncode == 1 and "No such file" in result.stderr


def test_the_readme_shows_the_loop_example():
    body = re.search(r"```c\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    assert body in (ROOT / "examples/loop.c").read_text()


def test_the_callbacks_example_keeps_points_near_their_corners():
    lines = execute(BUILD / "examples/callbacks").stdout.splitlines()
    points = [(float(x), float(y), int(label)) for x, y, _, label in map(str.split, lines)]
    corners = sorted((round(x), round(y), label) for x, y, label in points)
    assert corners == [(0, 0, 0), (0, 1, 1), (1, 0, 1), (1, 1, 0)]


@plain_build_only
@pytest.mark.skipif(not FASHION.exists(), reason="Fashion-MNIST is not installed")
def test_the_network_reaches_85_percent():
    result = execute(BUILD / "examples/train_mnist", EXAMPLES, FASHION, 2)
    assert float(re.search(r"test accuracy: ([\d.]+)%", result.stdout)[1]) >= 85


@plain_build_only
def test_c_and_cpp_programs_build_against_the_installed_library(tmp_path, photos):
    stage = tmp_path / "stage"
    execute("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", stage, check=True)
    (package,) = stage.rglob("feedline.pc")
    (command,) = stage.rglob("bin/feedline")
    libraries = package.parent.parent
    env = {
        "PKG_CONFIG_PATH": str(package.parent),
        "PKG_CONFIG_SYSROOT_DIR": str(stage),
        "LD_LIBRARY_PATH": str(libraries),
    }
    flags = execute("pkg-config", "--cflags", "--libs", "feedline", env=env).stdout.split()
    flags += ["-Wall", "-Wextra", "-Werror", "-Wno-missing-field-initializers"]
    for compiler in (["cc", "-std=c11", "-pedantic"], ["c++", "-std=c++20", "-x", "c++"]):
        built = execute(*compiler, ROOT / "examples/loop.c", *flags, "-o", tmp_path / "a")
        assert built.returncode == 0, built.stderr
        assert execute(tmp_path / "a", EXAMPLES / "photos.yaml", photos, env=env).returncode == 0
    assert execute(command, "--version", env=env).stdout.startswith("feedline ")

    exported = execute("nm", "-D", "--defined-only", "-j", libraries / "libfeedline.so").stdout
    headers = "".join(path.read_text() for path in stage.rglob("*.h"))
    assert set(exported.split()) == set(re.findall(r"FDL_API [^(;]*?(fdl_\w+)\(", headers))


@plain_build_only
def test_it_configures_as_a_meson_subproject(tmp_path):
    (tmp_path / "subprojects").mkdir()
    (tmp_path / "subprojects/feedline").symlink_to(ROOT)
    (tmp_path / "loop.c").write_text((ROOT / "examples/loop.c").read_text())
    (tmp_path / "meson.build").write_text(
        "project('user', 'c')\n"
        "subproject('feedline')\n"
        "executable('loop', 'loop.c', dependencies: dependency('feedline'))\n"
    )
    result = execute("meson", "setup", "out", cwd=tmp_path)
    assert result.returncode == 0, result.stdout
    commands = json.loads((tmp_path / "out/compile_commands.json").read_text())
    [resize] = [own["command"] for own in commands if own["file"].endswith("image/resize.c")]
    assert "-ffp-contract=off" in resize and "-O3" in resize
    assert execute("ninja", "-C", "out", "loop.p/loop.c.o", cwd=tmp_path).returncode == 0


def test_the_man_page_names_every_command_and_only_real_options():
    page = (ROOT / "cli/feedline.1").read_text().replace("\\-", "-")
    commands = re.findall(r"(?m)^  feedline (\w+) ", execute(BUILD / "feedline", "--help").stdout)
    assert len(commands) == 10 and all(f".TP\n.B {command}\n" in page for command in commands)
    helps = "".join(execute(BUILD / "feedline", command, "--help").stdout for command in commands)
    assert all(option in helps for option in re.findall(r"--[a-z-]+", page))
