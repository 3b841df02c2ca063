"""JSON Lines and plain text, beside a loop over the lines."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from everything_harness.declare import Pass, Peer, Race, case, groups, op, slices
from everything_harness.inputs import Inputs, described

BATCH = 256


def documents(inputs: Inputs) -> list[str]:
    texts = inputs.texts("documents", *inputs.pick((4000, 30), (12_000, 500)), escapes=True)
    rows = ({"id": number, "text": text, "source": "web"} for number, text in enumerate(texts))
    return [json.dumps(row, ensure_ascii=False) for row in rows]


def chats(inputs: Inputs) -> list[str]:
    count, turns, words = inputs.pick((2000, 2, 15), (12_000, 6, 60))
    return [
        json.dumps({"id": number, "messages": [message(*pair) for pair in enumerate(texts)]})
        for number, texts in enumerate(
            slices(inputs.texts("chats", count * turns, words, escapes=True), turns)
        )
    ]


def message(turn: int, text: str) -> dict[str, str]:
    return {"role": "assistant" if turn % 2 else "user", "content": text}


def token_lists(inputs: Inputs) -> list[str]:
    rng, (count, mean) = inputs.generator("token lists"), inputs.pick((2000, 40), (4000, 700))
    lengths = rng.integers(mean // 2, mean * 3 // 2, count)
    lists = ((50_000 ** rng.random(length)).astype(int).tolist() for length in lengths)
    return [json.dumps({"id": number, "tokens": ids}) for number, ids in enumerate(lists)]


def padded(lists: list[list[int]]) -> Any:
    longest = max(map(len, lists))
    return np.array([ids + [0] * (longest - len(ids)) for ids in lists])


def write_lines(path: Path, lines: list[str]) -> None:
    path.write_text("\n".join([*lines, ""]), encoding="utf-8")


# How to make the lines; their main column; a batch of it in Feedline's form; and a note.
KINDS: dict[str, tuple[Callable[[Inputs], list[str]], str, Callable[[Any], Any], str]] = {
    "text": (documents, "text", list, ""),
    "chats": (
        chats,
        "messages",
        lambda lists: [json.dumps(one, ensure_ascii=False, separators=(",", ":")) for one in lists],
        "does more: Feedline gives the messages as JSON text",
    ),
    "tokens": (token_lists, "tokens", padded, "gives lists, and no padded array"),
}


@case("jsonl/{text,chats,tokens}/{first-open,later}")
def jsonl(inputs: Inputs, kind: str, when: str) -> Race:
    make, column, convert, note = KINDS[kind]
    lines = inputs.once(f"lines of {kind}", lambda _: make(inputs))
    path = inputs.file(f"{kind}.jsonl", lambda path, _: write_lines(path, lines))

    def loop(loads: Callable[[Any], Any], mode: str) -> Pass:
        def run() -> Iterator[Any]:
            with path.open(mode, 1 << 20, None if "b" in mode else "utf-8") as file:
                for rows in groups(map(loads, file), BATCH):
                    yield [row["id"] for row in rows], [row[column] for row in rows]

        return run

    plain = {"text": loop(json.loads, "r"), "bytes": loop(json.loads, "rb")}
    peers = [
        Peer("json.loads", plain, target=3),
        Peer("orjson", loop(orjson.loads, "rb"), target=1),
    ]
    for peer in peers:
        peer.note, peer.convert = note, lambda ids, values: (ids, convert(values))
    steps = [op("jsonl", path=path), op("pad_batch" if kind == "tokens" else "batch", size=BATCH)]
    what = described(len(lines), "lines", path)
    return Race(what, steps, ["id", column], peers, first_open=when == "first-open")


@case("text/{first-open,later}")
def text(inputs: Inputs, when: str) -> Race:
    lines = inputs.once("lines", lambda _: inputs.texts("lines", inputs.pick(5000, 300_000), 15))
    path = inputs.file("lines.txt", lambda path, _: write_lines(path, lines))

    def loop() -> Iterator[Any]:
        with path.open(encoding="utf-8") as file:
            for group in groups(file, BATCH):
                yield ([line[:-1] for line in group],)

    steps = [op("text", path=path), op("batch", size=BATCH)]
    peers = [Peer("a loop over the file", loop)]
    what = described(len(lines), "lines", path)
    return Race(what, steps, ["text"], peers, first_open=when == "first-open")
