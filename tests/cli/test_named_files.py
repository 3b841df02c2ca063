"""Where the paths in a table may lead."""

import base64
import json
import re

import pytest
import servers
from harness import failure, feedline, shards, values
from tables import table


@pytest.fixture
def data(tmp_path, monkeypatch):
    """A table's folder, with a secret beside it. Each file holds its own name."""
    for name in "data/images/a", "data/b", "data2/c", "secret", "work/w":
        put(tmp_path, name)
    servers.isolate(monkeypatch, tmp_path / "cache")
    for name in "HOME", "HUB_CACHE", "DATASETS_CACHE":
        monkeypatch.delenv(f"HF_{name}", raising=False)
    monkeypatch.chdir(tmp_path / "work")
    return tmp_path / "data"


def put(folder, name):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(name)
    return folder / name


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)
    return path


def paths(folder, *names, **params):
    lines = "".join(json.dumps({"path": str(name)}) + "\n" for name in names)
    return table(folder, lines, "jsonl", **params)


def load(**params):
    return {"load_file": params}


def contents(*pipeline):
    return [base64.b64decode(data).decode() for data in values(list(pipeline), "image")]


def test_paths_inside_the_folder_need_no_parameter(data, monkeypatch):
    link(data / "near", "images/a")
    link(data / "far", data / "images")
    alias = link(data.parent / "alias", "data")
    names = ["images/a", "images\\a", "../data/images/a", "near", "far/a", alias / "images/a"]
    assert contents(paths(data, *names), load()) == ["data/images/a"] * len(names)
    assert contents(paths(alias, data / "b"), load()) == ["data/b"]
    monkeypatch.chdir(data.parent)
    assert contents(paths(data, "data/b", "b"), load()) == ["data/b", "data/b"]


@pytest.mark.parametrize("has_root", [False, True])
@pytest.mark.parametrize(
    "name",
    ["../secret", "..\\secret", "TOP/secret", "TOP/data2/c", "file", "up/secret", "in/../secret"],
)
def test_a_path_that_leads_out_is_refused_and_never_skipped(data, name, has_root):
    link(data / "file", "../secret")
    link(data / "up", data.parent)
    link(data / "in", "../data2")
    name, root = name.replace("TOP", str(data.parent)), {"root": data} if has_root else {}
    pipeline = [paths(data, "b", name), load(**root)]
    message = failure(pipeline)
    assert f"leads to {data.parent}/" in message and "`outside: true`" in message
    assert "outside the" in feedline("pack", pipeline, data.parent / "out", status=1).stderr
    assert not (data.parent / "out").exists()
    assert "outside the" in failure([pipeline[0], load(**root, on_error="skip")])
    wanted = ["data/b", "data2/c" if "data2" in name else "secret"]
    assert contents(paths(data, "b", name), load(**root, outside=True)) == wanted
    advised = re.search("`allow: (.*?)`", message)[1]
    assert contents(paths(data, "b", name), load(**root, allow=advised)) == wanted


def test_a_missing_file_is_a_bad_sample_wherever_it_would_lie(data):
    source = paths(data, "gone", "../gone", data.parent / "nowhere/gone", "b")
    assert contents(source, load(on_error="skip")) == ["data/b"]


def test_a_linked_folder_is_named_and_can_be_allowed_alone(data):
    store = data.parent / "store"
    names = ["photos/cat/1", "photos/dog/2"]
    wanted = [put(store, name.removeprefix("photos/")).read_text() for name in names]
    link(data / "photos", store)
    message = failure([paths(data, *names), load(root=data)])
    assert f"the link {data}/photos leads to {store}/," in message
    assert f"`allow: {store}/`" in message
    for allow in store, data / "photos", [store / "cat", store / "dog"], store / "*":
        assert contents(paths(data, *names), load(root=data, allow=allow)) == wanted
    leaving = [paths(data, "photos/../secret"), load(root=data, allow=store)]
    assert "outside the root" in failure(leaving)
    assert "allow: " in failure([paths(data, "b"), load(allow=store / "nowhere")])


@pytest.mark.parametrize("other_files", [0, 600])
def test_each_name_is_found_in_the_folder_that_has_it(data, monkeypatch, other_files):
    top = data.parent
    for number in range(other_files):
        put(top, str(number))
        put(data, f"{number}.txt")
    monkeypatch.chdir(top)
    names = ["b", "./images/a", "data/b", ".//data/images/a"]
    assert contents(paths(data, *names), load()) == ["data/b", "data/images/a"] * 2
    put(top, "images/a")
    assert "could also mean" in failure([paths(data, *names), load()])


def test_a_name_that_fits_two_files_asks_for_a_root(data):
    put(data.parent / "work", "b")
    source = paths(data, "b")
    assert f"`root: {data}/` or `root: .`" in failure([source, load(outside=True)])
    assert contents(source, load(root=data)) + contents(source, load(root=".")) == ["data/b", "b"]
    assert "outside the table's folder" in failure([paths(data, "w"), load()])
    assert contents(paths(data, "w"), load(outside=True)) == ["work/w"]


def test_a_table_with_no_single_folder_needs_a_root(data):
    one, other = paths(data, data / "b"), paths(data.parent / "data2", data / "b")
    feedline("pack", [one], data / "packed")
    with servers.own_server(data) as server:
        for source in [
            shards(data / "packed"),
            {"jsonl": {"path": f"{server.url}/table.jsonl"}},
            {"jsonl": {"path": data.parent / "data*/table.jsonl"}},
            {"concat": {"inputs": [[one], [other]]}},
        ]:
            assert "as `root`, or `outside: true`" in failure([source, load()], status=2)
            assert set(contents(source, load(root=data))) == {"data/b"}
            assert set(contents(source, load(outside=True))) == {"data/b"}
            assert set(contents(source, load(allow=data))) == {"data/b"}


def test_the_folder_follows_the_paths_through_other_operators(data):
    paths(data, "images/a", name="more.jsonl")
    source = paths(data, "b")
    assert contents({"jsonl": {"path": data}}, load()) == ["data/images/a", "data/b"]
    assert contents({"zip": {"inputs": [[{"range": {"count": 1}}], [source]]}}, load()) == [
        "data/b"
    ]
    copied = {"copy": {"column": "path", "to": "file"}}
    assert contents(source, copied, load(column="file")) == ["data/b"]


@pytest.mark.parametrize("has_root", [False, True])
def test_a_snapshot_of_hugging_face_reaches_its_blobs(data, has_root):
    hub = data.parent / "any cache"
    repository = hub / "datasets--owner--name"
    snapshot = repository / "snapshots/revision"
    put(repository, "blobs/1")
    link(repository / "blobs/2", put(hub, "blobs/ab/shared"))
    link(snapshot / "train/a", "../../../blobs/1")
    link(snapshot / "train/b", "../../../blobs/2")
    link(snapshot / "train/c", put(hub, "token"))
    paths(repository / "blobs", "a", "b", name="3")
    source = {"jsonl": {"path": link(snapshot / "train/metadata.jsonl", "../../../blobs/3")}}
    root = {"root": snapshot / "train"} if has_root else {}
    assert contents(source, load(**root)) == ["blobs/1", "blobs/ab/shared"]
    paths(repository / "blobs", "c", name="3")
    assert f"is a link that leads to {hub}/token" in failure([source, load(**root)])


@pytest.mark.parametrize(
    "variables, hub, datasets",
    [
        ([], "cache/huggingface/hub", "cache/huggingface/datasets"),
        (["HF_HOME"], "hf/hub", "hf/datasets"),
        (["HF_HOME", "HF_HUB_CACHE", "HF_DATASETS_CACHE"], "hf", "hf"),
    ],
)
def test_the_cache_of_hugging_face_is_allowed_but_not_its_token(
    data, monkeypatch, variables, hub, datasets
):
    top = data.parent
    for name in variables:
        monkeypatch.setenv(name, str(top / "hf"))
    allowed = [f"{hub}/datasets--a--b/blobs/1", f"{datasets}/downloads/extracted/2/a.jpg"]
    names = [put(top, name) for name in [*allowed, "hf/token", "cache/huggingface/token"]]
    assert contents(paths(data, *names[:2]), load()) == allowed
    for token in names[2:]:
        assert "outside the table's folder" in failure([paths(data, token), load()])
    assert "outside the root" in failure([paths(data, names[0]), load(root=data)])
