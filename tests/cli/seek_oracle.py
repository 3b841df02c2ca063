"""The seek index as docs/seek.md gives it, found bit by bit with none of Feedline's code."""

import struct


def read_header(file):
    """Gives the segments by their markers, and where the scan starts."""
    segments, at = {}, 2
    while 0xDA not in segments:
        end = at + 2 + int.from_bytes(file[at + 2 : at + 4], "big")
        segments[file[at + 1]] = segments.get(file[at + 1], b"") + file[at + 4 : end]
        at = end
    return segments, at


def read_tables(data):
    tables = {}
    while data:
        codes, code, symbols = tables.setdefault(data[0], {}), 0, iter(data[17:])
        for length, count in enumerate(data[1:17], 1):
            codes.update({(length, code + i): next(symbols) for i in range(count)})
            code = 2 * (code + count)
        data = data[17 + len(codes) :]
    return tables


class Bits:
    def __init__(self, file, start):
        self.file, self.position = file, 8 * start

    def take(self, count):
        value = 0
        for _ in range(count):
            byte = self.file[self.position // 8]
            value = 2 * value + (byte >> 7 - self.position % 8 & 1)
            self.position += 9 if self.position % 8 == 7 and byte == 0xFF else 1
        return value

    def symbol(self, codes):
        length = code = 0
        while (length, code) not in codes:
            length, code = length + 1, 2 * code + self.take(1)
        return codes[length, code]

    def block(self, dc_codes, ac_codes):
        """Gives the change of its DC."""
        size = self.symbol(dc_codes)
        change, last = self.take(size), 0
        while last < 63 and (symbol := self.symbol(ac_codes)):
            self.take(symbol & 15)
            last += symbol // 16 + 1
        return change if 2 * change >= 2**size else change + 1 - 2**size


def index_of(file, spacing):
    segments, start = read_header(file)
    tables, scan = read_tables(segments[0xC4]), segments[0xDA]
    height, width, count, _, sampling = struct.unpack_from(">xHHBBB", segments[0xC0])
    across, down = divmod(sampling, 16) if count == 3 else (1, 1)
    interval = int.from_bytes(segments.get(0xDD, b""), "big")
    columns, rows = -(-width // (8 * across)), -(-height // (8 * down))

    bits, dc, points = Bits(file, start), [0, 0, 0], []
    for mcu in range(rows * columns):
        if interval and mcu and mcu % interval == 0:
            bits.take(-bits.position % 8)
            bits.position, dc = bits.position + 16, [0, 0, 0]
        if mcu % columns % spacing == 0:
            points.append(bits.position + sum(dc[i] % 4096 << 28 + 12 * i for i in range(3)))
        for component in [0] * across * down + [1, 2][: count - 1]:
            dc_table, ac_table = divmod(scan[2 + 2 * component], 16)
            dc[component] += bits.block(tables[dc_table], tables[16 + ac_table])
    bits.take(-bits.position % 8)
    return struct.pack(f"<H{len(points) + 1}Q", spacing, *points, bits.position)
