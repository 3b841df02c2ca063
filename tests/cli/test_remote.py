"""Reading from URLs, against servers that behave."""

import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import remote_data
import servers
from harness import (
    BUILD,
    assert_repeats_and_resumes,
    execute,
    failure,
    plan,
    rows,
    summary,
    values,
)
from record_oracles import write_tar
from remote_data import (
    BY_FILES,
    EACH,
    FILES,
    PIPELINES,
    TARS,
    USUAL,
    digest,
    entries,
    members,
    pack,
    shards,
    source,
)

cache, root, server = remote_data.cache, remote_data.root, remote_data.server

KEYS = [f"{file}-{number}" for file in range(FILES) for number in range(EACH)]


@pytest.fixture(scope="module")
def nginx(root, tmp_path_factory):
    with servers.nginx(root, tmp_path_factory.mktemp("nginx")) as urls:
        yield urls


def command(*arguments, status=0):
    result = execute(BUILD / "feedline", *arguments)
    assert result.returncode == status, result.stderr
    return result.stdout + result.stderr


@pytest.mark.parametrize("name", PIPELINES)
def test_nginx_gives_what_the_disk_does_cold_and_warm(root, nginx, name):
    plain, secure, certificate = nginx
    wanted = digest(PIPELINES[name](root), "--epochs", 2)
    for url in (plain, plain, secure):
        env = {"CURL_CA_BUNDLE": certificate}
        assert digest(PIPELINES[name](url), "--epochs", 2, env=env) == wanted


def test_tls_is_verified(nginx, root, tmp_path):
    assert "cannot be trusted" in failure(shards(f"{nginx[1]}/large"))
    others = servers.make_certificate(tmp_path, "DNS:other.invalid")
    with servers.own_server(root, others) as server:
        message = failure(shards(f"{server.url}/large"), env={"CURL_CA_BUNDLE": str(others[1])})
    assert "cannot be trusted" in message and "subject name" in message and not server.requests


@pytest.mark.parametrize(
    "place", ["pki/ca-trust/extracted/pem/tls-ca-bundle.pem", "ssl/ca-bundle.pem"]
)
def test_the_certificates_of_red_hat_and_suse_are_found(nginx, tmp_path, place):
    (tmp_path / place).parent.mkdir(parents=True)
    (tmp_path / "alternatives").mkdir()
    script = """mount --bind /etc/alternatives "$1/alternatives"; mount --rbind "$1" /etc
        "$2" info "$3" """

    def run():
        return servers.with_mounts(script, tmp_path, BUILD / "feedline", f"{nginx[1]}/large")

    assert "cannot be trusted" in run().stderr
    shutil.copy(nginx[2], tmp_path / place)
    assert run().returncode == 0


@pytest.mark.parametrize("name", ["large", "tar", "tar stream", "tfrecord stream"])
def test_a_state_moves_between_copies(root, nginx, tmp_path, name):
    near, far = PIPELINES[name](root), PIPELINES[name](nginx[0])
    assert_repeats_and_resumes(far, steps=(1, EACH + 3))
    whole, state = values(near, "key"), tmp_path / "state"
    before = values(near, "key", "--steps", 2 * EACH, "--save-state", state)
    assert before + values(far, "key", "--resume", state) == whole


def test_shards_wait_in_a_wide_stage_of_their_own(nginx):
    pipeline = shards(f"{nginx[0]}/large", "shuffle", {"cast": {"column": "cls", "dtype": "int32"}})
    first, second = summary(pipeline, "--workers", 2)["stages"]
    assert (first["ops"], first["workers"], second["workers"]) == (["shards", "shuffle"], 64, 2)
    assert summary(shards(f"{nginx[0]}/large", workers=3))["stages"][0]["workers"] == 3


def test_a_large_record_is_downloaded_once_and_only_when_wanted(server, root):
    pipeline = shards(f"{server.url}/large", "shuffle", {"take": {"count": 5}})
    summary(pipeline)
    assert sum(40_000 < r.range[1] - r.range[0] < 40_100 for r in server.downloads()) == 5
    summary(shards(f"{server.url}/large"))
    assert len(server.downloads()) == 55
    summary(shards(f"{server.url}/large", "shuffle"))
    assert server.downloads() == []


def test_a_dataset_that_is_mostly_wanted_fills_in_spans(tmp_path):
    pack(write_tar(tmp_path / "a.tar", members(0, 33_000, 900)), tmp_path / "set", "64M")
    wanted, spans, sent = digest(shards(tmp_path / "set", "shuffle")), [], threading.Event()

    def is_span(request):
        return request.range and request.range[1] - request.range[0] > 1 << 20

    with servers.own_server(tmp_path) as server:
        summary(shards(f"{server.url}/set", {"take": {"count": 300}}))
        assert not any(map(is_span, server.downloads()))
        shutil.rmtree(tmp_path / "cache")

        def behave(request):
            """The run goes no further until both spans have been sent."""
            if request.number >= 300 and not is_span(request) and not sent.wait(120):
                sent.set()
            request.serve()
            if is_span(request):
                spans.append(request.range)
            if len(spans) == 2:
                sent.set()

        server.behave = behave
        assert digest(shards(f"{server.url}/set", "shuffle", workers=1)) == wanted
        assert sum(map(is_span, server.downloads())) == 2
        assert digest(shards(f"{server.url}/set", "shuffle")) == wanted
        assert not server.downloads()


def test_streams_resume_under_other_operators(nginx):
    batch, path = {"batch": {"size": 3}}, f"{nginx[0]}/{TARS}"
    for more in ([{"take": {"count": 25}}], [*USUAL, "repeat", {"take": {"count": 47}}]):
        assert_repeats_and_resumes(source("webdataset", path, *more, batch), steps=(4, 10))
    refused = source("webdataset", path, "shuffle", stream=True)
    assert "with `stream: false`, webdataset has random access" in failure(refused, status=2)


@pytest.mark.parametrize("name", ["small", "tar"])
def test_ranks_share_each_download(server, root, name):
    def run(at, rank):
        pipeline = [*PIPELINES[name](at), "partition"]
        return digest(pipeline, "--rank", rank, "--world", 3)

    with ThreadPoolExecutor() as pool:
        digests = list(pool.map(run, [server.url] * 3, range(3)))
    assert digests == [run(root, rank) for rank in range(3)]
    downloads = [(request.name, request.range) for request in server.downloads()]
    assert len(downloads) == len(set(downloads)) > 0


@pytest.mark.parametrize(
    ("name", "limit"),
    [
        ("large", 1 << 20),
        ("large", 4 << 20),
        ("small", 2 << 20),
        ("tar", 70_000),
        ("tar stream", 70_000),
    ],
)
def test_the_cache_keeps_to_its_size(root, nginx, cache, name, limit):
    wanted = digest(PIPELINES[name](root), "--epochs", 2, "--steps", 120)
    shutil.rmtree(cache, ignore_errors=True)
    env = {"FEEDLINE_CACHE_SIZE": str(limit)}
    for _ in range(2):
        assert digest(PIPELINES[name](nginx[0]), "--epochs", 2, "--steps", 120, env=env) == wanted
        size = sum(file.stat().st_size for file in entries(cache))
        assert size <= limit
        if name == "small":  # blocks on their way when the run stops may have displaced all others
            assert (cache / ".ledger").exists()
        elif limit != 1 << 20:  # where no shard fits, a block is kept only if it is missed twice
            assert size > 0


@pytest.mark.parametrize("damage", ["flip", "cut"])
@pytest.mark.parametrize("name", ["large", "small", "in memory", "tfrecord"])
def test_a_damaged_cache_heals(server, cache, name, damage):
    pipeline = PIPELINES[name](server.url)
    wanted = digest(pipeline)
    for file in entries(cache):
        content = bytearray(file.read_bytes())
        content[len(content) // 2 :: 30_011] = bytes(
            b ^ 1 for b in content[len(content) // 2 :: 30_011]
        )
        file.write_bytes(content if damage == "flip" else content[:-999])
    server.downloads()
    assert digest(pipeline) == wanted and server.downloads()
    assert digest(pipeline) == wanted
    server.downloads()
    assert digest(pipeline) == wanted and not server.downloads()


@pytest.mark.parametrize(("more", "steps"), [([], EACH), (USUAL, EACH - 4)])
def test_all_of_a_file_arrives_while_later_files_are_held_back(server, root, more, steps):
    local = source("webdataset", root / TARS, *more, stream=True)
    wanted = values(local, "key", "--steps", steps)
    needed = {"0.tar", f"{wanted[0][0]}.tar"}
    server.behave = lambda request: request.serve() if request.name in needed else request.hang()
    remote = source("webdataset", f"{server.url}/{TARS}", *more)
    assert values(remote, "key", "--steps", steps) == wanted


def test_the_next_file_downloads_ahead(server):
    asked, in_time = threading.Event(), []

    def behave(request):
        if request.name == "2.tar":
            asked.set()
        if request.name == "1.tar":
            in_time.append(asked.wait(120))
        request.serve()

    server.behave = behave
    assert values(source("webdataset", f"{server.url}/{TARS}"), "key") == KEYS
    assert all(in_time)


def test_a_stream_resumes_without_the_files_behind_it(server, cache, tmp_path):
    pipeline, state = source("webdataset", f"{server.url}/{TARS}"), tmp_path / "state"
    rows(pipeline, "--steps", 43, "--save-state", state)
    shutil.rmtree(cache)
    server.behave = lambda r: r.serve() if r.name in ("0.tar", "4.tar", "5.tar") else r.reply(404)
    resumed = rows(pipeline, "--resume", state)
    assert [row["key"] for row in resumed] == KEYS[43:]
    assert resumed[0]["index"] == 4_000_000_003

    other = write_tar(tmp_path / "other.tar", members(9, 100)).read_bytes()
    server.behave = lambda r: r.serve(other if r.name == "4.tar" else None)
    assert "4.tar): the state is from other data" in failure(pipeline, "--resume", state)


def test_a_stream_orders_files_as_shuffle_does_and_deals_them(server, root):
    order = values(source("webdataset", root / TARS, BY_FILES), "key", "--epochs", 2)
    assert order[:60] != order[60:] and sorted(order[:60]) == KEYS
    assert (
        values(source("webdataset", f"{server.url}/{TARS}", BY_FILES), "key", "--epochs", 2)
        == order
    )
    pipeline = source("webdataset", f"{server.url}/{TARS}", BY_FILES, "partition", "repeat")
    files = [order[start : start + EACH] for start in range(0, len(order), EACH)]
    for rank in range(4):
        keys = values(pipeline, "key", "--rank", rank, "--world", 4, "--steps", 3 * EACH)
        assert keys == [key for file in files[rank::4] for key in file]


def test_zipped_inputs_stay_in_step_on_each_rank(server):
    files = source("webdataset", f"{server.url}/{TARS}", "partition")
    pipeline = [{"zip": {"inputs": [files, [{"range": {"count": 60}}, "partition"]]}}, "repeat"]
    for rank in range(2):
        options = ("--rank", rank, "--world", 2, "--steps", 30)
        assert values(pipeline, "key", *options) == KEYS[rank::2]


def test_ranks_deal_records_if_files_are_too_few(server):
    pipeline = source("webdataset", f"{server.url}/{{0,1}}.tar", "partition", "repeat")
    assert values(pipeline, "key", "--rank", 1, "--world", 3, "--steps", 5) == KEYS[1:16:3]


@pytest.mark.parametrize(
    ("more", "params", "world", "length"),
    [
        ([], {}, 1, None),
        (USUAL, {}, 1, None),
        ([], {"stream": False}, 1, 60),
        ([], {"on_error": "replace"}, 1, 60),
        (["cache"], {}, 1, 60),
        ([{"partition": {"remainder": "pad"}}], {}, 1, 60),
        (USUAL, {}, 2, 30),
    ],
)
def test_it_is_a_stream_unless_the_pipeline_needs_a_count(server, more, params, world, length):
    pipeline = source("webdataset", f"{server.url}/{TARS}", *more, **params)
    assert plan(pipeline, "--rank", 0, "--world", world)["length"] == length


def test_indexes_are_kept_when_the_files_are_not(server, cache):
    pipeline = PIPELINES["tar"](server.url)
    plan(pipeline)
    assert len(server.downloads()) == FILES
    shutil.rmtree(cache)
    plan(pipeline)
    assert server.downloads() == []


def test_other_sources_download_their_files_first(tmp_path):
    np.save(tmp_path / "a.npy", np.arange(60).reshape(20, 3))
    (tmp_path / "a.csv").write_text("n,word\n" + "".join(f"{n},w{n}\n" for n in range(20)))
    with servers.own_server(tmp_path) as server:
        for name in ("npy", "csv"):
            near, far = (source(name, f"{at}/a.{name}", "shuffle") for at in (tmp_path, server.url))
            assert rows(far) == rows(near)


def test_empty_files_and_spaces_in_names(tmp_path, root):
    (tmp_path / "é 0.tfrecord").touch()
    (tmp_path / "é 2.tfrecord").touch()
    for number in (1, 3):
        shutil.copy(root / "1.tfrecord", tmp_path / f"é {number}.tfrecord")
    with servers.own_server(tmp_path) as server:
        for stream in (True, False):
            pipeline = source("tfrecord", f"{server.url}/é {{0..3}}.tfrecord", stream=stream)
            assert values(pipeline, "n") == 2 * list(range(EACH))


def test_info_verify_and_pack_take_urls(root, server, tmp_path):
    url = f"{server.url}/large"
    assert command("info", "--json", url) == command("info", "--json", root / "large")
    assert "every checksum matches" in command("verify", url)
    assert (
        json.loads(command("info", "--json", f"{server.url}/{TARS}?a=b"))["source"] == "webdataset"
    )
    for name, path in [("copy", url), ("packed", f"{server.url}/large.tar")]:
        command("pack", path, tmp_path / name)
        assert digest(shards(tmp_path / name)) == digest(shards(root / "large"))

    damaged = bytearray((root / "large/shard-00001.mdb").read_bytes())
    damaged[len(damaged) // 2] ^= 1
    server.behave = lambda r: r.serve(damaged if r.name.endswith("1.mdb") else None)
    assert "shard-00001.mdb: its checksum is wrong" in command("verify", url, status=1)


@pytest.mark.parametrize(("name", "path"), [("info", TARS), ("info", "large"), ("verify", "large")])
def test_commands_print_no_secrets(server, name, path):
    url = server.url.replace("//", "//alice:hush@")
    assert command(name, f"{url}/{path}?sig=hush").startswith(f"{server.url}/{path}: ")


def test_dedup_and_stray_arguments_print_no_secrets(server):
    url = server.url.replace("//", "//alice:hush@") + "/large"
    for arguments in [("dedup", url, "--against", f"{url}?sig=hush"), ("run", "-", url)]:
        said = execute(BUILD / "feedline", *arguments, text="[range: {count: 1}]").stderr
        assert f"{server.url}/large" in said and "hush" not in said


@pytest.mark.parametrize(
    ("path", "status", "message"),
    [
        ("URL/*.tar", 2, "only s3:// can list files"),
        ("URL/", 2, "only s3:// can list files"),
        ("URL/7.tar", 1, "/7.tar: the server has no such file (HTTP 404)"),
        ("URL/{4..6}.tar", 1, "/6.tar): the server has no such file (HTTP 404)"),
        ("ftp://127.0.0.1/0.tar", 2, "only http://, https:// and s3:// URLs"),
        ("s3:///0.tar", 2, "s3://BUCKET/KEY"),
    ],
)
def test_slips_are_named(server, path, status, message):
    pipeline = source("webdataset", path.replace("URL", server.url), on_error="skip")
    assert message in failure(pipeline, status=status, env={"AWS_ENDPOINT_URL": server.url})
