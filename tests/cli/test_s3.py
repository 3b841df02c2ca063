"""Reading from S3, with the system's libcurl and with a current one."""

import json
import urllib.parse
from xml.sax.saxutils import escape

import pytest
import remote_data
import servers
from harness import BUILD, ROOT, failure, summary, values
from remote_data import EACH, FILES, PIPELINES, TARS, digest, shards, source

cache, root, server = remote_data.cache, remote_data.root, remote_data.server

CURRENT = ROOT / "build/libcurl"
LIBCURLS = {"system": {}}
if (CURRENT / "lib/libcurl.so.4").exists():
    LIBCURLS["current"] = {"LD_LIBRARY_PATH": str(CURRENT / "lib")}

ODD_KEYS = ["a b+c", "é=&(1)%20~", "a/../b", "./c//d", "$,;:@!'", "%2e%2E/x", "\x01\r\n<#>"]


@pytest.fixture(params=["system", "current"])
def env(request, server):
    """Keys, a token and the test's server, for a run with each libcurl."""
    if request.param not in LIBCURLS:
        pytest.skip("scripts/install-conda-packages has not installed a current libcurl")
    settings = {"AWS_SESSION_TOKEN": "to/ken=\r\n", "AWS_ENDPOINT_URL": server.url}
    return LIBCURLS[request.param] | servers.KEYS | settings


def error(code, **fields):
    elements = "".join(f"<{k}>{v}</{k}>" for k, v in {"Code": code, **fields}.items())
    return f"<Error>{elements}</Error>".encode()


def signed_for(region, behave):
    return lambda r: behave(r) if servers.is_signed(r, region) else r.reply(403)


def echo_name(request):
    """Each object is one line that holds its name."""
    request.serve(json.dumps({"name": request.name}).encode())


def names_read(path, env):
    return values(source("jsonl", path), "name", env=env)


def has_no_secret(request):
    return set(request.headers) == {"Host", "Range", "User-Agent", "Accept", "Accept-Encoding"}


def configure(tmp_path, text):
    (tmp_path / "config").write_text(text)
    return {"AWS_CONFIG_FILE": str(tmp_path / "config")}


@pytest.mark.parametrize("env", ["current"], indirect=True)
def test_the_current_libcurl_is_the_one_that_is_loaded(server, env):
    (package,) = CURRENT.glob("conda-meta/libcurl-[0-9]*.json")
    version = json.loads(package.read_text())["version"]
    assert tuple(map(int, version.split("."))) >= (8, 14)
    server.behave = echo_name
    names_read("s3://b/a", env)
    assert {r.headers["User-Agent"].split()[1] for r in server.requests} == {f"libcurl/{version}"}


def test_keys_with_odd_characters_are_signed_as_they_are(server, env):
    env |= {"AWS_REGION": "eu-north-1", "AWS_ENDPOINT_URL_S3": f"{server.url}/"}
    env |= {"AWS_ENDPOINT_URL": "unused"}
    server.behave = signed_for("eu-north-1", echo_name)
    pipeline = [{"jsonl": {"path": [f"s3://b/{key}" for key in ODD_KEYS]}}]
    assert values(pipeline, "name", env=env) == [f"b/{key}" for key in ODD_KEYS]
    assert {r.headers["x-amz-security-token"] for r in server.requests} == {"to/ken="}


@pytest.mark.parametrize("encodes", [True, False], ids=["encoded", "parameter ignored"])
def test_a_listing_is_read_page_by_page(server, env, encodes):
    names = ["3&<.jsonl", "a b+c%20.jsonl", "猫" * 330 + ".jsonl"] + ["\x01\r.jsonl"] * encodes
    pages = {"": ([*names, "sub/4.jsonl", "._0.jsonl"], "n/+ ="), "n/+ =": (["1.jsonl"], "")}

    def behave(request):
        if request.name != "b":
            return echo_name(request)
        query = dict(urllib.parse.parse_qsl(request.path.partition("?")[2]))
        assert (query["encoding-type"], query["delimiter"]) == ("url", "/")
        found, token = pages[query.get("continuation-token", "")]
        write = urllib.parse.quote_plus if encodes else escape
        body = "".join(
            f"<Contents><Key>{write(query['prefix'] + n)}</Key></Contents>" for n in found
        )
        body += f"<NextContinuationToken>{token}</NextContinuationToken>"
        body += "<EncodingType>url</EncodingType>" * encodes
        return request.reply(200, f"<ListBucketResult>{body}</ListBucketResult>".encode())

    server.behave = signed_for("us-east-1", behave)
    assert names_read("s3://b/d +é/", env) == sorted(f"b/d +é/{n}" for n in [*names, "1.jsonl"])


def test_a_listing_that_is_not_whole_is_refused(server, env):
    server.behave = lambda request: request.reply(200, b"<html>hello</html>")
    assert "not a list of objects" in failure(source("webdataset", "s3://b/*"), env=env)
    cut = "<IsTruncated>true</IsTruncated><Contents><Key>0.tar</Key></Contents>"
    server.behave = lambda r: r.reply(200, f"<ListBucketResult>{cut}</ListBucketResult>".encode())
    assert "only a part of the list" in failure(source("webdataset", "s3://b/*"), env=env)


@pytest.mark.parametrize("place", ["", "http://localhost:PORT", "http://b.localhost:PORT"])
def test_a_redirect_within_the_store_is_signed_anew(server, env, place):
    port = str(server.server_port)
    env["AWS_ENDPOINT_URL"] = f"http://localhost:{port}"

    def behave(request):
        if request.name.startswith("moved/"):
            return echo_name(request)
        return request.reply(307, Location=f"{place.replace('PORT', port)}/moved{request.path}")

    server.behave = signed_for("us-east-1", behave)
    assert names_read("s3://b/a b/../é", env) == ["moved/b/a b/../é"]


@pytest.mark.parametrize(
    "place",
    [
        "http://localhost:OTHER/x",
        "http://other.localhost:PORT/x",
        "http://b.other.localhost:PORT/x",
        "http://localhost:PORT@other.localhost:PORT/x",
        "//other.localhost:PORT/x",
        "/x?X-Amz-Signature=presigned",
    ],
)
def test_a_redirect_to_another_host_or_a_presigned_one_gets_no_secret(server, root, env, place):
    env["AWS_ENDPOINT_URL"] = f"http://localhost:{server.server_port}"
    with servers.own_server(root) as other:
        place = place.replace("PORT", str(server.server_port))
        place = place.replace("OTHER", str(other.server_port))
        server.behave = other.behave = lambda r: (
            echo_name(r) if r.name == "x" else r.reply(307, Location=place)
        )
        assert names_read("s3://b/a", env) == ["x"]
    for request in [r for r in server.requests + other.requests if r.name == "x"]:
        if request.headers["Authorization"] and "@" in place:  # the URL's own user and password
            assert request.headers["Authorization"].startswith("Basic ")
            del request.headers["Authorization"]
        assert has_no_secret(request)


def test_another_host_cannot_have_a_request_signed(server, root, env):
    with servers.own_server(root) as other:
        other.behave = lambda r: r.reply(
            307, Location=f"{server.url}/b/private", x_amz_bucket_region="eu-west-3"
        )
        server.behave = lambda r: r.reply(307 if r.name == "b/a" else 403, Location=other.url)
        assert "(HTTP 403) after a redirect" in failure(source("jsonl", "s3://b/a"), env=env)
    assert server.requests[-1].name == "b/private" and has_no_secret(server.requests[-1])


WRONG_REGION = {
    "moved": lambda r: r.reply(301, error("PermanentRedirect"), x_amz_bucket_region="eu-west-3"),
    "in the body": lambda r: r.reply(
        400, error("AuthorizationHeaderMalformed", Region="eu-west-3")
    ),
    "redirected": lambda r: r.reply(307, Location=r.path, x_amz_bucket_region="eu-west-3"),
}


@pytest.mark.parametrize("reply", WRONG_REGION)
def test_a_bucket_in_another_region_is_followed_once(server, root, env, reply):
    server.behave = lambda r: (
        r.serve() if servers.is_signed(r, "eu-west-3") else WRONG_REGION[reply](r)
    )
    assert digest(shards("s3://large"), env=env) == digest(shards(root / "large"))
    assert sum(not servers.is_signed(request, "eu-west-3") for request in server.requests) == 1


def test_a_region_that_cannot_be_followed_is_an_error(server, env):
    server.behave = WRONG_REGION["moved"]
    assert "the server of the region eu-west-3" in failure(shards("s3://b/set"), env=env)
    server.behave = lambda r: r.reply(301, x_amz_bucket_region=f"region-{r.number}")
    assert "redirects more than 10 times" in failure(shards("s3://b/set"), env=env)
    server.behave = lambda r: r.reply(301, x_amz_bucket_region="other.localhost/x")
    assert failure(shards("s3://b/set"), env=env).endswith("(HTTP 301)\n")


def test_the_bucket_goes_in_the_host_name_if_the_profile_says_so(server, env, tmp_path):
    port = server.server_port
    env["AWS_ENDPOINT_URL"] = f"http://localhost:{port}"

    def behave(request):
        if request.headers["Host"] != f"b.localhost:{port}":
            return request.reply(400, error("PathStyleRequestNotAllowed"))
        page = b"<ListBucketResult><Contents><Key>d/a</Key></Contents></ListBucketResult>"
        return request.reply(200, page) if request.path.startswith("/?") else echo_name(request)

    server.behave = signed_for("us-east-1", behave)
    assert "s3.addressing_style virtual" in failure(source("jsonl", "s3://b/d/a"), env=env)
    virtual = "region = x\r\ns3 =\r\n    addressing_style = virtual\r\n"
    env |= configure(tmp_path, f"; mine\n[default]\n{virtual}[profile other]\nregion = y\n")
    assert names_read("s3://b/d/*", env) == ["d/a"]
    assert "HTTP 400" in failure(source("jsonl", "s3://b/d/a"), env=env | {"AWS_PROFILE": "other"})
    env |= configure(tmp_path, f"[default]\ns3 =\n addressing_style=host\n[profile far]\n{virtual}")
    assert names_read("s3://b/d/a", env | {"AWS_PROFILE": "far"}) == ["d/a"]
    assert "auto, path or virtual" in failure(source("jsonl", "s3://b/d/a"), status=2, env=env)


def test_the_message_of_libcurl_reaches_the_user(server, env):
    (port,) = servers.free_ports(1)
    env |= {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}", "FEEDLINE_RETRIES": "0"}
    message = failure(source("jsonl", "s3://b/a"), env=env)
    assert "Failed to connect to 127.0.0.1" in message and str(port) in message
    proxy = {"http_proxy": "alice:hush@127.0.0.1:bad", "no_proxy": "", "NO_PROXY": ""}
    message = failure(source("jsonl", "s3://b/a"), env=env | proxy)
    assert "proxy" in message and "hush" not in message


@pytest.fixture(scope="module")
def seaweedfs(tmp_path_factory):
    if BUILD.name != "build":
        pytest.skip("the server is slow to start")
    with servers.seaweedfs(tmp_path_factory.mktemp("seaweedfs")) as started:
        yield started


def test_a_real_s3_server(root, seaweedfs, env):
    endpoint, put = seaweedfs
    odd = "a b+c/é=&(1)%20~"
    for file in [*root.glob("?.t*"), *root.glob("large/*"), *root.glob("small/*")]:
        put(f"private/{odd}/{file.relative_to(root)}", file.read_bytes())
    put("open/0.tar", (root / "0.tar").read_bytes())
    at, env = f"s3://private/{odd}", env | {"AWS_ENDPOINT_URL": endpoint, "AWS_SESSION_TOKEN": ""}
    for make in PIPELINES.values():
        assert digest(make(at), env=env) == digest(make(root))
    for pattern in (f"{at}/*.tar", "s3://private/*/*/[0-9].tgz"):
        assert digest(source("webdataset", pattern, stream=False), env=env) == digest(
            source("webdataset", root / TARS)
        )
    assert summary(source("tfrecord", f"{at}/"), env=env)["samples"] == FILES * EACH
    assert summary(shards(f"{at}/[ls]*"), env=env)["samples"] == 960
    assert "nothing in the bucket matches" in failure(source("tfrecord", f"{at}/*.x"), env=env)
    assert "NoSuchKey" in failure(shards(f"{at}/none"), env=env)

    anonymous = env | dict.fromkeys(servers.KEYS, "")
    keys = values(source("webdataset", "s3://open/*.tar"), "key", env=anonymous)
    assert keys == [f"0-{number}" for number in range(EACH)]
    assert "AWS_SECRET_ACCESS_KEY are not set" in failure(shards(f"{at}/large"), env=anonymous)
    wrong = env | {"AWS_SECRET_ACCESS_KEY": "wrong"}
    assert "SignatureDoesNotMatch" in failure(shards(f"{at}/large"), env=wrong)
