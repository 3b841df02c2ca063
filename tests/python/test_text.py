"""Long texts become the strings that Python's own decoder gives."""

import random
import sys

import feedline
import pyarrow as pa

CHARACTERS = [*"\x7f\x80\xff\u0100\u07ff\u0800\ud7ff\ue000\uffff\U00010000\U0010ffff"]
NOT_UTF8 = ["80", "c1bf", "c3", "e09fbf", "e282", "eda080", "f08fbfbf", "f09f98", "f4908080", "ff"]


def test_long_texts_of_each_width():
    draw = random.Random(0)
    texts = []
    for _ in range(6000):
        choices = [character.encode() for character in draw.sample(CHARACTERS, 2)]
        choices += [bytes.fromhex(draw.choice(NOT_UTF8))] * (draw.random() < 0.3)
        parts = [b"abcdefg" * draw.choice([4, 6, 7, 15, 40, 1200])]
        for _ in range(draw.randrange(5)):
            parts += [draw.choice(choices), b"x" * draw.choice([0, 0, 1, 2, draw.randrange(70)])]
        draw.shuffle(parts)
        texts.append(b"".join(parts))
    column = pa.array(texts, pa.binary()).view(pa.string())
    # In a larger batch, short strings are shared, and then keep their UTF-8 too.
    batches = feedline.arrow(pa.table({"x": column})).batch(20).loader("x")
    found = [text for (batch,) in batches for text in batch]
    expected = [text.decode(errors="surrogateescape") for text in texts]
    assert found == expected
    assert list(map(sys.getsizeof, found)) == list(map(sys.getsizeof, expected))
