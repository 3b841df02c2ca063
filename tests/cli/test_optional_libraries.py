"""Heavy libraries are loaded only when a pipeline needs them, and a build may leave them out."""

import gzip
import json
import lzma
import os
import re
import subprocess
import tarfile
from pathlib import Path

import numpy as np
import pytest
import servers
from harness import (
    BUILD,
    ROOT,
    SANITIZERS,
    execute,
    failure,
    feedline,
    folder,
    noise,
    plain_build_only,
    save,
    shards,
    summary,
)

# Each library's soname in this build, by its name without "lib".
SONAMES = {
    name: soname
    for soname, name in re.findall(
        r'"(lib(\w+)\.so[\d.]*)"', (BUILD / "src/optional_libraries.h").read_text()
    )
}

# For each kind of data: the optional libraries that it needs, the meson feature that provides them,
# and the words that an error uses for the need.
NEEDS = {
    "tif": (["tiff"], "tiff", "decoding a TIFF"),
    "webp": (["webpdemux"], "webp", "decoding a WebP"),
    "tar": (["archive"], "archive", "reading a tar file"),
    "tar stream": (["archive"], "archive", "reading a tar file"),
    "xz": (["archive"], "archive", "unpacking bzip2, xz or zstd"),
    "http": (["curl"], "http", "reading a URL"),
    "s3": (["curl"], "http", "reading a URL"),
    "s3 pattern": (["expat", "curl"], "http", "listing an S3 bucket"),
}
NEED_NOTHING = ["tokens", "shards", "jpg", "png", "gif", "text", "gz"]


def list_or_serve(request):
    if "list-type" not in request.path:
        return request.serve()
    keys = "<Contents><Key>lines.txt</Key></Contents>"
    return request.reply(200, f"<ListBucketResult>{keys}</ListBucketResult>".encode())


@pytest.fixture
def pipelines(tmp_path, monkeypatch):
    """A pipeline for each kind of data. All skip bad samples."""
    servers.isolate(monkeypatch, tmp_path / "cache")
    data = tmp_path / "data"
    made = {}
    for suffix in ["jpg", "png", "gif", "tif", "webp"]:
        for i in range(4):
            save(tmp_path / suffix / f"a/{i}.{suffix}", noise(8, 8, seed=i))
        made[suffix] = [folder(tmp_path / suffix, extensions=suffix, on_error="skip")]
        made[suffix].append({"decode_image": {}})
    feedline("pack", tmp_path / "jpg", tmp_path / "packed")
    made["shards"] = [shards(tmp_path / "packed"), {"decode_image": {}}]

    data.mkdir()
    np.save(data / "tokens.npy", np.arange(100, dtype=np.uint16))
    made["tokens"] = [{"tokens": {"path": data / "tokens.npy", "length": 8}}]
    with tarfile.open(data / "photos.tar", "w") as tar:
        tar.add(tmp_path / "jpg/a/0.jpg", "0.jpg")
    made["tar"] = [{"webdataset": {"path": data / "photos.tar", "on_error": "skip"}}]
    made["tar stream"] = [{"webdataset": made["tar"][0]["webdataset"] | {"stream": True}}]

    lines = b"one\ntwo\n"
    (data / "lines.txt").write_bytes(lines)
    (data / "lines.txt.gz").write_bytes(gzip.compress(lines))
    (data / "lines.txt.xz").write_bytes(lzma.compress(lines))
    with servers.own_server(tmp_path) as server:
        server.behave = list_or_serve
        monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
        for kind, path in {
            "text": data / "lines.txt",
            "gz": data / "lines.txt.gz",
            "xz": data / "lines.txt.xz",
            "http": f"{server.url}/data/lines.txt",
            "s3": "s3://data/lines.txt",
            "s3 pattern": "s3://data/*.txt",
        }.items():
            made[kind] = [{"text": {"path": path, "on_error": "skip"}}]
        yield made


def loaded_by(pipeline):
    """The optional libraries in the memory map of a command that has begun to print samples."""
    command = [BUILD / "feedline", "dump", "-", "--epochs", "1000000000"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=os.environ | SANITIZERS, text=True, **pipes) as process:
        try:
            process.stdin.write(json.dumps(pipeline, default=str))
            process.stdin.close()
            assert json.loads(process.stdout.readline())
            maps = Path(f"/proc/{process.pid}/maps").read_text()
        finally:
            process.kill()
    assert "/libfeedline.so" in maps
    return {name for name, soname in SONAMES.items() if f"/{soname}" in maps}


def hiding(name, tmp_path):
    """An environment in which the dynamic linker finds an empty file in place of the library."""
    (tmp_path / "hidden").mkdir()
    (tmp_path / "hidden" / SONAMES[name]).touch()
    return {"LD_LIBRARY_PATH": str(tmp_path / "hidden")}


def test_common_formats_load_no_optional_library(pipelines):
    assert SONAMES.keys() >= {"archive", "cairo", "curl", "expat", "tiff", "webpdemux"}
    for kind in NEED_NOTHING:
        assert loaded_by(pipelines[kind]) == set(), kind


@pytest.mark.parametrize("kind", NEEDS)
def test_a_format_loads_only_its_own_libraries(pipelines, kind):
    assert loaded_by(pipelines[kind]) == set(NEEDS[kind][0])


@pytest.mark.parametrize("kind", NEEDS)
def test_a_missing_library_names_its_package_and_is_no_bad_sample(pipelines, tmp_path, kind):
    (name, *_), _, purpose = NEEDS[kind]
    env = hiding(name, tmp_path)
    for workers in (0, 3):
        message = failure(pipelines[kind], "--workers", workers, env=env)
        assert f"{purpose} needs {SONAMES[name]}, which cannot be loaded" in message
        assert f"`apt install {SONAMES[name].replace('.so.', '')}`" in message
    assert summary(pipelines["jpg"], env=env)["samples"] == 4


def test_show_names_the_package_of_cairo(pipelines, tmp_path):
    sheet = tmp_path / "sheet.png"
    result = feedline(
        "show", pipelines["png"], "-o", sheet, status=1, env=hiding("cairo", tmp_path)
    )
    assert "drawing images needs libcairo" in result.stderr
    assert "`apt install libcairo2`" in result.stderr and not sheet.exists()


def test_a_hint_about_a_compressed_file_loads_no_library_if_its_name_says_enough(tmp_path):
    path = tmp_path / "rows.jsonl.xz"
    path.write_bytes(lzma.compress(b'{"a": 1}\n'))
    message = failure([folder(path)], env={"LD_DEBUG": "files"})
    assert "`jsonl" in message and "file=libfeedline" in message and "libarchive" not in message


@plain_build_only
def test_a_build_without_features_reads_common_formats_and_names_the_option_for_others(
    pipelines, tmp_path
):
    build = BUILD / "without-features"
    options = "-Dauto_features=disabled -Dtests=false -Dwerror=true -Doptimization=0 -Ddebug=false"
    steps = [["meson", "setup", build, ROOT, *options.split()], ["ninja", "-C", build, "feedline"]]
    for step in steps[(build / "build.ninja").exists() :]:
        result = execute(*step)
        assert result.returncode == 0, result.stdout + result.stderr

    def run(command, kind, *arguments):
        text = json.dumps(pipelines[kind], default=str)
        return execute(build / "feedline", command, "-", *arguments, text=text)

    for kind in NEED_NOTHING:
        digest = json.loads(run("run", kind, "--json", "--digest").stdout)["digest"]
        assert digest == summary(pipelines[kind])["digest"]
    for kind, (_, feature, _) in NEEDS.items():
        result = run("run", kind)
        assert result.returncode == 1 and f"meson option -D{feature}=enabled" in result.stderr
    result = run("show", "png", "-o", tmp_path / "sheet.png")
    assert result.returncode == 1 and "meson option -Dshow=enabled" in result.stderr
