"""Sequential JPEGs that are written from their coefficients, as no common encoder would."""

import itertools
import struct

import numpy as np

JFIF = (0xE0, b"JFIF\0\1\1\0\0\1\0\1\0\0")
END_OF_BLOCK, SIXTEEN_ZEROS = 0, 0xF0
DC_SYMBOLS = list(range(12))
AC_SYMBOLS = [END_OF_BLOCK, SIXTEEN_ZEROS, *(16 * r + s for r in range(16) for s in range(1, 11))]


def segment(marker, body):
    return struct.pack(">BBH", 0xFF, marker, len(body) + 2) + bytes(body)


def adobe(transform):
    return 0xEE, b"Adobe\0\x64\0\0\0\0" + bytes([transform])


def exif(orientation, thumbnail):
    entry = struct.pack(">HHHIHHI", 1, 0x112, 3, 1, orientation, 0, 0)
    return 0xE1, b"Exif\0\0MM\0*\0\0\0\x08" + entry + thumbnail


def huffman(rng, symbols):
    """Any symbol may get any length. Gives the table as stored, and each symbol's bits."""
    lengths, room = [], 2**16 - 1 - len(symbols)
    for wanted in rng.integers(1, 17, len(symbols)):
        lengths.append(next(n for n in range(wanted, 17) if 2 ** (16 - n) - 1 <= room))
        room -= 2 ** (16 - lengths[-1]) - 1
    order, codes, code = rng.permutation(symbols).tolist(), {}, 0
    for symbol, length in zip(order, sorted(lengths), strict=True):
        codes[symbol] = f"{code:016b}"[:length]
        code += 2 ** (16 - length)
    return [*(lengths.count(length) for length in range(1, 17)), *order], codes


def coefficients(rng, steps, energy):
    """Their root sum of squares is up to `energy`. Equal sizes make the largest sums."""
    sizes = rng.choice([-1, 1], 64) * (rng.random(64) if rng.integers(2) else 1.0)
    sizes[rng.permutation(64)[rng.choice([1, 2, 4, 20, 64]) :]] = 0
    sizes *= energy * rng.choice([0.02, 0.3, 1]) / np.linalg.norm(sizes)
    return np.clip(sizes / np.maximum(steps, 1), -1023, 1023).astype(int).tolist()


def coded(codes, run, value):
    size = abs(value).bit_length()
    return codes[16 * run + size] + (f"{(value - (value < 0)) % 2**size:0{size}b}" if size else "")


def block_bits(block, predictor, dc, ac):
    bits, run = coded(dc, 0, block[0] - predictor), 0
    for value in block[1:]:
        if value:
            bits += ac[SIXTEEN_ZEROS] * (run // 16) + coded(ac, run % 16, value)
        run = 0 if value else run + 1
    return bits + (ac[SIXTEEN_ZEROS] * (run // 16) if run % 16 == 0 else ac[END_OF_BLOCK])


def stuffed(bits, padding):
    bits += padding * (-len(bits) % 8)
    return int(bits, 2).to_bytes(len(bits) // 8, "big").replace(b"\xff", b"\xff\0")


def write(
    seed,
    size=(43, 21),
    sampling=(2, 2),
    ids=(1, 2, 3),
    steps=(1, 20),
    energy=1999,
    markers=(JFIF,),
    restarts=(),
    tables=(0, 1),
    padding="1",
    fill=b"",
):
    """The last of `restarts` holds. `fill` comes before each marker in and after the scan."""
    rng = np.random.default_rng(seed)
    quantisers = rng.integers(*steps, (len(ids), 64), endpoint=True)
    dc, ac = ({t: huffman(rng, symbols) for t in tables} for symbols in (DC_SYMBOLS, AC_SYMBOLS))
    chosen = rng.choice(tables, (len(ids), 2)).tolist()
    wide = steps[1] > 255
    frame = [*struct.pack(">BHHB", 8, size[1], size[0], len(ids))]
    scan = [len(ids)]
    parts = [*markers, *((0xDD, struct.pack(">H", interval)) for interval in restarts)]
    for i, name in enumerate(ids):
        frame += [name, 0x11 if i else 16 * sampling[0] + sampling[1], 3 - i]
        scan += [name, 16 * chosen[i][0] + chosen[i][1]]
        stored = quantisers[i].astype(">u2" if wide else "u1").tobytes()
        parts.append((0xDB, [16 * wide + 3 - i, *stored]))
    parts += [(0xC4, [t, *dc[t][0], 16 + t, *ac[t][0]]) for t in tables]
    parts += [(0xC1 if wide or max(tables) > 1 else 0xC0, frame), (0xDA, [*scan, 0, 63, 0])]
    file = b"\xff\xd8" + b"".join(itertools.starmap(segment, parts))

    across, down = sampling if len(ids) > 1 else (1, 1)
    count = -(-size[0] // (8 * across)) * -(-size[1] // (8 * down))
    interval = restarts[-1] if restarts and restarts[-1] else count
    for number, first in enumerate(range(0, count, interval)):
        bits, predictors = "", [0, 0, 0]
        for i in min(interval, count - first) * [*[0] * across * down, *range(1, len(ids))]:
            block = coefficients(rng, quantisers[i], energy)
            bits += block_bits(block, predictors[i], dc[chosen[i][0]][1], ac[chosen[i][1]][1])
            predictors[i] = block[0]
        marker = 0xD0 + number % 8 if first + interval < count else 0xD9
        file += stuffed(bits, padding) + fill + bytes([0xFF, marker])
    return file
