"""Reading from URLs, against a server that misbehaves."""

import base64
import collections
import email.utils
import gzip
import json
import signal
import subprocess
import threading
import time
from pathlib import Path

import pytest
import remote_data
import servers
from harness import BUILD, execute, failure, feedline, summary, values
from remote_data import EACH, TARS, digest, entries, members, shards, source

cache, root, server = remote_data.cache, remote_data.root, remote_data.server

PIPELINES = {
    "large": lambda at, **more: shards(f"{at}/large", "shuffle", **more),
    "small": lambda at, **more: shards(f"{at}/small", **more),
    "tar": lambda at, **more: source("webdataset", f"{at}/{TARS}", "shuffle", **more),
    "stream": lambda at, **more: source("webdataset", f"{at}/{{0,1}}.tgz", stream=True, **more),
}
FEW_RETRIES = {"FEEDLINE_RETRIES": "1"}


def drop(request):
    request.close_connection = True


def each_at_first(fault):
    """Each distinct request fails the first time."""
    seen = collections.Counter()

    def behave(request):
        key = request.name, request.range and request.range[1]
        seen[key] += 1
        (fault if seen[key] == 1 else servers.Request.serve)(request)

    return behave


@pytest.mark.parametrize("name", PIPELINES)
def test_passing_faults_are_retried(server, root, name):
    faults = [
        drop,
        lambda r: r.serve(cut=7),
        lambda r: r.serve(cut=0),
        *[lambda r, code=code: r.reply(code, b"busy") for code in (408, 429, 500, 503)],
    ]
    server.behave = each_at_first(lambda request: faults[request.number % len(faults)](request))
    assert digest(PIPELINES[name](server.url)) == digest(PIPELINES[name](root))


def test_silence_is_retried_and_retry_after_is_heeded(server):
    faults = [lambda r: r.reply(429, Retry_After=1), servers.Request.hang]
    server.behave = lambda r: (faults[r.number] if r.number < 2 else servers.Request.serve)(r)
    pipeline = source("webdataset", f"{server.url}/0.tar")
    result = feedline("run", pipeline, "--json", env={"FEEDLINE_TIMEOUT": "1"})
    assert json.loads(result.stdout)["samples"] == EACH
    assert "0.tar: the server does not give it (HTTP 429); trying again in 1 s" in result.stderr
    assert server.requests[1].time - server.requests[0].time >= 1


def test_a_cut_download_goes_on_where_it_stopped(server, root):
    server.behave = lambda request: request.serve(cut=9000)
    pipeline = source("webdataset", f"{server.url}/0.tar", stream=False)
    assert digest(pipeline, env=FEW_RETRIES) == digest(source("webdataset", root / "0.tar"))
    downloads = server.downloads()
    assert [request.range[0] for request in downloads] == [0, 9000, 18000, 27000]
    assert all(request.headers["If-Match"] for request in downloads)


@pytest.mark.parametrize(
    "manner",
    [{"ranges": False}, {"ETag": None}, {"ETag": 'W/"weak"'}, {"most": 600_000}],
    ids=["no ranges", "no versions", "weak tags", "short ranges"],
)
@pytest.mark.parametrize("name", ["large", "tar"])
def test_plain_servers_serve(server, root, name, manner):
    server.behave = lambda request: request.serve(**manner)
    assert digest(PIPELINES[name](server.url)) == digest(PIPELINES[name](root))


LASTING = {
    "down": (lambda r: r.reply(503), "HTTP 503"),
    "gone": (lambda r: r.reply(404), "no such file"),
    "short": (lambda r: r.serve(cut=0), "the reply is cut off"),
    "short, by its own word": (lambda r: r.serve(cut=0, **{"Content-Length": None}), "cut off"),
    "new tag": (lambda r: r.serve(ETag='"new"'), "changed on the server"),
    "encoded": (lambda r: r.serve(Content_Encoding="gzip"), "Content-Encoding"),
    "no match": (lambda r: r.reply(412), "changed on the server"),
    "elsewhere": (lambda r: r.serve(Content_Range="bytes 99999998-99999998/99999999"), "range"),
}


@pytest.mark.parametrize("fault", LASTING)
@pytest.mark.parametrize("name", PIPELINES)
def test_lasting_faults_end_the_run_even_with_skip(server, cache, name, fault):
    behave, message = LASTING[fault]
    server.behave = lambda r: behave(r) if not r.examines and "1." in r.name else r.serve()
    assert message in failure(PIPELINES[name](server.url, on_error="skip"), env=FEW_RETRIES)
    server.behave = servers.Request.serve
    assert summary(PIPELINES[name](server.url, on_error="skip"))["skipped"] == 0


def test_a_new_date_or_size_is_a_change(server, root):
    pipeline = source("webdataset", f"{server.url}/0.tar")
    server.behave = lambda r: r.serve(ETag=None, Last_Modified=f"{r.examines}")
    assert "changed on the server" in failure(pipeline)
    longer = (root / "0.tar").read_bytes() + bytes(512)
    server.behave = lambda r: r.serve(None if r.examines else longer)
    assert "changed on the server" in failure(pipeline)
    server.behave = lambda r: r.serve(b"short" * 200 if r.name.endswith("2.mdb") else None)
    assert "shard-00002.mdb: the shard is cut off" in failure(shards(f"{server.url}/large"))


@pytest.mark.parametrize("name", ["0.tar", "0.tgz"])
def test_a_file_that_is_overwritten_while_it_is_sent_is_a_change(server, cache, name):
    server.behave = lambda request: request.serve(ETag='"old"' if request.number < 2 else '"new"')
    assert "changed on the server" in failure(source("webdataset", f"{server.url}/{name}"))
    assert not entries(cache)


def test_a_new_date_under_the_same_tag_is_no_change(server, root):
    """There are more files than are ever held ahead, so each epoch examines them."""
    content = (root / "0.tar").read_bytes()
    server.behave = lambda request: request.serve(content, Last_Modified=request.number)
    pipeline = source("webdataset", f"{server.url}/{{0..19}}.tar")
    assert summary(pipeline, "--epochs", 2)["samples"] == 40 * EACH
    assert len(server.downloads()) == 20


@pytest.mark.parametrize("marks", [{}, {"ETag": None}])
def test_the_next_run_sees_a_new_version(server, root, marks):
    for file in (1, 2):
        server.behave = lambda r, file=file: r.serve((root / f"{file}.tar").read_bytes(), **marks)
        assert values(source("webdataset", f"{server.url}/a.tar"), "key")[0] == f"{file}-0"


def test_a_new_start_is_a_new_version_under_an_old_date(server, root):
    for file in (1, 2):
        content, marks = (root / f"{file}.tar").read_bytes(), {"ETag": None, "Last_Modified": "x"}
        server.behave = lambda request, content=content, marks=marks: request.serve(
            content, **marks
        )
        assert values(source("webdataset", f"{server.url}/a.tar"), "key")[0] == f"{file}-0"


@pytest.mark.parametrize("tagged", [False, True], ids=["a date alone", "as nginx tags"])
def test_a_file_that_is_rewritten_within_a_second_is_not_served_stale(server, tagged):
    """Only its last line changes. The first version is written as a second begins."""
    time.sleep(1 - time.time() % 1)
    for last in "old", "new":
        content, written = f"{'x' * 600}\n{last}\n".encode(), int(time.time())
        marks = {
            "Last_Modified": email.utils.formatdate(written, usegmt=True),
            "ETag": f'"{written:x}-{len(content):x}"' if tagged else None,
        }
        server.behave = lambda r, content=content, marks=marks: r.serve(content, **marks)
        assert values(source("text", f"{server.url}/a.txt"), "text")[1] == last
    server.downloads()
    assert values(source("text", f"{server.url}/a.txt"), "text")[1] == "new"
    assert not server.downloads()


def test_a_server_that_dates_its_replies_marks_no_versions(server):
    for last in "old", "new":
        server.behave = lambda request, last=last: request.serve(
            f"{'x' * 600}\n{last}\n".encode(), ETag=None, Last_Modified=request.date_time_string()
        )
        assert values(source("text", f"{server.url}/a.txt"), "text")[1] == last


@pytest.mark.parametrize("stream", [False, True])
def test_with_no_version_marks_a_second_download_must_equal_the_first(server, root, stream):
    """The cache holds one file at a time. Only a byte of one sample changes."""
    content, fetched = (root / "0.tar").read_bytes(), set()
    at = content.index(list(members(0, 100))[8][1])
    other = content[:at] + b"?" + content[at + 1 :]

    def behave(request):
        is_later = request.name in fetched
        fetched.add(None if request.examines else request.name)
        request.serve(other if is_later else content, ETag=None)

    server.behave = behave
    pipeline = source("webdataset", f"{server.url}/{{0..3}}.tar", stream=stream)
    env = {"FEEDLINE_CACHE_SIZE": "40K"}
    assert "changed on the server" in failure(pipeline, "--epochs", 2, env=env)
    server.behave = lambda request: request.serve(content, ETag=None)
    assert summary(pipeline, "--epochs", 2, env=env)["samples"] == 8 * EACH


def test_a_server_that_would_compress_is_asked_not_to(server, root):
    def behave(request):
        if request.headers["Accept-Encoding"] == "identity":
            return request.serve()
        content = gzip.compress((root / request.name).read_bytes())
        return request.serve(content, ranges=False, Content_Encoding="gzip")

    server.behave = behave
    assert digest(PIPELINES["large"](server.url)) == digest(PIPELINES["large"](root))
    server.behave = lambda request: request.serve(Content_Encoding="gzip")
    assert summary(source("webdataset", f"{server.url}/0.tgz"))["samples"] == EACH
    assert "Content-Encoding" in failure(shards(f"{server.url}/large"))


def test_a_part_is_not_taken_for_the_whole(server):
    content = b"1234567\n" * 100
    pipeline = source("text", f"{server.url}/a.txt")

    def with_the_wrong_status(request):
        start, end = request.range
        place = f"bytes {start}-{end - 1}/{len(content)}"
        request.reply(200, content[start:end], Content_Range=place)

    server.behave = with_the_wrong_status
    assert summary(pipeline)["samples"] == 100
    server.behave = lambda r: (
        r.reply(416, Content_Range="bytes */16") if r.name == "b.txt" else r.serve(content)
    )
    assert "b.txt: the server refuses" in failure(source("text", f"{server.url}/{{a,b}}.txt"))


def test_a_file_may_not_change_between_epochs(server, root):
    """There are more files than are ever held ahead."""

    def behave(request):
        is_later = sum(r.name == "1.tar" and r.examines for r in server.requests) > 2
        name = "1.tar" if request.name == "1.tar" and is_later else "0.tar"
        request.serve((root / name).read_bytes())

    server.behave = behave
    message = failure(source("webdataset", f"{server.url}/{{0..19}}.tar"), "--epochs", 2)
    assert "1.tar has changed since an earlier pass" in message


def test_a_record_that_is_damaged_on_the_server_is_a_bad_sample(server, root):
    content = bytearray((root / "large/shard-00000.mdb").read_bytes())
    content[content.index(next(members(0, 40_000))[1]) + 20_000] ^= 1
    server.behave = lambda r: r.serve(content if r.name.endswith("0.mdb") else None)
    assert "payload has a wrong checksum" in failure(shards(f"{server.url}/large"))
    assert values(shards(f"{server.url}/large", on_error="skip"), "index") == list(range(1, 60))


def catches(process, number):
    mask = Path(f"/proc/{process.pid}/status").read_text().split("SigCgt:")[1].split()[0]
    return int(mask, 16) >> (number - 1) & 1


@pytest.mark.parametrize("pauses", [False, True])
@pytest.mark.parametrize("name", ["large", "small", "stream"])
def test_an_interrupt_ends_all_waiting(server, tmp_path, name, pauses):
    """Each wait would outlast the test's own limit."""
    waiting = threading.Event()

    def behave(request):
        if request.examines or "1." not in request.name:
            return request.serve()
        waiting.set()
        return request.reply(503, Retry_After=300) if pauses else request.hang()

    server.behave = behave
    (tmp_path / "p.yaml").write_text(json.dumps(PIPELINES[name](server.url)))
    command = ["env", "FEEDLINE_TIMEOUT=999", BUILD / "feedline", "run", tmp_path / "p.yaml"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        try:
            assert waiting.wait(120)
            while process.poll() is None and not catches(process, signal.SIGINT):
                time.sleep(0.01)  # workers may ask before the command has finished opening
            process.send_signal(signal.SIGINT)
            assert process.wait(120) == 1
            said = [line for line in process.stderr if b"trying again in 300 s" not in line]
            assert said == [b"feedline: interrupted\n"]
        finally:
            process.kill()


@pytest.mark.parametrize("name", PIPELINES)
def test_secrets_reach_the_server_alone(server, tmp_path, cache, name):
    pipeline = PIPELINES[name](server.url.replace("//", "//alice:pass,word@"))
    next(iter(pipeline[0].values()))["path"] += "?sig=hush,hush{1,2}"
    env = {
        "FEEDLINE_LOG": "debug",
        "FEEDLINE_AUTOTUNE_FILE": str(tmp_path / "tuned"),
        **FEW_RETRIES,
    }
    options = ["--autotune", "--trace", tmp_path / "trace", "--save-state", tmp_path / "state"]
    results = [feedline("run", pipeline, "--json", *options, env=env), feedline("plan", pipeline)]
    for request in server.requests:
        assert request.path.endswith("?sig=hush,hush{1,2}")
        assert base64.b64decode(request.headers["Authorization"][6:]) == b"alice:pass,word"
    for late in (True, False):

        def refuse(request, late=late):
            if late and (request.examines or "1." not in request.name):
                return request.serve(ETag='"again"')
            return request.reply(500, f"<Code>{request.path}</Code>".encode())

        server.behave = refuse
        results.append(feedline("run", pipeline, status=1, env=env))
        assert f"{server.url}/" in results[-1].stderr
    text = "".join(result.stdout + result.stderr for result in results)
    text += "".join(file.read_text("latin-1") for file in tmp_path.rglob("*") if file.is_file())
    assert not any(secret in text for secret in ("alice", "pass,", ",word", "hush"))


@pytest.mark.parametrize("first", ["URL/0.tar", "ROOT/0.tar"])
def test_no_url_of_a_list_keeps_its_secrets(server, root, tmp_path, first):
    first = first.replace("URL", server.url).replace("ROOT", str(root))
    second = server.url.replace("//", "//alice:hush,hush@") + "/1.tar?sig=hush,hush"
    pipeline = source("webdataset", f"{first},{second}")
    options = ["--json", "--trace", tmp_path / "trace", "--save-state", tmp_path / "state"]
    text = feedline("run", pipeline, *options).stdout + feedline("plan", pipeline).stdout
    assert "hush" not in text + (tmp_path / "state").read_text() + (tmp_path / "trace").read_text()


@pytest.mark.parametrize("password", ["hu/sh", "hu?sh", "hu#sh", "hu@x/sh"])
def test_a_password_that_breaks_the_url_is_not_shown(server, password):
    url = server.url.replace("//", f"//alice:{password}@")
    for path in (f"{url}/*.tar", f"s3://alice:{password}@bucket/0.tar"):
        message = failure(
            source("webdataset", path), status=2, env={"AWS_ENDPOINT_URL": server.url}
        )
        assert "alice" not in message and "sh@" not in message


@pytest.mark.parametrize("secret", ["hush", "hush(hush", "hush'hush"])
def test_a_source_that_reads_no_urls_shows_no_secret(server, secret):
    url = server.url.replace("//", f"//alice:{secret}@")
    for name in ("photos", "my photos"):
        message = failure(source("image_folder", f"{url}/{name}?sig={secret}"))
        assert f"{server.url}/{name}: " in message and "hush" not in message


def test_a_url_in_the_wrong_place_shows_no_secret(server):
    url = server.url.replace("//", "//alice:hush@") + "/0.tar?sig=hush"
    for step in url, {"range": {"count": url}}, {"range": {url: 1}}:
        assert "hush" not in failure([step], status=2)


def test_local_paths_that_resemble_urls_are_shown_whole(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for path in "alice@lab.org/set", "12:30@lab/set", "set?v=2":
        assert feedline(
            "pack", "[range: {count: 2}, copy: {column: index, to: n}]", path
        ).stdout.startswith(path)
    for path in "alice@lab.org/t@2.tsv", "my.data/part-?/split=train/x.csv":
        assert path in failure(source("csv", path))


def test_nothing_is_written_to_a_url(server, root, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    url = server.url.replace("//", "//alice:hush@") + "/out?sig=hush"
    pipeline, before = shards(root / "small"), set(tmp_path.iterdir())
    for command, *option in [["pack"], ["dump", "--npy"]]:
        said = feedline(command, pipeline, *option, url, status=2).stderr
        assert "URL" in said and "hush" not in said
    assert "hush" not in failure(pipeline, "--save-state", url)
    assert set(tmp_path.iterdir()) == before


@pytest.mark.parametrize(
    "url", ["alice:hush@HOST/0.tar", "http//a:hush@HOST/0.tar", "HOST/0.tar?sig=hush"]
)
def test_a_url_without_its_scheme_shows_no_secret(server, tmp_path, url):
    host = server.url.removeprefix("http://")
    url = url.replace("HOST", host)
    messages = [failure(source(name, url)) for name in ("webdataset", "shards", "image_folder")]
    for arguments in [
        ("info", url),
        ("verify", url),
        ("run", url),
        ("pack", url, tmp_path / "out"),
    ]:
        messages.append(execute(BUILD / "feedline", *arguments).stderr)
    for message in messages:
        assert f"{host}/0.tar" in message and "hush" not in message


@pytest.mark.parametrize("path", ["URL", "[URL]"])
def test_a_comma_in_a_url_without_quotes_shows_no_secret(server, path):
    for url in f"{server.url}/0.tar?sig=a,hush", server.url.replace("//", "//alice:1,hush@"):
        message = failure(f"[webdataset: {{path: {path.replace('URL', url)}}}]", status=2)
        assert "put the URL in quotes" in message and "hush" not in message
    feedline(
        "run", f"[webdataset: {{path: [{server.url}/0.tar?a=b,{server.url}/1.tar],stream: false}}]"
    )


def test_a_file_that_failed_ahead_of_need_is_tried_again(server, root):
    refusals = iter([503])

    def behave(request):
        status = next(refusals, None) if request.name == "1.tgz" else None
        return request.reply(status) if status else request.serve()

    server.behave = behave
    far, near = (PIPELINES["stream"](at) for at in (server.url, root))
    assert summary(far, env={"FEEDLINE_RETRIES": "0"})["digest"] == summary(near)["digest"]
    assert next(refusals, None) is None


def test_a_redirect_gets_no_password(server, root):
    with servers.own_server(root) as other:
        server.behave = lambda request: request.reply(302, Location=f"{other.url[5:]}/1.tar")
        url = server.url.replace("//", "//alice:hush@")
        assert summary(source("webdataset", f"{url}/1.tar?sig=hush"))["samples"] == EACH
    assert {request.path for request in other.requests} == {"/1.tar"}
    names = {name for request in other.requests for name in request.headers}
    assert names == {"Host", "Range", "User-Agent", "Accept", "Accept-Encoding"}


def test_a_refusal_names_its_likely_cause(server):
    env = {"AWS_ENDPOINT_URL": server.url}
    assert "end it with a /" in failure(source("webdataset", "s3://b/train"), env=env)
    assert "folder" not in failure(source("webdataset", "s3://b/train.tar"), env=env)
    server.behave = lambda r: r.reply(401) if r.name == "b" else r.reply(301, Location="/b")
    assert "(HTTP 401) after a redirect" in failure(source("webdataset", f"{server.url}/a"))


def test_redirects_keep_to_tls_and_end(server, root, tmp_path):
    certificate = servers.make_certificate(tmp_path)
    with servers.own_server(root, certificate) as secure:
        env = {"AWS_ENDPOINT_URL": secure.url, "AWS_CA_BUNDLE": str(certificate[1])}
        assert summary(shards("s3://large"), env=env)["samples"] == 60
        secure.behave = lambda request: request.reply(302, Location=server.url + request.path)
        assert "from https to an address without" in failure(shards("s3://large"), env=env)
    assert not server.requests
    server.behave = lambda request: request.reply(302, Location=request.path)
    assert "redirects more than 10 times" in failure(shards(f"{server.url}/large"))
    server.behave = lambda request: request.reply(302, Location=f"file://{root}/0.tar")
    assert 'refuses the request: Protocol "file"' in failure(
        source("webdataset", f"{server.url}/0.tar")
    )
