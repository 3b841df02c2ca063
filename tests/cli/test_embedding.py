"""Other projects build against the library, installed or as a subproject."""

import json
import re

from harness import BUILD, EXAMPLES, ROOT, execute, noise, plain_build_only, save

pytestmark = plain_build_only


def test_c_and_cpp_programs_build_against_the_installed_library(tmp_path):
    photos = save(tmp_path / "photos/a.jpg", noise(50, 60)).parent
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


def test_it_configures_as_a_meson_subproject(tmp_path):
    (tmp_path / "subprojects").mkdir()
    (tmp_path / "subprojects/feedline").symlink_to(ROOT)
    (tmp_path / "loop.c").write_text((ROOT / "examples/loop.c").read_text())
    (tmp_path / "meson.build").write_text((ROOT / "tests/subproject/meson.build").read_text())
    result = execute("meson", "setup", "out", cwd=tmp_path)
    assert result.returncode == 0, result.stdout
    commands = json.loads((tmp_path / "out/compile_commands.json").read_text())
    [resize] = [
        own["command"] for own in commands if own["file"].endswith("image/kernels/resize.c")
    ]
    assert "-ffp-contract=off" in resize and "-O3" in resize
    assert execute("ninja", "-C", "out", "loop.p/loop.c.o", cwd=tmp_path).returncode == 0
