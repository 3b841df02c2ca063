"""Downloads beside a fork, and a loop that is left while they hang."""

import io
import tarfile

from helpers import python_command, run

SERVER = """
    import http.server, os, threading
    os.environ |= {"no_proxy": "*", "FEEDLINE_TIMEOUT": "9999"}
    os.environ |= {"XDG_CACHE_HOME": os.path.abspath("cache")}
    asked, released = threading.Event(), threading.Event()
    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_): pass
        def do_GET(self):
            if self.path == "/1.tar":
                asked.set()
                released.wait()
            super().do_GET()
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.handle_error = lambda *_: None
    threading.Thread(target=server.serve_forever, daemon=True).start()
    def loader(names):
        return feedline.webdataset(f"http://127.0.0.1:{server.server_port}/{names}.tar").loader()
    def keys(loop):
        return [sample["key"] for sample in loop]
    source = loader("{0..2}")
    loop = iter(source)
    next(loop)
    asked.wait()
"""


def write_tars(folder):
    for number in range(3):
        with tarfile.open(folder / f"{number}.tar", "w") as tar:
            member = tarfile.TarInfo(f"k{number}.cls")
            member.size = 1
            tar.addfile(member, io.BytesIO(b"7"))


def test_a_child_downloads_on_its_own_and_leaves_the_parents_downloads_alone(tmp_path):
    write_tars(tmp_path)
    script = """
    if os.fork() == 0:
        del loop, source
        os._exit(keys(loader("{2,0}")) != ["k2", "k0"])
    status = os.wait()[1]
    released.set()
    print(status, keys(loop))
    """
    assert run(*python_command(SERVER + script), cwd=tmp_path) == "0 ['k1', 'k2']\n"


def test_closing_ends_a_download_that_hangs(tmp_path):
    write_tars(tmp_path)
    script = """
    source.close()
    released.set()
    print(keys(source))
    """
    assert run(*python_command(SERVER + script), cwd=tmp_path) == "['k0', 'k1', 'k2']\n"
