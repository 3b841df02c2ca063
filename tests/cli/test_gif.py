"""GIF's LZW codes, against the pixels that were written."""

import struct

import numpy as np
from harness import arrays, failure, folder, noise

HEIGHT, WIDTH = 150, 201
PALETTE = noise(1, 256)[0]


def lzw(indexes, value_bits, clears):
    """Gives codes and their widths. Without `clears`, a full dictionary stays as it is."""
    clear = 1 << value_bits
    known, code = {}, indexes[0]

    def width():
        return min((clear + 1 + len(known)).bit_length(), 12)

    yield clear, width()
    for index in indexes[1:]:
        if (code, index) in known:
            code = known[code, index]
            continue
        yield code, width()
        if clear + 2 + len(known) < 4096:
            known[code, index] = clear + 2 + len(known)
        elif clears:
            yield clear, width()
            known.clear()
        code = index
    yield code, width()


def gif(codes, value_bits, block=255):
    bits = "".join(f"{code:0{width}b}"[::-1] for code, width in codes)
    data = int(bits[::-1], 2).to_bytes((len(bits) + 7) // 8, "little")
    blocks = [data[at : at + block] for at in range(0, len(data), block)]
    screen = b"GIF89a" + struct.pack("<HHBBB", WIDTH, HEIGHT, 0x87, 0, 0) + PALETTE.tobytes()
    frame = b"," + struct.pack("<HHHHBB", 0, 0, WIDTH, HEIGHT, 0, value_bits)
    return screen + frame + b"".join(bytes([len(each)]) + each for each in blocks) + b"\0;"


def picture(value_bits, run):
    indexes = noise(HEIGHT, WIDTH, 1, seed=run).ravel() % np.uint16(1 << value_bits)
    return np.repeat(indexes[: indexes.size // run + 1], run)[: indexes.size].tolist()


def test_every_code_size_and_length_of_string(tmp_path):
    kinds = [
        (2, 1, False),
        (3, 1, True),
        (5, 3, False),
        (8, 1, True),
        (8, 70, True),
        (2, 40000, True),
    ]
    for number, (value_bits, run, clears) in enumerate(kinds):
        codes = lzw(picture(value_bits, run), value_bits, clears)
        (tmp_path / f"{number}.gif").write_bytes(gif(codes, value_bits, block=255 - 50 * number))
    decoded = arrays([folder(tmp_path, extensions=["gif"]), "decode_image", {"batch": {"size": 1}}])
    for (value_bits, run, _), (got,) in zip(kinds, decoded, strict=True):
        assert np.array_equal(got.reshape(-1, 3), PALETTE[picture(value_bits, run)])


def test_codes_that_stop_early_or_mean_nothing_are_damage(tmp_path):
    codes = list(lzw(picture(8, 70), 8, True))
    for damaged in [
        codes[:-9],
        [codes[0], (300, 9), *codes[1:]],
        [*codes[:9], (257, 9), *codes[9:]],
    ]:
        (tmp_path / "a.gif").write_bytes(gif(damaged, 8))
        assert "the GIF is damaged" in failure(
            [folder(tmp_path, extensions=["gif"]), "decode_image"]
        )
