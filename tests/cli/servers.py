"""Servers on loopback, for the tests of reading from URLs."""

import functools
import hashlib
import hmac
import http.server
import json
import os
import re
import shutil
import socket
import ssl
import subprocess
import threading
import time
import urllib.parse
import urllib.request
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest
from harness import ROOT, execute

KEY, SECRET = "AKIDFEEDLINE", "wJalr/s3cret+Key"
KEYS = {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET}


def isolate(monkeypatch, cache):
    """An empty cache, no proxy, and none of the user's own settings."""
    for name in list(os.environ):
        if re.match(
            "AWS_|FEEDLINE_(CACHE_SIZE|RETRIES|TIMEOUT)|CURL_CA_BUNDLE|SSL_CERT_FILE", name
        ):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache))


def program(name, *folders):
    path = shutil.which(name, path=os.pathsep.join([*map(str, folders), os.environ["PATH"]]))
    return path or pytest.skip(f"{name} is missing")


def with_mounts(script, *arguments, **options):
    """Runs a shell script whose mounts only it sees."""
    shell = [program("unshare"), "--map-root-user", "--mount", "sh", "-ec"]
    if execute(*shell, "mount -t tmpfs none /tmp").returncode != 0:
        pytest.skip("no file system can be mounted")
    return execute(*shell, script, "sh", *arguments, **options)


def free_ports(count):
    with ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [each.getsockname()[1] for each in sockets]


@contextmanager
def running(command, folder, is_ready):
    log = folder / "server.log"
    with (
        log.open("w") as out,
        subprocess.Popen(list(map(str, command)), stdout=out, stderr=out, cwd=folder) as server,
    ):
        try:
            deadline = time.monotonic() + 180
            while not is_ready():
                assert server.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.05)
            yield server
        finally:
            server.kill()


def make_certificate(folder, name="IP:127.0.0.1"):
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=test"
    names = ["-addext", f"subjectAltName={name}", "-keyout", key, "-out", certificate]
    subprocess.run([program("openssl"), *options.split(), *names], check=True, capture_output=True)
    return key, certificate


@contextmanager
def nginx(root, folder):
    """Gives its http:// and https:// URLs, and its certificate."""
    command = [program("nginx", "/usr/sbin"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    plain, secure = free_ports(2)
    key, certificate = make_certificate(folder)
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (folder / "nginx.conf").write_text(
        f"""daemon off; master_process off; pid nginx.pid; events {{}}
        http {{ access_log off; {" ".join(f"{kind}_temp_path .;" for kind in kinds)}
            server {{ listen 127.0.0.1:{plain}; listen 127.0.0.1:{secure} ssl; root {root};
                ssl_certificate {certificate}; ssl_certificate_key {key}; }} }}"""
    )
    with running(command, folder, (folder / "nginx.pid").exists):
        yield f"http://127.0.0.1:{plain}", f"https://127.0.0.1:{secure}", str(certificate)


@contextmanager
def seaweedfs(folder):
    """Gives its S3 endpoint, and a function that stores an object. Anyone may read `open`."""
    command = [program("weed", ROOT / "build/seaweedfs/bin"), "server", "-dir=.", "-filer", "-s3"]
    parts = [f"{p}.port{s}" for p in ("master", "volume", "filer", "s3") for s in ("", ".grpc")]
    ports = dict(zip(parts, free_ports(len(parts)), strict=True))
    command += [f"-{name}={port}" for name, port in ports.items()]
    command += ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]
    command += ["-s3.port.iceberg=0", "-s3.config=s3.json", "-master.volumeSizeLimitMB=64"]
    command += ["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock", "-volume.max=30"]
    command += ["-volume.minFreeSpace=0", "-master.peers=none", "-filer.maxMB=16"]
    command += ["-filer.saveToFilerLimit=8000000"]  # or each new bucket waits for volumes
    user = {"name": "user", "credentials": [{"accessKey": KEY, "secretKey": SECRET}]}
    anyone = {"name": "anonymous", "actions": ["Read:open", "List:open"]}
    identities = [user | {"actions": ["Read", "List"]}, anyone]
    (folder / "s3.json").write_text(json.dumps({"identities": identities}))
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"

    def put(name, content):
        url = f"http://127.0.0.1:{ports['filer.port']}/buckets/{urllib.parse.quote(name)}"
        headers = {"Content-Type": "application/octet-stream"}
        opener.open(urllib.request.Request(url, content, headers, method="PUT"), timeout=60).close()

    def is_ready():
        with suppress(OSError):
            put("open/ready", b"yes")
            with opener.open(f"{endpoint}/open/ready", timeout=60) as reply:
                return reply.read() == b"yes"

    try:
        with running(command, folder, is_ready):
            yield endpoint, put
    finally:
        for part in ("master", "volume", "filer", "s3"):  # no option moves these
            port = ports[f"{part}.port.grpc"]
            Path(f"/tmp/seaweedfs-{part}-grpc-{port}.sock").unlink(missing_ok=True)


def is_signed(request, region):
    """By Signature Version 4, as Amazon documents it."""
    form = r"AWS4-HMAC-SHA256 Credential=(\w+)/(\S+), SignedHeaders=(\S+), Signature=(\w+)"
    found = re.fullmatch(form, request.headers["Authorization"] or "")
    if not found:
        return False
    key, scope, names, signature = found.groups()
    path, _, query = request.path.partition("?")
    pairs = sorted(urllib.parse.parse_qsl(query, keep_blank_values=True))
    lines = ["GET", urllib.parse.quote(urllib.parse.unquote(path))]
    lines += [urllib.parse.urlencode(pairs, quote_via=urllib.parse.quote)]
    lines += [f"{name}:{request.headers[name]}" for name in names.split(";")]
    lines += ["", names, request.headers["x-amz-content-sha256"]]
    digest = hashlib.sha256("\n".join(lines).encode()).hexdigest()
    date = request.headers["x-amz-date"]
    code = f"AWS4{SECRET}".encode()
    for part in (
        date[:8],
        region,
        "s3",
        "aws4_request",
        f"AWS4-HMAC-SHA256\n{date}\n{scope}\n{digest}",
    ):
        code = hmac.digest(code, part.encode(), "sha256")
    amazons = {name.lower() for name in request.headers if name.lower().startswith("x-amz-")}
    return key == KEY and code.hex() == signature and amazons <= set(names.split(";"))


@functools.cache
def read(path):
    return path.read_bytes()


class Request(http.server.BaseHTTPRequestHandler):
    """Its server's `behave` may answer it in any way, and otherwise calls `serve`."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_GET(self):
        self.name = urllib.parse.unquote(self.path.partition("?")[0]).lstrip("/")
        asked = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers["Range"] or "")
        self.range = asked and (int(asked[1]), int(asked[2]) + 1)
        self.examines = self.range in (None, (0, 512))
        with self.server.lock:
            self.number = len(self.server.requests)
            self.server.requests.append(Seen(self))
        self.server.behave(self)

    def reply(self, status, body=b"", cut=None, **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            if value is not None:
                self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body[:cut])
        self.close_connection |= cut is not None

    def serve(self, content=None, ranges=True, most=1 << 60, **more):
        path = self.server.root / self.name
        if content is None and not path.is_file():
            return self.reply(404)
        content = read(path) if content is None else content
        more = {"ETag": f'"{hashlib.md5(content[:4096]).hexdigest()}"', **more}
        if not (ranges and self.range):
            return self.reply(200, content, **more)
        start, end = self.range[0], min(self.range[1], self.range[0] + most, len(content))
        if start >= len(content):
            return self.reply(416)
        place = f"bytes {start}-{end - 1}/{len(content)}"
        return self.reply(206, content[start:end], **{"Content_Range": place, **more})

    def hang(self):
        """Until the client gives up."""
        self.connection.recv(1)
        self.close_connection = True


class Seen:
    """What a request was, since its handler goes on to the connection's next."""

    def __init__(self, request):
        self.path, self.name, self.headers = request.path, request.name, request.headers
        self.range, self.examines = request.range, request.examines
        self.time = time.monotonic()


class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, root):
        super().__init__(("127.0.0.1", 0), Request)
        self.root, self.requests, self.lock = root, [], threading.Lock()
        self.behave = Request.serve
        self.url = f"http://127.0.0.1:{self.server_port}"

    def handle_error(self, *_):
        """Clients hang up in mid-reply."""

    def downloads(self):
        """Those since the last call."""
        with self.lock:
            seen, self.requests = self.requests, []
        return [request for request in seen if not request.examines]


@contextmanager
def own_server(root, certificate=None):
    with Server(root) as server:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate[1], certificate[0])
            server.socket = context.wrap_socket(server.socket, server_side=True)
            server.url = server.url.replace("http", "https")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
