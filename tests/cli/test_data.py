import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from click.testing import CliRunner

from floodward import home
from floodward.cli import main
from floodward.learn import datasets

CONTENTS = {"nsl-kdd/Train+.txt": b"first\n" * 1000, "web/second.csv": b"second\n"}


class CutShort(SimpleHTTPRequestHandler):
    def copyfile(self, source, outputfile):
        outputfile.write(source.read(3))


@pytest.fixture
def serve(tmp_path, monkeypatch):
    monkeypatch.setattr(home, "_home", lambda: tmp_path / "home")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    servers = []

    def start(folder, handler=SimpleHTTPRequestHandler):
        servers.append(ThreadingHTTPServer(("127.0.0.1", 0), partial(handler, directory=folder)))
        threading.Thread(target=servers[-1].serve_forever, args=(0.01,)).start()
        return f"http://127.0.0.1:{servers[-1].server_port}/"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    files = []
    for path, content in CONTENTS.items():
        (tmp_path / "mirror" / path).parent.mkdir(parents=True)
        (tmp_path / "mirror" / path).write_bytes(content)
        files.append(datasets.DataFile(path, "", hashlib.sha256(content).hexdigest()))
    monkeypatch.setattr(datasets, "FILES", files)
    return tmp_path / "mirror"


def fetch(url, *arguments):
    return CliRunner().invoke(main, ["data", "fetch", "--mirror", url, *arguments])


def kept():
    folder = home.data_dir()
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_only_missing_and_damaged_files_are_downloaded(serve, mirror):
    url = serve(mirror)
    assert fetch(url, "web").exit_code == 0
    assert list(kept()) == ["web/second.csv"]
    (mirror / "web/second.csv").unlink()
    assert fetch(url).exit_code == 0
    (home.data_dir() / "nsl-kdd/Train+.txt").write_bytes(b"damaged")
    assert fetch(url).exit_code == 0
    assert kept() == CONTENTS


@pytest.mark.parametrize(
    ("damage", "cause"),
    [(lambda path: path.write_bytes(b"other"), "wrong SHA-256"), (lambda path: path.unlink(), "404")],
)
def test_a_bad_file_is_not_kept_and_does_not_lose_the_others(serve, mirror, damage, cause):
    damage(mirror / "nsl-kdd/Train+.txt")
    result = fetch(serve(mirror))
    assert result.exit_code == 1 and cause in result.output
    assert list(kept()) == ["web/second.csv"]


def test_a_broken_download_leaves_nothing(serve, mirror):
    result = fetch(serve(mirror, CutShort))
    assert result.exit_code == 1 and "2 of 2 files were not fetched" in result.output
    assert kept() == {}


def test_the_hashes_are_those_of_the_public_files(serve, data):
    assert fetch(serve(data)).exit_code == 0
    assert set(kept()) == {file.path for file in datasets.FILES}
