"""The memory that the process really takes, and the defaults of a rank that has little."""

import os

import numpy as np
import pytest
from harness import feedline, idx, plain_build_only, shards, summary
from PIL import Image

MIB = 1 << 20


def peak_bytes(pipeline, *arguments):
    return summary(pipeline, *arguments)["peak_resident_bytes"]


def photos(folder, *runs):
    """Links to one file for each run of (count, side)."""
    (folder / "photos").mkdir()
    for run, (count, side) in enumerate(runs):
        Image.new("RGB", (side, side)).save(folder / f"{run}.jpg")
        for number in range(count):
            os.link(folder / f"{run}.jpg", folder / f"photos/{run}-{number}.jpg")
    return f"image_folder: {{path: {folder / 'photos'}}}, decode_image"


@plain_build_only
def test_photos_after_thumbnails_stay_near_the_budget(tmp_path):
    source = photos(tmp_path, (2000, 8), (200, 1500))  # 6.4 MiB each
    assert peak_bytes(f"[{source}]", "--memory", "16M", "--workers", 2) < 120 * MIB


@plain_build_only
def test_many_workers_on_large_photos_stay_near_the_budget(tmp_path):
    source = photos(tmp_path, (32, 3000))  # 26 MiB each
    pipeline = f"[{source}, color_jitter: {{contrast: 0.4}}, resize: {{size: 8}}]"
    assert peak_bytes(pipeline, "--memory", "64M", "--workers", 16) < 220 * MIB


@plain_build_only
@pytest.mark.parametrize("workers", [1, 32])  # the chunks of one worker; the threads of a scan
def test_long_rows_after_short_ones_are_not_held_together(tmp_path, workers):
    with (tmp_path / "a.csv").open("w") as file:
        file.write("id,text\n" + "1,short\n" * 5000)
        file.writelines(["2," + "x" * 5 * MIB + "\n"] * 32)
    pipeline = f"[csv: {{path: {tmp_path / 'a.csv'}, columns: [id]}}, batch: {{size: 1000}}]"
    result = summary(pipeline, "--memory", "16M", "--workers", workers)
    assert result["samples"] == 5032 and result["peak_resident_bytes"] < 120 * MIB


@plain_build_only
def test_a_shuffle_buffer_takes_little_beside_its_samples():
    pipeline = "[range: {{count: 6e5}}, shuffle_buffer: {{size: {}}}, batch: {{size: 256}}]"
    empty, full = (peak_bytes(pipeline.format(size), "--workers", 0) for size in (1, 300_000))
    assert (full - empty) / 300_000 < 220


def test_default_sizes_fit_a_ranks_share_of_the_memory(tmp_path):
    """So many ranks share the host that each has at most 16 MiB."""
    ranks = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE") // (16 * MIB) + 1
    crowded = {"LOCAL_WORLD_SIZE": str(ranks)}
    feedline("pack", [idx(tmp_path, np.zeros((100, 256, 256), np.uint8))], tmp_path / "packed")
    pipeline = [shards(tmp_path / "packed"), {"cache": {"device": "host"}}]
    little, plenty = summary(pipeline, env=crowded), summary(pipeline)
    assert little["digest"] == plenty["digest"]
    cached = [run["operators"][1]["counters"]["bytes"] for run in (little, plenty)]
    assert 2 * MIB < cached[0] <= 4 * MIB < cached[1]
