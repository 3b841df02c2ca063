import re

from helpers import CLEAN, ROOT, make_folder, run

OF_EVERY_LINUX = re.compile(
    r"(linux-vdso|lib(c|m|z|dl|rt|resolv|pthread|gcc_s|stdc\+\+))\.so|/lib64/ld-"
)


def test_the_wheel_runs_the_readmes_example_and_the_command_with_its_own_libraries(installed):
    options = {"cwd": installed, "env": CLEAN}
    (packages,) = installed.glob("venv/lib/*/site-packages")
    names = sorted(path.name.split("-")[0] for path in packages.glob("*.dist-info"))
    assert names == ["feedline", "numpy"]

    make_folder(installed / "photos", 5, classes=["cat"], suffix="jpg")
    example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    output = run("venv/bin/python", "-c", example, **options)
    assert output == "0 (5, 3, 224, 224) cat\n1 (5, 3, 224, 224) cat\n"
    pipeline = ROOT / "examples" / "pipelines" / "photos.yaml"
    run("venv/bin/feedline", "show", pipeline, "data=photos", "-o", "sheet.png", **options)
    assert (installed / "sheet.png").read_bytes().startswith(b"\x89PNG")

    assert (packages / "feedline" / "py.typed").exists()
    for binary in [
        *packages.glob("feedline/_native*.so"),
        packages / "feedline.scripts" / "feedline",
    ]:
        for line in run("ldd", binary).splitlines():
            assert str(installed) in line or OF_EVERY_LINUX.search(line), line
