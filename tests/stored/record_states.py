"""Records what a release saves and how it resumes, for tests/cli/test_stored_states.py.

    FEEDLINE_BUILD=RELEASE/build PYTHONPATH=tests/cli python3 tests/stored/record_states.py FOLDER

It writes `data/`, `states.jsonl` and `tuning.json` into FOLDER. Run it once for each release.
"""

import gzip
import json
import os
import pickle
import random
import sys
import tempfile
from pathlib import Path

import lmdb
import numpy as np
from harness import feedline, idx_bytes, noise, save, summary, values
from record_oracles import example, frame, write_mindrecord, write_tar

NAMES = ["cat", "dog", "eel"]
BATCH = "batch: {size: 4}"
CSV, JSONL = "csv: {path: table.csv}", "jsonl: {path: rows.jsonl}"
FOLDER, SHARDS = "image_folder: {path: photos}", "shards: {path: packed}"
TARS = "webdataset: {path: '{0..2}.tar.gz', stream: true}"
RANGE = "range: {count: 50}"
TWELVE_INPUTS = ", ".join(f"[range: {{count: {count}}}, shuffle]" for count in range(3, 15))
ALONE, SECOND_OF_THREE = [], ["--rank", "1", "--world", "3"]

SOURCES = {
    "csv": CSV,
    "csv_compressed": "csv: {path: table.csv.gz}",
    "csv_typed": "csv: {path: table.csv, columns: [id, label], types: {id: float32}}",
    "csv_encoded_labels": f"{CSV}, encode_label",
    "jsonl": "jsonl: {path: rows.jsonl, columns: name}",
    "text": "text: {path: lines.txt}",
    "webdataset": "webdataset: {path: '{0..2}.tar.gz'}",
    "webdataset_fields": "webdataset: {path: 0.tar.gz, fields: {label: cls}}",
    "tfrecord": "tfrecord: {path: '*.tfrecord'}",
    "tfrecord_raw": "tfrecord: {path: 0.tfrecord, raw: true}",
    "mindrecord": "mindrecord: {path: rows.mindrecord}",
    "lmdb": "lmdb: {path: rows.mdb.gz}",
    "npy": "npy: {path: x.npy}",
    "cifar_binary": "cifar: {path: cifar.bin.gz}",
    "cifar_pickled": "cifar: {path: cifar_batch.gz}",
    "tokens_flat": "tokens: {path: flat.bin, dtype: uint16, length: 16}",
    "tokens_npy": "tokens: {path: tokens.npy, length: 16, map: true}",
    "tokens_megatron": "tokens: {path: megatron.bin, dtype: int32, length: 8}",
    "tokens_both_splits": "tokens: {path: splits, dtype: uint16, length: 16}",
    "tokens_alternating": "tokens: {path: alternating.bin, dtype: uint16, length: 64}",
    "idx": "idx: {images: images.idx, labels: labels.idx}",
    "image_folder": FOLDER,
    "image_folder_classes": "image_folder: {path: photos, classes: [eel, dog, cat]}",
    "image_folder_augmented": f"{FOLDER}, decode_image, random_crop: {{size: 3}}, random_flip",
    "shards": SHARDS,
}
ORDERS = {
    "unshuffled": f"{RANGE}, {BATCH}",
    "unbatched": f"{RANGE}, shuffle: {{reshuffle: false}}",
    "shuffle_files": f"{SOURCES['tfrecord']}, shuffle: {{mode: files}}, {BATCH}",
    "shuffle_infile": f"{SOURCES['tfrecord']}, shuffle: {{mode: infile}}, {BATCH}",
    "shuffle_window": f"{SHARDS}, shuffle: {{mode: window, window: 8}}, {BATCH}",
    "sample": f"{RANGE}, shuffle, sample: {{count: 30}}, {BATCH}",
    "sample_weights": f"{CSV}, sample: {{weights: weight}}, {BATCH}",
    "split": f"{RANGE}, split: {{parts: {{a: 0.7, b: 0.3}}, part: a}}, shuffle, {BATCH}",
    "split_stratified": f"{CSV}, split: {{parts: {{a: 0.7, b: 0.3}}, part: a, stratify: label}}",
    "split_grouped": f"{CSV}, split: {{parts: {{a: 0.7, b: 0.3}}, part: a, group: weight}}",
    "category_values": f"{FOLDER}, category: {{values: [cat, eel]}}, shuffle",
    "category_balance": f"{CSV}, category: {{balance: true}}, {BATCH}",
    "category_batches": f"{SHARDS}, category: {{per_class: 2, classes_per_batch: 2}}, {BATCH}",
    "dedup": f"{CSV}, dedup: {{key: weight}}, shuffle",
    "take_and_skip": f"{RANGE}, skip: {{count: 5}}, shuffle, take: {{count: 30}}, {BATCH}",
    "repeat": f"range: {{count: 9}}, shuffle, repeat: {{count: 3}}, {BATCH}",
    "cache": f"{FOLDER}, shuffle, decode_image, cache, {BATCH}",
    "zip": f"zip: {{inputs: [[npy: {{path: x.npy}}], [npy: {{path: y.npy, column: y}}]]}}, "
    f"shuffle, {BATCH}",
    "zip_of_shuffles": "zip: {inputs: [[npy: {path: x.npy}, shuffle], "
    "[npy: {path: y.npy, column: y}, shuffle]]}",
    "concat": f"concat: {{inputs: [[{RANGE}], [range: {{count: 7}}, shuffle]]}}, shuffle, {BATCH}",
    "mix": f"mix: {{weights: [3, 1], inputs: [[{RANGE}, shuffle], [range: {{count: 7}}]]}}",
    "mix_of_many": f"mix: {{count: 40, inputs: [{TWELVE_INPUTS}]}}",
    "mix_of_streams": f"mix: {{count: 30, inputs: [[{TARS}], [{TARS}, skip: {{count: 2}}]]}}",
    "concat_of_streams": f"concat: {{inputs: [[{TARS}], [{TARS}]]}}, {BATCH}",
    "shuffle_buffer": f"{RANGE}, shuffle_buffer: {{size: 8}}, {BATCH}",
    "pad_batch": f"{JSONL}, shuffle, pad_batch: {{size: 4, multiple: 4}}",
    "bucket": f"{JSONL}, shuffle, bucket: {{column: ids, boundaries: [3, 6], size: 3}}",
    "bucket_by_tokens": f"{JSONL}, bucket: {{column: ids, boundaries: [3, 6], tokens: 16}}",
    "pack_sequences": f"{JSONL}, pack_sequences: {{columns: ids, length: 16, open_rows: 3}}",
    "streamed_tars": f"{TARS}, shuffle: {{mode: files}}, shuffle_buffer: {{size: 5}}, {BATCH}",
    "streamed_tfrecords": f"tfrecord: {{path: '*.tfrecord', stream: true}}, {BATCH}",
}
ON_RANKS = {
    "partition": f"{RANGE}, shuffle, partition, {BATCH}",
    "partition_block": f"{RANGE}, partition: {{layout: block, remainder: drop}}, {BATCH}",
    "partition_pad": f"{CSV}, shuffle, partition: {{remainder: pad}}, {BATCH}",
    "partition_wrap": f"{RANGE}, shuffle, partition: {{remainder: wrap}}, {BATCH}",
    "partition_mix": f"mix: {{inputs: [[{RANGE}], [range: {{count: 7}}]]}}, partition, {BATCH}",
    "partition_bucket": f"{JSONL}, shuffle, partition, repeat, "
    "bucket: {column: ids, boundaries: [4], size: 2}, take: {count: 8}",
    "partition_streamed_tars": f"{TARS}, shuffle: {{mode: files}}, partition, repeat, "
    f"shuffle_buffer: {{size: 5}}, {BATCH}, take: {{count: 6}}",
}
TUNED = f"[{CSV}, shuffle, repeat: {{count: 15}}, delay: {{wait_us: 20000}}, {BATCH}]"


def write_tables(draw):
    rows = [f"{i},{draw.choice(NAMES)},{draw.randint(1, 12)}\n" for i in range(40)]
    Path("table.csv").write_text("id,label,weight\n" + "".join(rows))
    Path("table.csv.gz").write_bytes(gzip.compress(Path("table.csv").read_bytes(), mtime=0))
    rows = [{"ids": list(range(i, i + draw.randint(1, 9))), "name": f"n{i}"} for i in range(40)]
    Path("rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    Path("lines.txt").write_text("".join(f"line {i * i}\n" for i in range(30)))


def write_records(draw):
    for file in range(3):
        members = [
            (f"{file}-{i}.{field}", b"%d" % draw.randrange(3 if field == "cls" else 1000))
            for i in range(10 + file)
            for field in ("cls", "txt")
        ]
        write_tar(f"{file}.tar.gz", members, "w:gz")
        records = [example(n=file * 100 + i, name=draw.randbytes(i)) for i in range(9)]
        Path(f"{file}.tfrecord").write_bytes(b"".join(map(frame, records)))
    groups = [[(i, [group, i]) for i in range(5)] for group in range(4)]
    write_mindrecord(Path("rows.mindrecord"), groups)
    with tempfile.TemporaryDirectory() as folder:
        with lmdb.open(folder) as environment, environment.begin(write=True) as writing:
            for i in range(20):
                writing.put(b"%03d" % i, draw.randbytes(5))
        Path("rows.mdb.gz").write_bytes(gzip.compress(Path(folder, "data.mdb").read_bytes()))


def write_arrays():
    np.save("x.npy", np.arange(90, dtype=np.float32).reshape(30, 3))
    np.save("y.npy", np.arange(30) % 4)
    tokens = np.random.default_rng(0).integers(0, 50_000, 400)
    tokens.astype("<u2").tofile("flat.bin")
    Path("splits").mkdir()
    tokens[:300].astype("<u2").tofile("splits/train.bin")
    tokens[300:].astype("<u2").tofile("splits/val.bin")
    np.tile(tokens, 3).astype("<u4").tofile("alternating.bin")
    np.save("tokens.npy", tokens.astype("<u2"))
    tokens[:200].astype("<i4").tofile("megatron.bin")
    counts = np.array([1, 2], "<u8").tobytes()
    document = np.array([200], "<i4").tobytes() + np.array([0, 0, 1], "<i8").tobytes()
    Path("megatron.idx").write_bytes(b"MMIDIDX\0\0\1\0\0\0\0\0\0\0\4" + counts + document)
    Path("images.idx").write_bytes(idx_bytes(noise(24, 2, 2)))
    Path("labels.idx").write_bytes(idx_bytes(np.arange(24, dtype=np.uint8) % 5))
    pixels = np.arange(20, dtype=np.uint8).repeat(3072).reshape(20, 3072)
    labels = [i % 10 for i in range(20)]
    binary = b"".join(
        bytes([label]) + bytes(row) for label, row in zip(labels, pixels, strict=True)
    )
    Path("cifar.bin.gz").write_bytes(gzip.compress(binary))
    Path("cifar_batch.gz").write_bytes(
        gzip.compress(pickle.dumps({"data": pixels, "labels": labels}))
    )


def write_images():
    for i in range(18):
        save(Path(f"photos/{NAMES[i % 3]}/{i}.png"), noise(4, 4, seed=i))
    feedline("pack", f"[{FOLDER}]", "packed")


def record(name, operators, ranks, resumed_ranks):
    pipeline, run = f"[{operators}]", ["--seed", "7", "--epochs", "2"]
    column = "ids" if "pack_sequences" in operators else "index"
    with tempfile.TemporaryDirectory() as folder:
        feedline("run", pipeline, *run, *ranks, "--steps", 2, "--save-state", f"{folder}/state")
        (file,) = Path(folder).iterdir()
        arguments = [*run, *resumed_ranks]
        resumed = [*arguments, "--resume", f"{folder}/state"]
        return {
            "name": name,
            "pipeline": pipeline,
            "arguments": arguments,
            "file": file.name,
            "state": file.read_text(),
            "column": column,
            "values": values(pipeline, column, *resumed),
            "digest": summary(pipeline, *resumed)["digest"],
        }


def main(folder):
    (folder / "data").mkdir(parents=True)
    os.chdir(folder / "data")
    write_tables(random.Random(0))
    write_records(random.Random(1))
    write_arrays()
    write_images()
    shuffled = {name: f"{source}, shuffle, {BATCH}" for name, source in SOURCES.items()}
    cases = [record(*case, ALONE, ALONE) for case in (shuffled | ORDERS).items()]
    cases += [record(*case, SECOND_OF_THREE, SECOND_OF_THREE) for case in ON_RANKS.items()]
    fewer = ["--rank", "0", "--world", "2"]
    cases.append(record("fewer_ranks", ON_RANKS["partition"], SECOND_OF_THREE, fewer))
    (folder / "states.jsonl").write_text("".join(json.dumps(case) + "\n" for case in cases))
    tuning = {"FEEDLINE_AUTOTUNE_FILE": str(folder / "tuning.json")}
    feedline("run", TUNED, "--workers", 1, "--connector", 1, "--autotune", env=tuning)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
