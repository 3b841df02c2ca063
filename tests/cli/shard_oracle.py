"""The shard format as docs/shards.md gives it, read and written with none of Feedline's code.

A value is a NumPy array. Strings are `bytes` in arrays of objects, and a bfloat16 is a float32.
"""

import base64
import json
import struct

import lmdb
import numpy as np
import xxhash

ROW = struct.Struct("<QQ16sQQII")
NUMBERS, TEXT, PAYLOAD = range(3)
STRINGS = ("bytes", "text")
DTYPES = ("uint8", "int8", "uint16", "int16", "int32", "int64")
DTYPES += ("float16", "bfloat16", "float32", "float64", *STRINGS)


def hash64(data, seed=0):
    return xxhash.xxh3_64_intdigest(bytes(data), seed % 2**64)


def column(name, dtype, shape=(), classes=0, **more):
    content = not classes and name not in ("label", "path") and "optional" not in more
    known = {"name": name, "dtype": dtype, "shape": list(shape), "classes": classes}
    return {**known, "content": content, **more}


def part_of(column):
    if column["shape"] or column["dtype"] == "bytes" or column.get("optional"):
        return PAYLOAD
    return TEXT if column["dtype"] == "text" else NUMBERS


def alignment_of(dtype):
    return 1 if dtype in STRINGS else 2 if dtype == "bfloat16" else np.dtype(dtype).itemsize


def padded(data, alignment):
    return data + bytes(-len(data) % alignment)


def elements_of(value, dtype):
    if dtype in STRINGS:
        return b"".join(struct.pack("<I", len(each)) + each + b"\0" for each in value.flat)
    if dtype == "bfloat16":
        return (value.astype("<f4").reshape(-1).view("<u4") >> 16).astype("<u2").tobytes()
    return value.astype(dtype).tobytes()


def encode(columns, record):
    """Gives a record's three parts and its content hash."""
    parts, content = [b"", b"", b""], bytes(16)
    for each in columns:
        value, part = record[each["name"]], part_of(each)
        varying = [n for n, given in zip(value.shape, each["shape"], strict=True) if given is None]
        elements = elements_of(value, each["dtype"])
        start = parts[part] + np.array(varying, "<i8").tobytes()
        parts[part] = padded(start, alignment_of(each["dtype"])) + elements
        if each["content"]:
            seed = hash64(np.array(value.shape, "<i8").tobytes())
            content = xxhash.xxh3_128_digest(content + xxhash.xxh3_128_digest(elements, seed))
    return *parts, content


def table_of(encoded, payload_offsets):
    """Gives a shard's table and its id."""
    rows, texts = [], b""
    rows_size = len(encoded) * (ROW.size + len(padded(encoded[0][NUMBERS], 8)))
    for (numbers, text, payload, content), offset in zip(encoded, payload_offsets, strict=True):
        place = (offset, rows_size + len(texts), len(payload), len(text))
        rows.append(ROW.pack(0, hash64(payload), content, *place) + padded(numbers, 8))
        texts += text
    shard_id = hash64(b"".join(rows) + texts)
    for number, parts in enumerate(encoded):
        seed = hash64(parts[TEXT], shard_id + number) if parts[TEXT] else shard_id + number
        rows[number] = struct.pack("<Q", hash64(rows[number][8:], seed)) + rows[number][8:]
    return b"".join(rows) + texts, shard_id


def manifest_checksum(manifest):
    rest = {key: value for key, value in manifest.items() if key != "checksum"}
    text = json.dumps(rest, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return f"{hash64(text.encode()):016x}"


def read_manifest(dataset):
    return json.loads((dataset / "manifest.json").read_text("utf-8"))


def write_manifest(dataset, manifest):
    sealed = {**manifest, "checksum": manifest_checksum(manifest)}
    (dataset / "manifest.json").write_text(json.dumps(sealed))


def put(path, key, value):
    """Gives the value's place in the file."""
    value = value.ljust(1 << 16, b"\0")
    with lmdb.open(str(path), subdir=False, lock=False, sync=False) as file:
        start = path.stat().st_size
        with file.begin(write=True) as transaction:
            transaction.put(key, value)
    return path.read_bytes().index(value, start)


def write_shard(path, columns, records):
    encoded = [encode(columns, record) for record in records]
    payloads = [padded(parts[PAYLOAD], 8) for parts in encoded]
    start = put(path, b"block-00000000", b"not zero" + b"".join(payloads)) + 8
    table, shard_id = table_of(encoded, np.cumsum([start, *map(len, payloads[:-1])]).tolist())
    table_offset = put(path, b"table", table)
    return {
        "file": path.name,
        "records": len(records),
        "size": path.stat().st_size,
        "checksum": f"{hash64(path.read_bytes()):016x}",
        "id": f"{shard_id:016x}",
        "table_offset": table_offset,
        "table_size": len(table),
    }


def write(dataset, columns, records, **more):
    dataset.mkdir()
    shards = [write_shard(dataset / "shard-00000.mdb", columns, records)]
    manifest = {"format": "feedline-shards", "version": 1, "columns": columns, "shards": shards}
    write_manifest(dataset, {**manifest, **more})
    return dataset


def check_shard(path, shard, encoded):
    whole = path.read_bytes()
    assert (shard["size"], shard["checksum"]) == (len(whole), f"{hash64(whole):016x}")
    with lmdb.open(str(path), subdir=False, lock=False, readonly=True) as file:
        *blocks, (last_key, stored) = file.begin().cursor()
    assert last_key == b"table"
    assert [key for key, _ in blocks] == [b"block-%08x" % i for i in range(len(blocks))]
    payloads = b"".join(padded(parts[PAYLOAD], 8) for parts in encoded)
    assert b"".join(value for _, value in blocks).rstrip(b"\0") == payloads.rstrip(b"\0")

    row_size = ROW.size + len(padded(encoded[0][NUMBERS], 8))
    offsets = [ROW.unpack_from(stored, i * row_size)[3] for i in range(len(encoded))]
    table, shard_id = table_of(encoded, offsets)
    assert stored == table.ljust(len(stored), b"\0")
    assert whole[shard["table_offset"] :][: shard["table_size"]] == table
    assert shard["id"] == f"{shard_id:016x}"
    for parts, offset in zip(encoded, offsets, strict=True):
        assert offset % 8 == 0 and whole[offset : offset + len(parts[PAYLOAD])] == parts[PAYLOAD]


def check(dataset, columns, records):
    """Asserts that the dataset is, byte for byte, one that holds these records."""
    manifest = read_manifest(dataset)
    assert manifest["checksum"] == manifest_checksum(manifest)
    assert (manifest["format"], manifest["version"]) == ("feedline-shards", 1)
    assert manifest["columns"] == columns
    left = [encode(columns, record) for record in records]
    for shard in manifest["shards"]:
        check_shard(dataset / shard["file"], shard, left[: shard["records"]])
        left = left[shard["records"] :]
    assert not left


def generate(columns, count):
    """Records by a fixed rule, whose numbers every dtype holds exactly."""

    def value(each, index, salt):
        shape = [(index + axis) % 4 if n is None else n for axis, n in enumerate(each["shape"])]
        numbers = (np.arange(np.prod(shape, dtype=int)) * 7 + index * 13 + salt) % 127
        if each["classes"]:
            numbers %= len(each["classes"])
        elif each["dtype"] in STRINGS:
            unit = "é{}".format if each["dtype"] == "text" else "\0{}".format
            numbers = np.array([(unit(n) * (n % 3)).encode() for n in numbers], object)
        elif "float" in each["dtype"]:
            numbers = (numbers - 64) / 4
        elif each["dtype"].startswith("int"):
            numbers -= 64
        return numbers.reshape(shape)

    return [
        {each["name"]: value(each, index, salt) for salt, each in enumerate(columns)}
        for index in range(count)
    ]


def as_dumped(columns, records):
    """The records as `feedline dump` prints them."""

    def plain(value, dtype):
        if isinstance(value, list):
            return [plain(each, dtype) for each in value]
        if dtype in STRINGS:
            return (base64.b64encode(value) if dtype == "bytes" else value).decode()
        return value

    return [
        {each["name"]: plain(record[each["name"]].tolist(), each["dtype"]) for each in columns}
        | {"index": index}
        for index, record in enumerate(records)
    ]
