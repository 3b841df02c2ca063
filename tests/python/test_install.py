import re
import tarfile

from helpers import CLEAN, ROOT, make_folder, run
from PIL import Image

OF_EVERY_LINUX = re.compile(
    r"(linux-vdso|lib(c|m|z|dl|rt|resolv|pthread|gcc_s|stdc\+\+))\.so|/lib64/ld-"
)

# Reads a TIFF and a WebP from a tar on a loopback server, and prints the process's memory map.
READ_OPTIONAL_FORMATS = """
import http.server, threading, feedline
server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=server.serve_forever, daemon=True).start()
url = f"http://127.0.0.1:{server.server_port}/images.tar"
for field in ("tif", "webp"):
    loader = feedline.webdataset(url, fields={"image": field}).decode_image().loader("image")
    assert [image.shape for (image,) in loader] == [(2, 3, 3)]
print(open("/proc/self/maps").read())
"""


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
        *packages.glob("feedline/lib*-stub.so"),
        packages / "feedline.scripts" / "feedline",
    ]:
        for line in run("ldd", binary).splitlines():
            assert str(installed) in line or OF_EVERY_LINUX.search(line), line


def test_the_wheel_loads_its_own_copies_of_the_optional_libraries(installed, tmp_path):
    with tarfile.open(tmp_path / "images.tar", "w") as tar:
        for name in ("0.tif", "0.webp"):
            Image.new("RGB", (3, 2)).save(tmp_path / name)
            tar.add(tmp_path / name, name)
    env = {**CLEAN, "no_proxy": "*", "XDG_CACHE_HOME": str(tmp_path / "cache")}
    maps = run(installed / "venv/bin/python", "-c", READ_OPTIONAL_FORMATS, cwd=tmp_path, env=env)
    for name in ("archive", "curl", "tiff", "webpdemux"):
        folders = set(re.findall(rf"([^/]+)/lib{name}(?:-[0-9a-f]+)?\.so", maps))
        assert folders == {"feedline.libs"}, name
