"""Models from archives, and from a server on this machine that stands in for a website and for the hub."""

import hashlib
import io
import json
import os
import pickle
import shutil
import subprocess
import sys
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from espnet_ext import load
from espnet_ext.cli.main import main
from espnet_ext.errors import UserError
from espnet_ext.inference import zoo
from espnet_ext.inference.zoo import locate_model
from espnet_ext.media.mux import write_mp4
from tests import tiny

GOLDEN = Path(__file__).parent / "golden/version_1"
MODEL = {path.name: path.read_bytes() for path in GOLDEN.iterdir()}
COMMIT = "a" * 40


def files_in(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def read_with(model):
    write_mp4(tiny.draw("red green").frames, Path("clip.mp4"))
    return load(model).transcribe("clip.mp4").text


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


class Site(BaseHTTPRequestHandler):
    def do_GET(self):
        path = self.path.partition("?")[0]
        self.server.asked.append(path)
        body = self.server.pages.get(path)
        self.send_response(404 if body is None else 200)
        if body is None:
            known = any(page.startswith(path.partition("/resolve/")[0] + "/resolve/") for page in self.server.pages)
            self.send_header("X-Error-Code", "EntryNotFound" if known else "RepoNotFound")
        body = body or b""
        self.send_header("Content-Length", str(len(body) + 9 * path.endswith("cut.zip")))
        self.send_header("ETag", f'"{hashlib.sha1(body).hexdigest()}"')
        self.send_header("X-Repo-Commit", COMMIT)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


def publish(site, name, files):
    tree = [
        {"type": "file", "path": path, "size": len(body), "oid": hashlib.sha1(body).hexdigest()}
        for path, body in files.items()
    ]
    site.pages[f"/api/models/{name}/tree/{COMMIT}"] = json.dumps(tree).encode()
    for revision in ("main", "v1", COMMIT):
        site.pages[f"/api/models/{name}/revision/{revision}"] = json.dumps({"id": name, "sha": COMMIT}).encode()
        site.pages |= {f"/{name}/resolve/{revision}/{path}": body for path, body in files.items()}


@pytest.fixture
def site():
    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as server:
        server.pages, server.asked, server.url = {}, [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("AVSR_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    # The hub's client read its address on import, so it is tried only in a process of its own.
    monkeypatch.setattr(zoo, "_from_hub", lambda name: f"hub:{name}")


@pytest.mark.parametrize("kind", ["zip", "gztar"])
@pytest.mark.parametrize("place", [(GOLDEN, "."), (GOLDEN.parent, GOLDEN.name)])
def test_an_archive_with_or_without_a_top_folder(kind, place):
    archive = shutil.make_archive("model.v1", kind, *place)
    assert files_in(locate_model(archive)) == MODEL
    assert read_with(archive) == "red green"


def test_a_replaced_archive_is_not_taken_for_the_old_one():
    for tokens in (b"old", b"new"):
        Path("model.zip").write_bytes(zipped(MODEL | {"tokens.txt": tokens}))
        assert (locate_model("model.zip") / "tokens.txt").read_bytes() == tokens


def test_only_the_files_beside_the_description_are_unpacked_and_only_into_the_cache(tmp_path):
    others = {"../../escaped": b"x", str(tmp_path / "absolute"): b"x", ".hidden": b"x", "__MACOSX/._model.json": b"x"}
    link = zipfile.ZipInfo("link")
    link.external_attr = 0o120777 << 16
    others |= {"below/file": b"x", "..": b"x", link: b"model.json"}
    Path("model.zip").write_bytes(zipped(MODEL | others))
    with tarfile.open("model.tar", "w") as archive:
        archive.add(GOLDEN, "../..")
        link = tarfile.TarInfo("../../bpe.model")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path / "model.zip")
        archive.addfile(link)
    for name in ("model.zip", "model.tar"):
        assert files_in(locate_model(name)) == MODEL
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cache", "model.tar", "model.zip"]


def test_a_plugins_own_files_are_unpacked():
    files = MODEL | {"centroids.npy": b"x"}
    Path("model.zip").write_bytes(zipped({f"best/{name}": content for name, content in files.items()}))
    assert files_in(locate_model("model.zip")) == files


def test_the_checksum_at_the_end_of_a_tar_gz_is_verified():
    archive = Path(shutil.make_archive("model", "gztar", GOLDEN))
    archive.write_bytes(archive.read_bytes()[:-8] + bytes(8))
    with pytest.raises(UserError, match="is damaged .CRC check failed"):
        locate_model(archive)


def test_pickled_weights_are_not_run():
    class Touch:
        def __reduce__(self):
            return Path.touch, (Path("ran"),)

    Path("model.zip").write_bytes(zipped(MODEL | {"model.safetensors": pickle.dumps(Touch())}))
    with pytest.raises(UserError, match="Cannot read"):
        load("model.zip")
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"<html>Please log in</html>", "not a whole zip or tar"),
        (zipped(MODEL)[:-100], "not a whole zip or tar"),
        (zipped(MODEL).replace(b"<blank>", b"<bleak>"), "is damaged .Bad CRC"),
        (zipped({"meta.yaml": b""}), "has no model.json"),
        (zipped({"a/model.json": b"", "b/model.json": b""}), "several models: a, b"),
    ],
    ids=["page", "truncated", "damaged", "other", "several"],
)
def test_a_wrong_download_is_named_and_not_kept(site, content, message):
    site.pages["/model.zip"] = content
    with pytest.raises(UserError, match=message):
        locate_model(f"{site.url}/model.zip")
    site.pages["/model.zip"] = zipped(MODEL)
    assert files_in(locate_model(f"{site.url}/model.zip")) == MODEL


def test_an_oversized_archive_is_refused(monkeypatch):
    monkeypatch.setattr(zoo, "LARGEST_MODEL_GB", 1e-5)
    Path("model.zip").write_bytes(zipped(MODEL))
    with pytest.raises(UserError, match="unpacks to over"):
        locate_model("model.zip")


def test_a_url_is_fetched_once(site, capsys):
    site.pages["/download"] = zipped(MODEL)
    write_mp4(tiny.draw("red green").frames, Path("one.mp4"))
    for _ in range(2):
        assert main(["transcribe", "one.mp4", "--model", f"{site.url}/download?id=7"]) == 0
        assert capsys.readouterr().out == "one red green\n"
    assert site.asked == ["/download"]


@pytest.mark.parametrize(("name", "message"), [("lost.zip", "404 Not Found"), ("cut.zip", "Cannot download")])
def test_a_failed_download_gets_a_message(site, name, message):
    site.pages["/cut.zip"] = zipped(MODEL)
    with pytest.raises(UserError, match=message):
        locate_model(f"{site.url}/{name}")


@pytest.mark.parametrize(
    "source",
    [
        "exp/bset",
        "exp_multi/best",
        "models/one",
        "test",
        "./a/b",
        "a/b/c",
        "/a/b",
        "~nobody_here/b",
        "a/b.zip",
        Path("a/b"),
    ],
)
def test_a_mistyped_path_is_not_looked_up(source):
    Path("models").mkdir()
    with pytest.raises(UserError, match="does not exist. Give a packed model's folder"):
        locate_model(source)
    assert not Path("cache").exists()


@pytest.mark.parametrize("source", ["explorer/lips", "https://huggingface.co/explorer/lips"])
def test_what_counts_as_a_hub_name(source):
    assert locate_model(source) == "hub:explorer/lips"


LOCATE = """
import sys
from espnet_ext.errors import UserError
from espnet_ext.inference.zoo import locate_model
for name in sys.argv[1:]:
    try:
        print(locate_model(name))
    except UserError as error:
        print(error)
"""


def test_hub_names(site, tmp_path):
    def locate(*names):
        environment = {key: value for key, value in os.environ.items() if not key.startswith(("HF_", "XDG_"))}
        environment |= {"HF_ENDPOINT": site.url, "HOME": str(tmp_path / "home")}
        done = subprocess.run([sys.executable, "-c", LOCATE, *names], env=environment, capture_output=True, text=True)
        assert done.returncode == 0 and "Retrying" not in done.stderr, done.stderr
        return done.stdout.splitlines()

    # ESPnet's own unpacking would act on this file, and write beside the one that it names.
    Path("mine.yaml").write_text("a: b")
    files = MODEL | {"meta.yaml": json.dumps({"files": {}, "yaml_files": {"a": str(tmp_path / "mine.yaml")}}).encode()}
    publish(site, "lab/lips", files)
    publish(site, "lab/other", {"huge.bin": b"x"})

    latest, tagged, other, lost = locate("lab/lips", "lab/lips@v1", "lab/other", "lab/lost")
    assert latest == tagged and Path(latest).is_relative_to(tmp_path / "cache") and files_in(latest) == files
    assert read_with(latest) == "red green"
    assert "has no model.json" in other and not any("huge" in path for path in site.asked)
    assert "neither a folder here nor a model" in lost
    assert not list(tmp_path.glob("*resolved*"))

    site.shutdown()
    site.server_close()
    cached, absent = locate("lab/lips", "lab/new")
    assert cached == latest and "lab/new is not a folder here" in absent
