"""Measures photos from nginx, which holds back each reply, and prints a Markdown table.

The contenders take turns, a fresh process each time, and the median of the rounds counts. All are
autotuned, and each remote run starts with an empty disk cache. The server shares the machine's
cores. It needs Debian's nginx-light and libnginx-mod-http-echo.
"""

import argparse
import os
import shutil
import socket
import statistics
import subprocess
import tarfile
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from contenders import FEEDLINE, PIPELINES, ROOT
from photos import add_photos_option, add_to_tar, jpegs_of, size_of, with_start
from programs import run
from timeline import TRAINER, Timeline

WARM_UP = 3
TARGET = 0.9
STEP = 0.064  # seconds for a batch, so 1,000 photos a second at most
TAR_BYTES = 64 << 20
NGINX = """
load_module /usr/lib/nginx/modules/ngx_http_echo_module.so;
daemon off; master_process off; pid nginx.pid; worker_rlimit_nofile 8192;
events { worker_connections 4096; }
http {
    access_log off; sendfile on; tcp_nopush on;
    keepalive_requests 1000000; open_file_cache max=1000;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .;
    scgi_temp_path .;
    server {
        listen 127.0.0.1:PORT backlog=4096;
        location / { echo_sleep DELAY; echo_exec /files$uri; }
        location /files/ { internal; alias FOLDER/; }
    }
}
"""


@contextmanager
def serve(folder: Path, delay: float) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    settings = NGINX.replace("PORT", str(port)).replace("DELAY", f"{delay:.3f}")
    (folder / "nginx.conf").write_text(settings.replace("FOLDER", str(folder)))
    command = ["/usr/sbin/nginx", "-p", str(folder), "-c", "nginx.conf", "-e", "stderr"]
    with subprocess.Popen(command) as server:
        try:
            while server.poll() is None and not (folder / "nginx.pid").exists():
                time.sleep(0.01)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


def write_tars(photos: Path, folder: Path, size: float) -> str:
    """Returns the pattern of their names."""
    originals = [file.read_bytes() for file in jpegs_of(photos)]
    count, key = -(-int(size) // TAR_BYTES), 0
    for number in range(count):
        with tarfile.open(folder / f"{number:04}.tar", "w") as tar:
            while tar.offset < TAR_BYTES:
                add_to_tar(tar, key, originals[key % len(originals)], 0)
                key += 1
    return f"{{0000..{count - 1:04}}}.tar"


def measure(start: str, scratch: Path, seconds: float, step: float, cache: str) -> Timeline:
    """`start` replaces the source and the shuffle of the usual recipe."""
    pipeline = with_start(PIPELINES["photos"], start, r"- image_folder.*\n- shuffle")
    shutil.rmtree(scratch / "cache", ignore_errors=True)
    os.sync()
    variables = {
        "XDG_CACHE_HOME": f"{scratch}/cache",
        "FEEDLINE_CACHE_SIZE": cache,
        "no_proxy": "*",
    }
    output = subprocess.run(
        [str(word) for word in (TRAINER, pipeline, seconds, step, 1, 1 << 30)],
        env={**os.environ, **variables},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    ).stdout
    marks = [line.split()[1:] for line in output.splitlines() if line.startswith("mark ")]
    return Timeline([[float(word) for word in mark] for mark in marks], {})


def compare(
    scratch: Path,
    args: argparse.Namespace,
    title: str,
    starts: list[str],
    step: float = 0,
    cache: str = "32G",
) -> None:
    """`starts` are the local one and the remote one."""
    rounds = [
        [measure(start, scratch, args.seconds, step, cache) for start in starts]
        for _ in range(args.rounds)
    ]
    floor = statistics.median(near.rate(WARM_UP) for near, _ in rounds)
    marks = [far.mark_from(WARM_UP) for _, far in rounds]
    early = statistics.median(samples / seconds for seconds, samples, _ in marks)
    late = statistics.median(far.rate(WARM_UP) for _, far in rounds)
    last = statistics.median(far.rate(args.seconds - WARM_UP) for _, far in rounds)
    missed = ", **missed**" if round(late / floor, 2) < TARGET else ""
    print(
        f"| {title} | {floor:,.0f} | {early:,.0f} | {late:,.0f} | {late / floor:.2f}{missed} |",
        f"{last:,.0f} |",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/remote", description=__doc__)
    add_photos_option(parser)
    parser.add_argument("--gigabytes", type=float, default=2, metavar="N")
    parser.add_argument("--delay", type=float, default=0.05, metavar="SECONDS")
    parser.add_argument("--seconds", type=float, default=10, help="of each run")
    parser.add_argument("--rounds", type=int, default=3, metavar="N")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory(dir=ROOT / "build") as name:
        scratch = Path(name)
        tars = write_tars(args.photos, scratch, args.gigabytes * 1e9)
        webdataset = "- webdataset: {path: '%s', fields: {image: jpg, label: cls}, stream: true}"
        run(FEEDLINE, "pack", "-", scratch / "set", text=webdataset % f"{scratch}/{tars}")
        shards = "- shards: {path: '%s'}\n- shuffle"
        stream = f"{webdataset}\n- shuffle: {{mode: files}}"
        print(f"Photos a second, of {size_of(scratch / 'set') / 1e9:.1f} GB.\n")
        print(f"| Source | Local | Remote, first {WARM_UP} s | After that | Over local |", end="")
        print(f" Last {WARM_UP} s |\n|---|--:|--:|--:|--:|--:|")
        with serve(scratch, args.delay) as url:
            row = partial(compare, scratch, args)
            starts = [shards % f"{root}/set" for root in (scratch, url)]
            row("`shards`", starts)
            row("The same, with no room to keep any", starts, cache="64M")
            row(f"`shards`, with a step of {1000 * STEP:.0f} ms", starts, STEP)
            starts = [stream % f"{root}/{tars}" for root in (scratch, url)]
            row("`webdataset`, as a stream", starts)
            row(f"The same, with a step of {1000 * STEP:.0f} ms", starts, STEP)


if __name__ == "__main__":
    main()
