"""Writing and reading foreign formats, with their own libraries wherever Debian has them."""

import base64
import io
import json
import struct
import tarfile

import crc32c
import msgpack
import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory


def dumped(value):
    """As `feedline dump` prints it."""
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return [dumped(item) for item in value] if isinstance(value, list) else value


def write_tar(path, members, mode="w", **options):
    with tarfile.open(path, mode, **options) as tar:
        for name, content in members:
            info = name if isinstance(name, tarfile.TarInfo) else tarfile.TarInfo(name)
            info.size = len(content)
            tar.addfile(info, io.BytesIO(content))
    return path


def define_messages(messages):
    """Each field is its name, type and whether it repeats, in the order of their numbers."""
    field_type = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="oracle.proto")
    for name, fields in messages.items():
        message = file.message_type.add(name=name)
        for number, (field, kind, repeats) in enumerate(fields, 1):
            added = message.field.add(name=field, number=number, label=3 if repeats else 1)
            if kind in messages:
                added.type, added.type_name = field_type.TYPE_MESSAGE, kind
            else:
                added.type = getattr(field_type, f"TYPE_{kind.upper()}")
                added.options.packed = repeats and kind != "bytes"
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    factory = message_factory.MessageFactory(pool)
    return [factory.GetPrototype(pool.FindMessageTypeByName(name)) for name in messages]


Example, Datum, *_ = define_messages(
    {
        "Example": [("features", "Features", False)],
        "Datum": [
            *[(name, "int32", False) for name in ("channels", "height", "width")],
            ("data", "bytes", False),
            ("label", "int32", False),
            ("float_data", "float", True),
            ("encoded", "bool", False),
        ],
        "Features": [("entries", "Entry", True)],
        "Entry": [("key", "string", False), ("value", "Feature", False)],
        "Feature": [("bytes", "Bytes", False), ("float", "Floats", False), ("int", "Ints", False)],
        "Bytes": [("items", "bytes", True)],
        "Floats": [("items", "float", True)],
        "Ints": [("items", "int64", True)],
    }
)


def example(**features):
    message = Example()
    for name, value in features.items():
        items = value if isinstance(value, list) else [value]
        entry = message.features.entries.add(key=name)
        if items:
            getattr(entry.value, type(items[0]).__name__).items.extend(items)
    return message.SerializeToString()


def with_checksum(data):
    crc = crc32c.crc32c(data)
    return data + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def frame(payload):
    return with_checksum(struct.pack("<Q", len(payload))) + with_checksum(payload)


def read_examples(data):
    while data:
        (size,) = struct.unpack_from("<Q", data)
        entries = Example.FromString(data[12 : 12 + size]).features.entries
        yield {
            e.key: [*e.value.bytes.items, *e.value.float.items, *e.value.int.items] for e in entries
        }
        data = data[16 + size :]


def split_records(data, count, order="<"):
    for _ in range(count):
        (size,) = struct.unpack_from(order + "Q", data)
        yield data[8 : 8 + size]
        data = data[8 + size :]


def unpack_integers(data):
    (count,) = struct.unpack_from(">I", data)
    stream = io.BytesIO(data[4 + (count + 3) // 4 :])
    widths = [1 << (data[4 + i // 4] >> (6 - i % 4 * 2) & 3) for i in range(count)]
    return [int.from_bytes(stream.read(width), "little", signed=True) for width in widths]


def read_mindrecord(path):
    """It takes files of one row group."""
    data = path.read_bytes()
    header = json.loads(next(split_records(data, 1)))
    pages = {page["page_type"]: page for page in header["page"]}
    schema, count = header["schema"][0], pages["BLOB_DATA"]["end_row_id"]
    raws, blobs = (
        split_records(
            data[header["header_size"] + pages[kind]["page_id"] * header["page_size"] :], count
        )
        for kind in ("RAW_DATA", "BLOB_DATA")
    )
    for raw, blob in zip(raws, blobs, strict=True):
        row, names = msgpack.unpackb(raw), schema["blob_fields"]
        for name, stored in zip(names, split_records(blob, len(names), ">"), strict=True):
            field = schema["schema"][name]
            if field["type"] == "bytes":
                row[name] = stored
            elif header["version"] == "3.0" and "int" in field["type"]:
                row[name] = np.reshape(unpack_integers(stored), field["shape"]).tolist()
            else:
                row[name] = np.frombuffer(stored, field["type"]).reshape(field["shape"]).tolist()
        yield row


def write_mindrecord(path, groups, siblings=None):
    """Each group is rows of a label and a list of int64. Two groups share each raw page."""
    pages, contents, start = [], [], 0

    def add_page(kind, number, first=0, end=0):
        pages.append(
            {"page_id": len(pages), "page_type": kind, "page_type_id": number, "page_size": 0}
            | {"start_row_id": first, "end_row_id": end, "row_group_ids": []}
        )
        contents.append(b"")
        return len(pages) - 1

    def append(page, record):
        contents[page] += struct.pack("<Q", len(record)) + record
        pages[page]["page_size"] = len(contents[page])

    for number, group in enumerate(groups):
        blobs = add_page("BLOB_DATA", number, start, start := start + len(group))
        if number % 2 == 0:
            raws = add_page("RAW_DATA", number // 2)
        pages[raws]["row_group_ids"].append({"id": number, "offset": len(contents[raws])})
        for label, ids in group:
            append(raws, msgpack.packb({"label": label}))
            widths = b"\xff" * ((len(ids) + 3) // 4)
            append(blobs, struct.pack(">I", len(ids)) + widths + np.array(ids, "<i8").tobytes())
    fields = {"ids": {"type": "int64", "shape": [-1]}, "label": {"type": "int32"}}
    header = json.dumps(
        {"header_size": 2048, "page_size": 256, "version": "3.0", "page": pages or None}
        | {"schema": [{"schema": fields, "blob_fields": ["ids"]}]}
        | {"shard_addresses": siblings or [path.name]}
    ).encode()
    body = b"".join(page.ljust(256, b"\0") for page in contents[:-1]) + b"".join(contents[-1:])
    path.write_bytes((struct.pack("<Q", len(header)) + header).ljust(2048, b"\0") + body)
    return path
