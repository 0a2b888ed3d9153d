"""No message, traceback, display or store repeats a URL's password or signature."""

import base64
import gzip
import threading
import traceback
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest

import bigott
from bigott.cli import main
from bigott.redaction import redacted, shown


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://ann:pw@host/a.csv", "https://***@host/a.csv"),
        ("https://token@host/a.csv", "https://***@host/a.csv"),
        ("ftp://ann:p/w @x::y@host:21/a.csv", "ftp://***@host:21/a.csv"),
        ("ftp://ann@lab.org:p/w@host/a.csv", "ftp://***@host/a.csv"),
        ("https://ann:p?w@host/a.csv", "https://***"),
        ("https://host:8/a.csv?to=a@b&sig=x/y", "https://host:8/a.csv?***"),
        ("HTTPS://host/a.csv?token", "HTTPS://host/a.csv?***"),
        ("az://box/a.csv?sig=x", "az://box/a.csv?***"),
        ("simplecache::zip://a.csv::sftp://ann:pw@host/a.zip", "simplecache::zip://a.csv::sftp://***@host/a.zip"),
        (Path("https://ann:pw@host/a.csv?sig=x"), "https:/***@host/a.csv?***"),
        *((url, url) for url in ("s3://lab/part-?.csv", "http://host:80/a@2.csv", "a?b=c@d.csv", "file:///a/b@c")),
    ],
)
def test_what_is_shown_of_a_url(url, expected):
    assert shown(url) == shown(expected) == expected


def test_secrets_that_a_library_quotes_in_pieces():
    url = "ftp://ann:hun/ter%212@host/a?sig=a%2Bb"
    assert redacted("Bad port 'hun'; ter!2 and a+b in a hunt", url) == "Bad port '***'; *** and *** in a hunt"


class Handler(SimpleHTTPRequestHandler):
    def send_head(self):
        if "moved" in self.path:
            self.send_response(302)
            self.send_header("Location", "/denied?sig=SECRET")
            return self.end_headers()
        return self.send_error(403) if "denied" in self.path else super().send_head()

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    (folder / "good.csv.gz").write_bytes(gzip.compress(b"from,to\nx,y\ny,z\n"))
    for name in ("bad.csv", "bad.parquet", "bad.json"):
        (folder / name).write_text("from,to\nx,y\nx\n")
    bigott.save(np.eye(3, k=1), folder / "store")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize(
    "form", ["http://ann:SECRET@{}/{}", "http://{}/{}?sig=SECRET", "simplecache::http://ann:a%20SECRET@{}/{}"]
)
@pytest.mark.parametrize("name", ["absent.csv", "denied.csv", "moved.csv", "bad.csv", "bad.parquet", "bad.json"])
def test_errors_and_their_causes(site, form, name):
    url = form.format(site, name)
    for call in (partial(bigott.ingest, kind="edges"), bigott.open, partial(bigott.save, np.eye(2))):
        with pytest.raises(bigott.BigottError, match=name) as caught:
            call(url)
        error = caught.value
        assert "SECRET" not in "".join(traceback.format_exception(error))
        while error:
            assert "SECRET" not in repr(error)
            assert base64.b64encode(b"ann:SECRET").decode() not in repr(error)
            error = error.__context__


def test_what_succeeds_shows_and_stores_no_secret(site, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    file, store = f"http://ann:SECRET@{site}/good.csv.gz?sig=SECRET", f"http://ann:SECRET@{site}/store"
    assert main(["align", file, store, "--kind", "edges", "--axes", "aa", "--out", "run", "--checkpoint", "kept"]) == 0
    assert main(["info", store]) == 0
    assert main(["matches", "run", "--out", f"http://{site}/m.csv?sig=SECRET"]) == 1
    with pytest.raises(SystemExit):
        main(["info", store, store])
    printed, tensor = "".join(capsys.readouterr()), bigott.open(store)
    assert f"http://***@{site}/good.csv.gz?***\nrows read: 2" in printed
    assert "SECRET" not in printed + repr(tensor) + tensor._repr_html_()
    assert not any(b"SECRET" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
