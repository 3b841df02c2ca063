import inspect
import json

import feedline
import numpy as np
import pytest
import yaml
from helpers import COMMAND, flat, lists, make_folder, run
from PIL import Image


def test_every_operator_has_a_function_that_follows_its_descriptor():
    for op in json.loads(run(COMMAND, "ops", "--json"))["operators"]:
        name = "source" if op["name"] == "callback" else op["name"]
        function = getattr(feedline.Pipeline, name, None) or getattr(feedline, name)
        if all(param["type"] != "pointer" for param in op["params"]):
            names = set(inspect.signature(function).parameters) - {"self"}
            assert names == {p["name"] for p in op["params"]} | {"workers", "connector", "on_error"}
            assert op["help"] in " ".join(function.__doc__.split())


def test_a_saved_pipeline_gives_the_command_the_same_bytes(tmp_path):
    pipeline = (
        feedline.image_folder(make_folder(tmp_path / '$a, "b": é #😀\\', 9))
        .shuffle()
        .decode_image()
        .random_resized_crop((8, 6), scale=np.array([0.3, 1]))
        .normalize([0.5, 0.4, 0.3], 0.25, layout="hwc")
        .batch(np.int64(4), drop_last=True)
    )
    pipeline.save(tmp_path / "p.yaml")
    dumped = map(json.loads, run(COMMAND, "dump", tmp_path / "p.yaml", "--seed", 3).splitlines())
    loaded = feedline.load(tmp_path / "p.yaml").loader(seed=3)
    for own, again, line in zip(pipeline.loader(seed=3), loaded, dumped, strict=True):
        assert own["path"] == again["path"] == line["path"]
        assert np.array_equal(own["image"], again["image"])
        assert np.array_equal(own["image"], np.float32(line["image"]))


def test_a_tree_is_saved_as_another_parser_reads_it():
    inner = feedline.concat([feedline.range(2), feedline.range(3).shuffle()])
    tree = feedline.mix([inner, feedline.range(4).split({"a": 0.5, "null": 0.5}, "null")], [1, 2.5])
    assert yaml.safe_load(tree.batch(2).to_yaml()) == [
        {
            "mix": {
                "weights": [1, 2.5],
                "inputs": [
                    [
                        {
                            "concat": {
                                "inputs": [
                                    [{"range": {"count": 2}}],
                                    [{"range": {"count": 3}}, "shuffle"],
                                ]
                            }
                        }
                    ],
                    [
                        {"range": {"count": 4}},
                        {"split": {"parts": {"a": 0.5, "null": 0.5}, "part": "null"}},
                    ],
                ],
            }
        },
        {"batch": {"size": 2}},
    ]
    again = feedline.parse(tree.to_yaml())
    assert again.to_yaml() == tree.to_yaml()
    assert lists(again.loader("index")) == lists(tree.loader("index"))


def test_each_load_has_its_own_variables(tmp_path):
    path = tmp_path / "p.yaml"
    path.write_bytes("\ufeff- range: {count: $n}\r\n- sample: {indices: $keep}\r\n".encode())
    both = [feedline.load(path, n=9, keep=[8, 1]), feedline.load(path, n="4", keep="3,2")]
    assert flat(feedline.concat(both).batch(4).loader("index")) == [8, 1, 3, 2]


def test_a_file_gives_defaults_and_its_paths_start_from_its_folder(tmp_path):
    for name in "own", "other":
        (tmp_path / name).mkdir()
        (tmp_path / name / "a.txt").write_text(f"{name} 0\n{name} 1\n")
    path = tmp_path / "p.yaml"
    path.write_text(
        "[variables: {data: ./own, keep: [1, 0]}, text: {path: $data/a.txt}, "
        "sample: {indices: $keep}]"
    )

    def lines(**variables):
        return [sample["text"] for sample in feedline.load(path, **variables).loader()]

    assert lines() == ["own 1", "own 0"]
    assert lines(data=tmp_path / "other", keep=[0]) == ["other 0"]
    for variables, message in [
        ({"dta": "other"}, "no variable 'dta'; did you mean 'data'"),
        ({"data": None}, "'data' is None"),
        ({"data": ["a", "b"]}, "'data' begins a path"),
    ]:
        with pytest.raises(feedline.UsageError, match=message):
            lines(**variables)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: feedline.parse("- rang: {count: 1}"), "1:3: .*'range'"),
        (lambda: feedline.parse("- range: {cont: 1}"), "1:11: .*'count'"),
        (lambda: feedline.parse("- range: {count: $n}"), "'n' has no value"),
        (lambda: feedline.parse("[range: {count: $a}, take: {count: $b}]"), "'a', 'b' have no"),
        (lambda: feedline.parse("- range: {count: 1}", n=1), "no variable 'n'"),
        (lambda: feedline.load("missing.yaml"), "missing.yaml"),
        (lambda: feedline.range(object()), "range: count: .* not a object"),
        (lambda: len(feedline.range(2.5).loader()), "count: '2.5' is not a whole number"),
        (lambda: len(feedline.range(2).cast("float32", "indx").loader()), "'index'"),
        (lambda: len(feedline.range(2).loader("label")), "no column 'label'.*'index'"),
        (lambda: len(feedline.image_folder("a\0b").loader()), "zero byte"),
        (lambda: feedline.range(2).loader(seed=-1), "seed"),
        (lambda: feedline.range(2).loader(rank=1), "both rank and world"),
        (lambda: feedline.range(2).loader(["index"]), "by itself"),
        (lambda: feedline.zip(feedline.range(2)), "list of pipelines"),
        (lambda: feedline.range(2).map(abs).to_yaml(), "map holds Python objects"),
        (lambda: feedline.arrays({"a": [1], "b": [1, 2]}), "differ in length"),
        (lambda: feedline.arrays({"a": [[1], [1, 2]]}), "'a' is no array"),
        (lambda: feedline.arrays({"a": ["x", None]}), "text, not NoneType"),
    ],
)
def test_a_mistake_is_named(make, message):
    with pytest.raises(feedline.UsageError, match=message):
        make()


@pytest.mark.parametrize(
    "dtype", ["?", "u1", "i1", "u2", ">i2", "u4", "i4", "u8", "i8", "f2", "f4", ">f8"]
)
def test_arrays_come_back_as_they_went_in(dtype):
    values = np.random.default_rng(0).integers(0, 99, (3, 2, 7)).astype(dtype).T
    ((got, words),) = (
        feedline.arrays({"x": values, "w": list("abc\0éfg")}).batch(7).loader("x", "w")
    )
    assert got.dtype.name == values.dtype.name and np.array_equal(got, values)
    assert words == list("abc\0éfg")


def test_arrays_have_classes_and_can_be_chosen_by():
    source = feedline.arrays({"label": [0, 1, 1, 0]}, classes={"label": ["no", "yes"]})
    loader = source.category(values="yes").batch(9).loader("index")
    assert (lists(loader), loader.classes) == ([[1, 2]], ["no", "yes"])


def test_a_picture_has_the_batch_and_its_captions_as_text(tmp_path):
    folder = make_folder(tmp_path / "in", 4, classes=("<b>", "dog"))
    decoded = feedline.image_folder(folder).decode_image()
    loader = decoded.center_crop(40).normalize(0.5, 0.2).one_hot().batch(3).loader()
    picture = loader.show()
    assert picture.captions == ["<b>", "<b>", "dog"] and loader.state_dict()["state"] is None
    assert "&lt;b&gt;" in picture._repr_html_() and "<b>" not in picture._repr_html_()

    (tmp_path / "1.png").write_bytes(decoded.show().pngs[0])
    assert np.array_equal(Image.open(tmp_path / "1.png"), Image.open(folder / "<b>" / "000.png"))


def test_a_saved_pipeline_holds_no_secret_of_a_url(tmp_path):
    signed = ["https://a.example/0.tar?Signature=SECRET", "https://a.example/1.tar"]
    private, public = "https://me:SECRET word@b.example/x,y", "s3://bucket/part-?"
    inputs = [feedline.webdataset(signed), feedline.shards(private), feedline.shards(public)]
    pipeline = feedline.concat(inputs)
    pipeline.save(path := tmp_path / "saved.yaml")
    text = path.read_text()
    assert "SECRET" not in text and "https://b.example/x,y" in text and public in text
    assert feedline.load(path, url=signed, url2=private)._steps == pipeline._steps
    with pytest.raises(feedline.UsageError, match="url"):
        feedline.load(path)


def test_a_loader_drops_the_columns_that_it_does_not_deliver():
    arrays = {"x": np.arange(6), "y": np.arange(6) * 2}
    loader = feedline.arrays(arrays).batch(4).loader("y")
    assert [y.tolist() for (y,) in loader] == [[0, 2, 4, 6], [8, 10]]
    assert "after arrays (0), nothing reads x, index\n" in loader.plan()
    assert list(loader.columns) == ["x", "y", "index"]
