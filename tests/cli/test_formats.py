"""BMP, GIF, TIFF and PNM, against Pillow or against the pixels that were written."""

import functools
import io
import struct
from pathlib import Path

import numpy as np
import pytest
import tifffile
from harness import (
    arrays,
    assert_fusion_changes_nothing,
    difference,
    failure,
    feedline,
    folder,
    noise,
    summary,
    values,
)
from PIL import Image

HEIGHT, WIDTH = 21, 35
RGB, RGBA = noise(HEIGHT, WIDTH), noise(HEIGHT, WIDTH, 4)
DEEP = np.random.default_rng(0).integers(0, 65536, (HEIGHT, WIDTH, 4), dtype=np.uint16)
COLOURS = noise(1, 256, 4, seed=1).tobytes()


def saved(kind, mode, **options):
    file = io.BytesIO()
    source = Image.frombytes(mode, (WIDTH, HEIGHT), RGBA.tobytes())
    if mode == "P":
        source.putpalette(COLOURS[:768])
    source.save(file, kind, **options)
    return file.getvalue()


def tiff(pixels, photometric="rgb", **options):
    file = io.BytesIO()
    if options.get("planarconfig") == "separate":
        pixels = np.moveaxis(pixels, 2, 0)
    tifffile.imwrite(file, pixels, photometric=photometric, metadata=None, **options)
    return file.getvalue()


def retagged(file, **tags):
    file = io.BytesIO(file)
    with tifffile.TiffFile(file) as opened:
        for name, value in tags.items():
            opened.pages[0].tags[name].overwrite(value)
    return file.getvalue()


def bmp(bits, *, data=None, size=(WIDTH, HEIGHT), compression=0, masks=(), header_size=40):
    if data is None:
        data = noise(abs(size[1]), (size[0] * bits + 31) // 32, 4).tobytes()
    if header_size == 12:
        header = struct.pack("<IHHHH", 12, *size, 1, bits)
    else:
        header = struct.pack("<IiiHHI20x", header_size, *size, 1, bits, compression)
        header = (header + struct.pack(f"<{len(masks)}I", *masks)).ljust(header_size, b"\0")
    if bits <= 8:
        header += COLOURS[: (3 if header_size == 12 else 4) << bits]
    start = 14 + len(header)
    return b"BM" + struct.pack("<III", start + len(data), 0, start) + header + data


def inset_gif(**options):
    """The frame lies at 3, 2 of a larger screen."""
    file = saved("GIF", "P", **options)
    frame = struct.pack("<HH", WIDTH, HEIGHT)
    file = file.replace(b",\0\0\0\0" + frame, b",\3\0\2\0" + frame)
    return file[:6] + struct.pack("<HH", WIDTH + 9, HEIGHT + 4) + file[10:]


def pnm(kind, pixels, white):
    header = f"P{kind} # a comment\n{WIDTH}\t{HEIGHT}\n#\n" + (f"{white}\n" if kind > 1 else "")
    if kind < 4:
        return (header + (" " if kind > 1 else "").join(map(str, pixels.ravel())) + "\n").encode()
    return header.encode() + pixels.astype(">u2" if white > 255 else "u1").tobytes()


@functools.cache
def files():
    made = {f"{mode}.bmp": saved("BMP", mode) for mode in ["1", "L", "P", "RGB", "RGBA"]}
    made |= {f"{bits}-bit.bmp": bmp(bits) for bits in [1, 4, 16, 32]}
    made |= {f"{mode}.pnm": saved("PPM", mode) for mode in ["1", "L", "RGB"]}
    for mode in ["1", "L", "LA", "P", "RGB", "RGBA", "CMYK"]:
        made[f"{mode}.tif"] = saved("TIFF", mode)
    for method in ["tiff_lzw", "tiff_adobe_deflate", "packbits", "jpeg"]:
        made[f"{method}.tif"] = saved("TIFF", "RGB", compression=method, strip_size=800)
    for method in ["tiff_ccitt", "group3", "group4"]:
        made[f"{method}.tif"] = saved("TIFF", "1", compression=method)
    later = {"save_all": True, "append_images": [Image.fromarray(RGB)]}
    runs = b"\5\x12\0\4\1\2\3\4\0\0" + b"\0\x08" + bytes(range(8)) + b"\1\7\0\0\0\1"
    return made | {
        "top-down.bmp": bmp(24, size=(WIDTH, -HEIGHT)),
        "os2.bmp": bmp(8, header_size=12),
        "565.bmp": bmp(16, compression=3, masks=(0xF800, 0x7E0, 0x1F)),
        "v5.bmp": bmp(
            32, compression=3, masks=(0xFF, 0xFF00, 0xFF0000, 255 << 24), header_size=124
        ),
        "runs.bmp": bmp(8, data=runs, size=(9, 2), compression=1),
        "runs4.bmp": bmp(4, data=b"\5\x12\0\4\x34\x56\0\0\x09\x78\0\1", size=(9, 2), compression=2),
        "plain.gif": saved("GIF", "P", interlace=False),
        "interlaced.gif": saved("GIF", "P", interlace=True, comment=b"words"),
        "grey.gif": saved("GIF", "L"),
        "animated.gif": saved("GIF", "P", **later),
        "inset.gif": inset_gif(),
        "inset-transparent.gif": inset_gif(transparency=5),
        "no-trailer.gif": saved("GIF", "P")[:-1],
        "text-1.pnm": pnm(1, RGB[..., 0] // 128, 1),
        "text-2.pnm": pnm(2, RGB[..., 0] % 11, 10),
        "text-3.pnm": pnm(3, RGB, 255),
        "to-100.pnm": pnm(6, RGB % 101, 100),
        "pages.tif": saved("TIFF", "RGB", **later),
        "ycbcr.tif": saved("TIFF", "YCbCr", compression="tiff_lzw"),
        "ycbcr-jpeg.tif": saved("TIFF", "YCbCr", compression="jpeg"),
        "tiles.tif": tiff(RGB, tile=(16, 16), compression="zlib", predictor=True),
        "planes.tif": tiff(RGB, planarconfig="separate", rowsperstrip=4, byteorder=">"),
        "tiled-planes.tif": tiff(RGB, planarconfig="separate", tile=(16, 16), compression="zlib"),
        "big.tif": tiff(RGB, bigtiff=True),
        "negative.tif": tiff(RGB[..., 0], "miniswhite"),
        "premultiplied.tif": tiff(RGBA, extrasamples=["assocalpha"]),
        "4-bit.tif": retagged(tiff(RGB[..., 0], "minisblack"), BitsPerSample=4, ImageWidth=70),
    }


def source(directory, contents):
    """Names that keep the order, and say nothing of the format."""
    directory.mkdir(exist_ok=True)
    for number, content in enumerate(contents):
        (directory / f"{number:06}.jpg").write_bytes(content)
    return folder(directory)


def decoded(directory, contents, **params):
    images = arrays([source(directory, contents), {"decode_image": params}])
    assert len(images) == len(contents)
    return images


def pillows(file, mode="RGB"):
    return np.atleast_3d(Image.open(io.BytesIO(file)).convert("RGB").convert(mode))


@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_every_variant_equals_pillow(tmp_path, mode):
    images = decoded(tmp_path, files().values(), channels=len(mode), pages="first")
    wrong = [
        name
        for (name, file), image in zip(files().items(), images, strict=True)
        if not np.array_equal(image, pillows(file, mode))
    ]
    assert wrong == []


@pytest.mark.parametrize("params", [{"dtype": "uint8"}, {"channels": 1, "dtype": "uint16"}])
def test_a_region_equals_the_crop_of_a_whole_decode(tmp_path, params):
    contents = [*files().values(), *(file for file, _ in deep_files())]
    pipeline = [source(tmp_path, contents), {"decode_image": {"pages": "first", **params}}]
    pipeline += [{"random_resized_crop": {"size": 12}}]
    assert_fusion_changes_nothing(pipeline, epochs=10)


def deep_files():
    """Each with the RGB that it holds, from 0 to 65535."""
    rgb, grey = DEEP[..., :3], DEEP[..., :1].repeat(3, 2)
    light = 1 - DEEP / 65535
    twelve = np.unpackbits((grey[..., :1] >> 4).astype(">u2").view(np.uint8), axis=2)[..., 4:]
    packed = tiff(np.packbits(twelve.reshape(HEIGHT, -1), axis=1), "minisblack")
    ten = (rgb >> 6).astype("<u4")
    words, masks = (
        (ten[..., 0] << 20 | ten[..., 1] << 10 | ten[..., 2])[::-1],
        [1023 << 20, 1023 << 10, 1023],
    )
    return [
        (tiff(grey[..., 0], "minisblack"), grey),
        (tiff(grey[..., 0], "miniswhite", byteorder=">"), 65535 - grey),
        (tiff(DEEP, extrasamples=["unassalpha"], compression="zlib", predictor=True), rgb),
        (tiff(rgb, planarconfig="separate", tile=(16, 16), byteorder=">"), rgb),
        (tiff(DEEP, "separated"), np.rint(light[..., :3] * light[..., 3:] * 65535)),
        (retagged(packed, BitsPerSample=12, ImageWidth=WIDTH), np.rint((grey >> 4) / 4095 * 65535)),
        (pnm(5, grey[..., 0], 65535), grey),
        (pnm(6, rgb, 65535), rgb),
        (pnm(2, grey[..., 0] >> 6, 1023), np.rint((grey >> 6) / 1023 * 65535)),
        (bmp(32, data=words.tobytes(), compression=3, masks=masks), ten * 65535 // 1023),
    ]


def test_depth_is_kept_or_scaled_and_counted(tmp_path):
    contents, wanted = zip(*deep_files(), strict=True)
    assert difference(decoded(tmp_path, contents, dtype="uint16"), wanted) == 0
    assert difference(decoded(tmp_path, contents, dtype="uint8"), np.array(wanted) // 256) == 0
    pipeline = [folder(tmp_path), {"decode_image": {"dtype": "uint8"}}]
    counters = summary(pipeline)["operators"][1]["counters"]
    assert counters["images whose depth was cut to 8 bits"] == len(contents)


@pytest.mark.parametrize("options", [{}, {"bigtiff": True, "tile": (16, 16)}])
def test_a_tiff_is_turned_upright(tmp_path, options):
    contents = [tiff(RGB, extratags=[(274, "H", 1, n, True)], **options) for n in range(1, 10)]
    across = RGB.swapaxes(0, 1)
    wanted = [RGB, RGB[:, ::-1], RGB[::-1, ::-1], RGB[::-1]]
    wanted += [across, across[:, ::-1], across[::-1, ::-1], across[::-1], RGB]
    assert all(map(np.array_equal, decoded(tmp_path, contents), wanted))
    assert difference(decoded(tmp_path, contents, exif=False), [RGB] * 9) == 0


def test_what_bmp_runs_pass_over_has_the_first_colour(tmp_path):
    runs = b"\1\5" + b"\0\2\1\1" + b"\x09\6" + b"\0\1"
    (image,) = decoded(tmp_path, [bmp(8, data=runs, size=(4, 3), compression=1)])
    palette = np.frombuffer(COLOURS, np.uint8).reshape(-1, 4)[:, 2::-1]
    assert difference(image, palette[[[0, 0, 0, 0], [0, 0, 6, 6], [5, 0, 0, 0]]]) == 0


def test_a_pnm_may_be_written_as_on_windows_or_without_a_last_line_end(tmp_path):
    contents = [b"P5\r\n2 1\r\n255\r\n\n\xff", b"P2\r\n2 1\r\n255\r\n10 255", b"P5 2 1 255\r\n\xff"]
    assert np.ravel(decoded(tmp_path, contents, channels=1)).tolist() == [10, 255] * 3


REFUSED = {
    "32-bit floating-point": lambda: tiff(RGB.astype(np.float32)),
    "16-bit signed": lambda: tiff(RGB.astype(np.int16)),
    "32-bit unsigned": lambda: tiff(RGB.astype(np.uint32)),
    "more than 256 colours": lambda: tiff(
        RGB[..., 0].astype(np.uint16), "palette", colormap=np.zeros((3, 65536), np.uint16)
    ),
    "Lab colour": lambda: tiff(RGB, "cielab"),
    "4 bands": lambda: tiff(RGBA, "minisblack", planarconfig="contig"),
    "Old-style JPEG": lambda: retagged(tiff(RGB), Compression=6),
    "a tile of the TIFF": lambda: retagged(files()["tiles.tif"], TileWidth=1 << 24),
    "wraps a JPEG": lambda: bmp(24, compression=4),
    "colour mask": lambda: bmp(16, compression=3, masks=(5, 2, 8)),
    "above the highest": lambda: b"P5 1 1 9\n\x10",
    "floating-point PFM": lambda: b"Pf\n1 1\n-1\n\0\0\0\0",
    "60000 x 60001": lambda: (
        files()["plain.gif"][:6] + b"\x60\xea\x61\xea" + files()["plain.gif"][10:]
    ),
    "60000 x 60002": lambda: bmp(8, data=b"\0\1", size=(60000, 60002), compression=1),
    "60000 x 60003": lambda: b"P6 60000 60003 255\n",
    "60000 x 60004": lambda: retagged(files()["jpeg.tif"], ImageWidth=60000, ImageLength=60004),
}


@pytest.mark.parametrize("words", REFUSED)
def test_what_cannot_be_read_is_refused_by_name(tmp_path, words):
    assert words in failure([source(tmp_path, [REFUSED[words]()]), "decode_image"])


def survivors(directory, contents, *more):
    """The images that are not skipped, by their number."""
    decode = {"decode_image": {"on_error": "skip", "max_pixels": 10000, "pages": "first"}}
    pipeline = [source(directory, contents), decode, *more]
    numbers = [int(Path(path).stem) for path in values(pipeline, "path")]
    return dict(zip(numbers, arrays(pipeline), strict=True))


def test_a_cut_file_is_a_bad_sample_wherever_the_crop_falls(tmp_path):
    whole, crop = list(files().values()), {"center_crop": {"size": 1}}
    cuts = [
        (number, size)
        for number, file in enumerate(whole)
        for size in [*range(9, len(file), len(file) // 12), *range(len(file) - 6, len(file))]
    ]
    contents = [whole[number][:size] for number, size in cuts]
    wanted = survivors(tmp_path / "whole", whole)
    kept = survivors(tmp_path / "cut", contents)
    assert kept.keys() == survivors(tmp_path / "cut", contents, crop).keys()
    assert 0 < len(kept) < len(cuts) / 4
    for index, image in kept.items():  # these lost only padding, an end marker or a later page
        assert np.array_equal(image, wanted[cuts[index][0]]), list(files())[cuts[index][0]]


def test_damage_gives_the_same_every_time_and_prints_nothing(tmp_path):
    random, contents = np.random.default_rng(0), []
    for file in [*files().values(), *(file for file, _ in deep_files())]:
        for reach in [40, 200, -200, len(file)] * 8:
            damaged = bytearray(file)
            damaged[int(random.random() * reach) % len(file)] ^= int(random.integers(1, 256))
            contents.append(damaged)
    keep = {"channels": 3, "dtype": "uint8", "pages": "first"}
    decode = {"decode_image": {"on_error": "skip", "max_pixels": 10000, **keep}}
    pipeline = [source(tmp_path, contents), decode]
    inline, threads = (summary(pipeline, "--workers", count) for count in (0, 3))
    assert inline["digest"] == threads["digest"] and 0 < inline["skipped"] < len(contents)
    printed = feedline("run", pipeline, "--json").stderr.splitlines()
    assert [line for line in printed if not line.startswith("feedline: ")] == []
